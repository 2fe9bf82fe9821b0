"""What became of an event or a delivery, in words. "Delivered" never means "credited"."""

from collections.abc import Iterator
from datetime import datetime

from django.conf import settings
from django.urls import reverse
from django.utils import timezone, translation
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from dashboard.ui import times
from deliveries.causes import Cause
from deliveries.commands.resends import mark_warning
from deliveries.events.doubts import Doubt, Reason
from deliveries.events.history import EventHistory
from deliveries.events.verdicts import Verdict
from deliveries.models import Delivery, Endpoint, Status
from deliveries.schedule import ATTEMPTS

NEVER_SENT = gettext_lazy(
    "The endpoint was disabled at about this time, and has no delivery of this event. If it "
    "takes this type, only a replay can send it."
)


def explain(verdict: Verdict, now: datetime) -> str:
    row = verdict.delivery
    if verdict.is_delivered:
        parts = [
            _("Our server accepted this at %s. Resending will not help.") % _accepted_at(row, now)
        ]
        if verdict.mark:
            parts.append(_("It was also credited by hand."))
        elif verdict.may_be_doubled:
            parts.append(
                _("It had been credited by hand. If this endpoint credits too, check the ledger.")
            )
        return " ".join(parts)

    parts = [outcome(row, now)]
    if verdict.may_have_run:
        parts.append(_("It may already have been processed."))
    if verdict.mark:
        parts.append(_("It was credited by hand."))
        if not verdict.is_stopped and not verdict.mark.in_inbox_at:
            parts.append(_("A retry could credit it again: put its id in the inbox now."))
        return " ".join(parts)

    parts += [mark_warning(mark, row.endpoint_id) for mark in verdict.marks]
    if verdict.is_stopped:
        parts.append(_resendable(verdict))
    if verdict.should_enable:
        parts.append(_("The endpoint is disabled, so it must be re-enabled first."))
    return " ".join(parts)


def outcome(row: Delivery, now: datetime) -> str:
    """Returns what became of one delivery, whatever became of its event's others."""
    if row.status == Status.DELIVERED:
        return _("Our server accepted this at %s.") % _accepted_at(row, now)
    if row.status == Status.CANCELED:
        return _("Canceled when the endpoint was disabled. Nothing will retry.")
    attempt = _attempt(row) if row.attempts_made else ""
    if row.status == Status.FAILED:
        return " ".join(filter(None, [attempt or _("It failed."), _("Nothing will retry.")]))
    if row.is_unlisted:
        ahead = _("The gateway no longer lists it, so we can't tell whether it will retry.")
    elif not attempt:
        ahead = _("Queued for its first attempt.")
    elif row.next_retry_at and row.next_retry_at > now:
        ahead = _("Next try %s.") % times.spoken(row.next_retry_at, now)
    else:
        ahead = _("The next try is due now.")
    return f"{attempt} {ahead}".strip()


def _attempt(row: Delivery) -> str:
    facts = {"number": row.attempts_made, "total": ATTEMPTS}
    if row.cause == Cause.TIMEOUT:
        return _("Attempt %(number)d of %(total)d timed out.") % facts
    reason = f"HTTP {row.response_status}" if row.response_status else row.get_cause_display()
    return _("Attempt %(number)d of %(total)d failed: %(reason)s.") % {"reason": reason, **facts}


def _accepted_at(row: Delivery, now: datetime) -> str:
    return times.spoken(row.last_attempt_at or row.created_at, now)


def _resendable(verdict: Verdict) -> str:
    if verdict.deadline is None:
        return _("We know only its resends, so not when its 30 days end.")
    if verdict.is_expired:
        return _("Its 30 days ended %s, so it can't be resent.") % times.day(verdict.deadline)
    return _("Can be resent until %s.") % times.moment(verdict.deadline)


def doubt(doubt: Doubt, now: datetime) -> str:
    """Returns why the mirror may lack some of a minute's events."""
    if doubt.reason is Reason.PRUNED:
        text = _("Deliveries from before %s are no longer all kept.")
        return text % times.day(doubt.at, with_year=True)
    if doubt.reason is Reason.TOO_RECENT:
        text = _("The gateway can take until %s to list everything from that minute.")
        return text % times.spoken(doubt.at, now)
    text = {
        Reason.FUTURE: _("That time has not come yet."),
        Reason.DISABLED: _(
            "%s was disabled at about that time, and events then got no delivery to it."
        ),
        Reason.UNREADABLE: _(
            "Some of the gateway's records could not be read, so rows may be missing."
        ),
        Reason.ENDPOINT_UNREAD: _("The data from the gateway for %s does not yet cover that time."),
        Reason.LOG_UNREAD: _(
            "Waybill has not yet read whether an endpoint was disabled at that time."
        ),
    }[doubt.reason]
    return text % doubt.endpoint if doubt.endpoint else text


def ticket_notes(history: EventHistory) -> Iterator[tuple[str, str, str]]:
    """Yields each language's code and name, and a summary of the event to paste in a ticket."""
    for code, name in settings.LANGUAGES:
        with translation.override(code):
            note = _ticket_note(history)
        yield code, name, note


def _ticket_note(history: EventHistory) -> str:
    event_type = history.rows[0].event_type if history.rows else ""
    lines = [f"{_('Event')} {history.event_id} {event_type}".strip()]
    unsettled = [credit for credit in history.double_credits if not credit.settled_at]
    lines += [_("Probably credited twice.") + f" {each.get_source_display()}" for each in unsettled]
    for each in history.endpoints:
        if each.verdict:
            text = explain(each.verdict, history.now)
        else:
            text = _("It was credited by hand.") if each.marks else str(NEVER_SENT)
        lines.append(f"{Endpoint.name_of(each.endpoint_id)}: {text}")
        for row in each.rows:
            created = times.moment(row.created_at, with_year=True)
            lines.append(f"  {row.id} {row.status} {created}")
        for command in each.commands:
            if command.request_id:
                sender = _("Resent by %s") % command.actor
                lines.append(f"  {sender}, request_id {command.request_id}")
    as_of = f"{times.moment(history.now, with_year=True)} {timezone.get_current_timezone_name()}"
    link = settings.BASE_URL + reverse("event", args=[history.event_id])
    return "\n".join([*lines, _("As of %s.") % as_of, link])
