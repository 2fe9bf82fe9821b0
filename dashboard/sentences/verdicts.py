"""The answer to "did this reach us?", and the one thing to do next. Delivered never means paid."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils.translation import gettext as _

from dashboard.ui import times
from deliveries.causes import Cause, may_have_run
from deliveries.commands.resends import mark_warning
from deliveries.mirror.undelivered import live_delivery
from deliveries.models import Delivery, HandledMark, Status
from deliveries.schedule import ATTEMPTS


@dataclass(frozen=True)
class Verdict:
    status: str
    text: str
    delivery: Delivery  # the row that the verdict rests on
    should_resend: bool = False
    should_enable: bool = False


def verdict(
    rows: Sequence[Delivery],
    marks: Sequence[HandledMark],
    deadline: datetime | None,
    now: datetime,
    *,
    is_disabled: bool,
) -> Verdict:
    """For one event on one endpoint. The marks are the event's, on any endpoint."""
    mark = next((each for each in marks if each.endpoint_id == rows[0].endpoint_id), None)
    if delivered := [row for row in rows if row.status == Status.DELIVERED]:
        first = min(delivered, key=lambda row: row.last_attempt_at or row.created_at)
        text = _("Our server accepted this at %s. Resending will not help.")
        text %= _accepted_at(first, now)
        if mark:
            return Verdict("degraded", text + " " + _("It was also credited by hand."), first)
        if any(each.marked_at <= (first.last_attempt_at or first.created_at) for each in marks):
            doubt = _(
                "It had been credited by hand. If this endpoint credits too, check the ledger."
            )
            return Verdict("degraded", f"{text} {doubt}", first)
        return Verdict(first.status, text, first)

    row = live_delivery(rows)
    parts = [outcome(row, now)]
    if any(may_have_run(each.cause, each.error) for each in rows):
        parts.append(_("It may already have been processed."))
    is_stopped = row.status != Status.PENDING or row.is_unlisted
    if mark:
        parts.append(_("It was credited by hand."))
        if not is_stopped and not mark.in_inbox_at:
            parts.append(_("A retry could credit it again: put its id in the inbox now."))
        return Verdict(row.status, " ".join(parts), row)

    parts += [mark_warning(each, row.endpoint_id) for each in marks]
    if is_stopped:
        parts.append(_resendable(deadline, now))
    needs_sending = is_stopped and (deadline is None or now < deadline) and not marks
    if needs_sending and is_disabled:
        parts.append(_("The endpoint is disabled, so it must be re-enabled first."))
        return Verdict(row.status, " ".join(parts), row, should_enable=True)
    return Verdict(row.status, " ".join(parts), row, should_resend=needs_sending)


def outcome(row: Delivery, now: datetime) -> str:
    """What became of one delivery."""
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


def _resendable(deadline: datetime | None, now: datetime) -> str:
    if deadline is None:
        return _("We know only its resends, so not when its 30 days end.")
    if deadline <= now:
        return _("Its 30 days ended %s, so it can't be resent.") % times.day(deadline)
    return _("Can be resent until %s.") % times.moment(deadline)
