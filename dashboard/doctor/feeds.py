"""Checks that the gateway answers, accepts our token, and returns records that we can read."""

from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings

from dashboard.doctor import mapping
from dashboard.doctor.findings import Finding, failed, passed, unsure
from dashboard.doctor.samples import Sample
from dashboard.ui import times
from deliveries.periods import EDGE_MARGIN
from gateway.errors import Failure
from gateway.schemas import ACTION_FIELDS, REQUEST_FIELDS, dig

NO_ANSWER = ("unreachable", "timeout", "dropped")
MAX_SKEW = EDGE_MARGIN / 2
MAX_KEYS_SHOWN = 60
LOG_SETTINGS = {
    "actions": ("GATEWAY_ACTION_FIELDS", ACTION_FIELDS),
    "requests": ("GATEWAY_REQUEST_FIELDS", REQUEST_FIELDS),
}
GET_A_TOKEN = (
    "Set BO_OIDC_ACCESS_TOKEN to a fresh one. With that unset, a running mirror's is used."
)


def address(samples: Sequence[Sample]) -> Finding:
    failures = [sample.failure for sample in samples if sample.failure]
    if len(failures) == len(samples):
        if failures[-1].code in NO_ANSWER:
            return failed(str(failures[-1]), "Check GATEWAY_URL, the network and GATEWAY_TIMEOUT.")
        if all((each.status or 0) < 400 or each.status == 404 for each in failures):
            return failed(
                f"None of the gateway's lists is at this address: {failures[0]}",
                "Set GATEWAY_URL to the API's own host, without /v1.",
            )
    return passed("It answers.")


def token(samples: Sequence[Sample]) -> Finding:
    whose = "BO_OIDC_ACCESS_TOKEN" if settings.BO_OIDC_ACCESS_TOKEN else "the mirror's token"
    failures = [sample.failure for sample in samples if sample.failure]
    if len(failures) < len(samples):
        return passed(f"The gateway accepts {whose}.")
    if all(failure.status in (401, 403) for failure in failures):
        return failed(
            f"The gateway refuses {whose}: {failures[0]}",
            f"It must be an operator's OIDC access token, and no sk_live key. {GET_A_TOKEN}",
        )
    return unsure(f"No read with {whose} succeeded.")


def endpoint(sample: Sample) -> Finding:
    if sample.failure and sample.failure.status == 404:
        return failed(
            f"The gateway knows no such endpoint: {sample.failure}",
            "Copy its id from the gateway's back office into GATEWAY_ENDPOINTS.",
        )
    if sample.failure:
        return _read_failed(sample.failure)
    if not sample.records:
        return passed("The gateway knows it, and lists no delivery yet.")
    return _unreadable_records(sample) or passed(f"Deliveries read: {len(sample.rows):,}.")


def log_fields(sample: Sample) -> Finding:
    name, defaults = LOG_SETTINGS[sample.mirror.key]
    surveys = [survey for survey in (sample.envelope, sample.fields) if survey]
    keys = _keys_seen(surveys[-1].keys) if surveys else ""
    moved = [field for survey in surveys for field in survey.moved]
    missing = [field for survey in surveys for field in survey.missing]
    required = [field for field in missing if sample.failure or field in mapping.REQUIRED]
    if required:
        value = mapping.setting_value(sample.paths | dict.fromkeys(required, "PATH"), defaults)
        return failed(
            f"Nothing can be mirrored without {_expected(sample, required)}. {keys}",
            f"Put the right key for each PATH, or ask the gateway for it:\n{name}={value}",
        )
    if sample.failure:
        return _read_failed(sample.failure)
    if moved:
        return failed(
            f"Not found: {_expected(sample, moved)}. {keys}",
            "If these are the right keys, set:",
            f"{name}={mapping.setting_value(sample.paths, defaults)}",
        )
    if not sample.records:
        return unsure("The log is empty, so its fields can't be seen.")
    if missing:
        text = f"Not found, and so left blank: {_expected(sample, missing)}. {keys}"
        return _unreadable_records(sample) or unsure(text, f"If they are among these, set {name}.")
    return _unreadable_records(sample) or passed("Each field is where it is expected.")


def clock(skew: timedelta | None) -> Finding:
    if skew is None:
        return unsure("The gateway's replies have no Date header.")
    if abs(skew) <= MAX_SKEW:
        return passed(f"The gateway's clock is within {times.span(MAX_SKEW)} of ours.")
    side = "ahead of" if skew > timedelta() else "behind"
    return failed(
        f"The gateway's clock is {times.span(skew)} {side} ours, which shifts every deadline.",
        "Keep this machine's time by NTP. If it is right, tell the gateway.",
    )


def request_id(samples: Sequence[Sample]) -> Finding:
    reply = samples[0].pages[0].reply
    if dig(reply.data, "request_id"):
        return passed("A success carries it in the body.")
    if reply.request_id:
        return passed("A success carries it in the X-Request-Id header.")
    return passed(
        "A success carries none, so only Waybill's failed calls will have one to quote.",
        "Ask the gateway where it is.",
    )


def _read_failed(failure: Failure) -> Finding:
    if failure.status in (401, 403):
        advice = "Ask the gateway to let this operator read it."
    elif failure.status in (400, 422) or failure.code == "reply_too_large":
        advice = f"Try a GATEWAY_PAGE_SIZE below {settings.GATEWAY_PAGE_SIZE}."
    elif failure.status == 429:
        advice = f"Try a GATEWAY_READS_PER_SECOND below {settings.GATEWAY_READS_PER_SECOND or 10}."
    elif failure.code in NO_ANSWER:
        advice = "Try again, then raise GATEWAY_TIMEOUT or lower GATEWAY_PAGE_SIZE."
    else:
        advice = "Try again. If it lasts, quote this line to the gateway."
    return failed(f"It could not be read: {failure}", advice)


def _unreadable_records(sample: Sample) -> Finding | None:
    if not (problems := sample.problems):
        return None
    return failed(
        f"{len(problems):,} of {len(sample.records):,} records can't be read: {problems[0]}.",
        "`waybill sync` sets them aside on the System page. Show one to the gateway.",
    )


def _expected(sample: Sample, fields: Sequence[str]) -> str:
    return ", ".join(f"{field} (expected at `{sample.mirror.fields[field]}`)" for field in fields)


def _keys_seen(keys: Sequence[str]) -> str:
    more = f", and {len(keys) - MAX_KEYS_SHOWN:,} more" if len(keys) > MAX_KEYS_SHOWN else ""
    return f"Keys seen: {', '.join(keys[:MAX_KEYS_SHOWN]) or 'none'}{more}."
