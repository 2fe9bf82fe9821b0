"""The gateway's checklist for merchants, with our evidence for the items that we can observe."""

from dataclasses import dataclass
from datetime import datetime

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from dashboard.alerts import channels
from dashboard.ui import times
from deliveries.causes import Cause
from deliveries.health.rules import assess
from deliveries.models import DoubleCredit, Endpoint, FailedAttempt, Replay
from deliveries.models.health import State
from deliveries.replays import duplicate_test
from gateway.redaction import MASK, REDACTED

MAX_ANSWERS_EXAMINED = 200


@dataclass(frozen=True)
class Item:
    advice: str
    look: str
    evidence: str


def checklist(endpoint: Endpoint, now: datetime) -> list[Item]:
    unseen = ("unknown", _("Waybill can't see this."))
    confirmed = _confirmed_by_a_lead(endpoint)
    alerting = _alerting(endpoint, now)
    return [
        Item(_("The handler logs the event id, delivery id and attempt of every webhook"), *unseen),
        Item(_("Its inbox refuses a second copy of an event, for 35 days"), *confirmed),
        Item(_("Its version guard skips an event that is out of date"), *confirmed),
        Item(
            _("Every call's request id is kept"),
            "unknown",
            _("Waybill keeps those of its own calls. It can't see what your systems keep."),
        ),
        Item(_("No QR payload or whole account number is logged"), *_leaks(endpoint)),
        Item(_("Someone is alerted when over 1% of attempts fail"), *alerting),
        Item(
            _("Someone is alerted at the first rejected signature"),
            *_signatures(endpoint, *alerting),
        ),
        Item(_("One resend is tested before any replay"), *_test(endpoint, now)),
        Item(_("Someone reads the technical contact's mail"), *unseen),
    ]


def _confirmed_by_a_lead(endpoint: Endpoint) -> tuple[str, str]:
    approved = Replay.objects.filter(endpoint=endpoint.pk, approved_at__isnull=False)
    replay = approved.only("approved_by", "approved_at").order_by("-approved_at").first()
    if replay is None or replay.approved_at is None:
        return "unknown", _("A lead confirms this when approving a replay. None has yet.")
    # A lead's word stands only until the handler is seen to credit an event twice.
    failed_tests = endpoint.double_credits.filter(source=DoubleCredit.Source.TEST)
    if failed_tests.filter(found_at__gte=replay.approved_at).exists():
        return "warn", _("A duplicate test has failed since a lead confirmed this.")
    facts = {"person": replay.approved_by, "day": times.day(replay.approved_at)}
    return "good", _("%(person)s confirmed it on %(day)s.") % facts


def _leaks(endpoint: Endpoint) -> tuple[str, str]:
    failures = FailedAttempt.objects.filter(endpoint=endpoint.pk).order_by("-at")
    latest = failures.values_list("response_body_excerpt", flat=True)[:MAX_ANSWERS_EXAMINED]
    if leaks := sum(REDACTED in text or 2 * MASK in text for text in latest):
        return "warn", _(
            "Waybill removed secrets from %d of the handler's latest error pages."
        ) % leaks
    return "unknown", _("Its latest error pages held none. Waybill can't see its logs.")


def _alerting(endpoint: Endpoint, now: datetime) -> tuple[str, str]:
    standings = channels.statuses()
    if not standings:
        return "warn", _("No alert channel is set. Add one to ALERT_URLS.")
    if any(each.failure for each in standings):
        return "warn", _("An alert channel is failing. The System page says why.")
    if assess(endpoint.facts, now).state is State.UNKNOWN:
        return "warn", _("Waybill can't tell how this endpoint is doing, so it can't send this.")
    if not any(each.is_working for each in standings):
        return "unknown", _("No alert has gone through yet. An admin can send a test alert.")
    return "good", _("Waybill sends this alert.")


def _signatures(endpoint: Endpoint, look: str, text: str) -> tuple[str, str]:
    rejections = FailedAttempt.objects.filter(endpoint=endpoint.pk, cause=Cause.SIGNATURE)
    if last := rejections.order_by("-at").values_list("at", flat=True).first():
        text += " " + _("The last likely rejection was %s.") % times.moment(last)
    return look, text


def _test(endpoint: Endpoint, now: datetime) -> tuple[str, str]:
    try:
        test = duplicate_test.passed(endpoint, now)
    except ValidationError as error:
        return "warn", " ".join(error.messages)
    facts = {"person": test.attested_by, "day": times.day(test.command.created_at)}
    return "good", _("%(person)s confirmed it on %(day)s.") % facts
