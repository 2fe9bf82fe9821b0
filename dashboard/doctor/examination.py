"""Runs every check in order. A check that can't run says what it lacks, and the rest continue."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.utils import timezone

from accounts.models import Actor
from accounts.roles import Ability
from dashboard.doctor import attempts, evidence, feeds, installation, lists, samples, stored_text
from dashboard.doctor.findings import Finding, Result, failed, unsure
from dashboard.doctor.samples import Reader, Sample
from deliveries.mirror.feeds import mirrors
from gateway.errors import GatewayError
from gateway.redaction import redact_text

Line = tuple[str, Finding]

NO_DATABASE = "This needs the database."
LOG_NAMES = {"actions": "action log", "requests": "request log"}


def examine(actor: Actor) -> Iterator[Line]:
    actor.require(Ability.SEE_SYSTEM)
    yield _run("settings", installation.required_settings)
    yield (database := _run("database", installation.database))
    has_database = database[1].result is Result.PASS
    no_database = "" if has_database else NO_DATABASE

    yield _run("broker", installation.broker)
    yield _run("beat", lambda: installation.beat(timezone.now()), no_database)
    yield _run("workers", lambda: installation.workers(timezone.now()), no_database)
    yield _run("OIDC discovery", installation.discovery)
    yield _run("mirror", lambda: installation.mirror_connection(timezone.now()), no_database)
    yield _run("account", installation.same_account, no_database)
    yield _run("alerts", lambda: installation.alert_channels(timezone.now()), no_database)
    yield _run("stored text", stored_text.redacted_again, no_database)
    yield from _gateway_checks(Reader(samples.current_token, has_database=has_database))
    yield _run("step-up sign-in", evidence.step_up_sign_in, no_database)
    yield _run("step-up token", evidence.step_up_token, no_database)
    yield _run("idempotency keys", evidence.idempotency_keys, no_database)
    yield _run("resendable", evidence.resendable, no_database)
    yield _run("replay types", evidence.replay_types, no_database)
    yield _run("only_failed", evidence.only_failed, no_database)
    yield _run("blind periods", evidence.disabled_periods, no_database)  # its name since 1.0.0
    for name, precaution in evidence.UNTESTED.items():
        yield name, unsure(f"No read can tell. {precaution}")


def _gateway_checks(reader: Reader) -> Iterator[Line]:
    taken: dict[str, Sample] = {}
    no_address = "" if settings.GATEWAY_URL else "This needs GATEWAY_URL."
    yield (address := _run("gateway", partial(_take_samples, reader, into=taken), no_address))
    yield (token := _run("token", partial(_token, reader, list(taken.values()))))
    is_readable = address[1].result is Result.PASS and token[1].result is not Result.FAIL
    no_gateway = "" if is_readable else "The gateway could not be read."
    for key in mirrors():
        name = LOG_NAMES.get(key) or key.replace("deliveries:", "endpoint ")
        yield _run(name, partial(_feed, taken, key), no_gateway)
    yield from _list_checks(reader, [sample for sample in taken.values() if sample.pages])


def _list_checks(reader: Reader, read: list[Sample]) -> Iterator[Line]:
    endpoints = [sample for sample in read if not sample.is_log]
    no_database = "" if reader.has_database else NO_DATABASE
    no_list = "" if read else "No list could be read."
    no_endpoint = "" if endpoints else "No endpoint could be read."
    yield (cursor := _run("cursor", partial(lists.cursor, read), no_list))
    no_cursor = "This needs a cursor that works." if cursor[1].result is Result.FAIL else ""
    saved_cursors = partial(lists.saved_cursors, read, timezone.now())
    yield _run("saved cursors", saved_cursors, no_list or no_cursor or no_database)
    yield _run("page size", partial(lists.page_size, read), no_list)
    yield _run("delivery order", partial(lists.order, endpoints), no_endpoint)
    for key, name in LOG_NAMES.items():
        log = [sample for sample in read if sample.mirror.key == key]
        no_log = "" if log else "The log could not be read."
        yield _run(f"{name} order", partial(lists.order, log), no_log)
    yield _run("status filter", partial(lists.status_filter, endpoints), no_endpoint)
    attempt_numbers = partial(attempts.numbers, endpoints, has_database=reader.has_database)
    yield _run("attempt numbers", attempt_numbers, no_endpoint)
    late_rows = partial(lists.late_rows, endpoints, reader.skew or timedelta())
    yield _run("late rows", late_rows, no_endpoint or no_database)
    yield _run("clock skew", partial(feeds.clock, reader.skew), no_list)
    yield _run("request id", partial(feeds.request_id, read), no_list)


def _take_samples(reader: Reader, *, into: dict[str, Sample]) -> Finding:
    if not samples.has_token(has_database=reader.has_database):
        return unsure("This needs a token.")
    for key, mirror in mirrors().items():
        into[key] = samples.take(mirror, reader)
        failures = [sample.failure for sample in into.values()]
        # One list may just be slow. If the first two don't answer, the rest are not tried.
        if len(failures) > 1 and all(f and f.code in feeds.NO_ANSWER for f in failures):
            break
    return feeds.address(list(into.values()))


def _token(reader: Reader, taken: list[Sample]) -> Finding:
    if taken:
        return feeds.token(taken)
    if samples.has_token(has_database=reader.has_database):
        return unsure("There is one, and no gateway to try it on.")
    return failed("There is no token in date to read with.", feeds.GET_A_TOKEN)


def _feed(taken: dict[str, Sample], key: str) -> Finding:
    return feeds.log_fields(taken[key]) if taken[key].is_log else feeds.endpoint(taken[key])


def _run(name: str, check: Callable[[], Finding], skip_reason: str = "") -> Line:
    if skip_reason:
        return name, unsure(skip_reason)
    try:
        return name, check()
    except GatewayError as error:
        return name, failed(f"A read failed: {error.failure}", "Run this again.")
    except Exception as error:  # noqa: BLE001
        # Doctor must finish however broken the installation is. Only the error's first line is
        # shown, since later lines may quote its input.
        reason = redact_text(str(error)).partition("\n")[0]
        text = f"The check itself broke: {type(error).__name__}: {reason}"
        return name, failed(text, "Mend any failure above. If this stays, report it as a bug.")
