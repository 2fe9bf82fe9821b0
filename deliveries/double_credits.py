"""Probable double credits. Each is a record that needs action until a person settles it."""

from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import SYSTEM, Person
from accounts.roles import Ability
from auditlog import trail
from deliveries import notices
from deliveries.causes import may_have_run
from deliveries.models import (
    Delivery,
    DoubleCredit,
    DuplicateTest,
    Endpoint,
    FailedAttempt,
    HandledMark,
    Notice,
    Status,
)
from deliveries.schedule import LONGEST_CYCLE, RESEND_WINDOW
from gateway.typed_text import redact_prose

Source = DoubleCredit.Source


def check_marks(endpoint: Endpoint, now: datetime) -> None:
    """A mark stops Waybill sending an event, but not the gateway. Needs the endpoint's lock."""
    recent = endpoint.marks.filter(marked_at__gte=now - RESEND_WINDOW - LONGEST_CYCLE)
    marks = list(recent.exclude(double_credits__source=Source.ACCEPTED))
    if not marks:
        return
    # Given the endpoint too, SQLite would walk that index instead of the events'.
    found = Delivery.objects.filter(event_id__in=[mark.event_id for mark in marks])
    rows = [row for row in found.prefetch_related("failures") if row.endpoint_id == endpoint.pk]
    for mark in marks:
        if source := _source(mark, [row for row in rows if row.event_id == mark.event_id]):
            _record_for_mark(mark, source)


def record_failed_test(test: DuplicateTest) -> None:
    command = test.command
    _record(Source.TEST, endpoint=command.endpoint, event_id=command.event_id, test=test)


@transaction.atomic
def settle(person: Person, credit: DoubleCredit, reason: str) -> None:
    """The person says what was done about it, or why nothing had to be."""
    person.require(Ability.SEND)
    reason = redact_prose(reason.strip())
    if not reason:
        raise ValidationError(_("Say how it was settled."))
    Endpoint.objects.lock(credit.endpoint_id)
    credit = DoubleCredit.objects.get(pk=credit.pk)
    if credit.settled_at:
        if (credit.settled_by, credit.settlement) == (person, reason):
            return
        raise ValidationError(
            _("%(person)s has already settled this: “%(text)s”"),
            params={"person": credit.settled_by, "text": credit.settlement},
        )
    credit.settled_by, credit.settled_at, credit.settlement = person, timezone.now(), reason
    credit.save()
    trail.record(
        person, "double_credit.settled", credit.event_id, endpoint=credit.endpoint_id, reason=reason
    )


def _source(mark: HandledMark, rows: list[Delivery]) -> Source | None:
    """The strongest sign that the handler took the event too, before or after the mark."""

    def was_unguarded(attempt_at: datetime) -> bool:
        return mark.in_inbox_at is None or attempt_at < mark.in_inbox_at

    for row in rows:
        if row.status == Status.DELIVERED and was_unguarded(row.last_attempt_at or row.created_at):
            return Source.ACCEPTED
    failures: list[FailedAttempt] = [failure for row in rows for failure in row.failures.all()]
    for failure in failures:
        if may_have_run(failure.cause, failure.error) and was_unguarded(failure.at):
            return Source.UNANSWERED
    return None


def _record_for_mark(mark: HandledMark, source: Source) -> None:
    if mark.double_credits.filter(source=source).exists():
        return
    # An unanswered attempt that is followed by an accepted one is still one thing to settle.
    suspected = mark.double_credits.unsettled().first()
    _record(source, suspected, endpoint=mark.endpoint, event_id=mark.event_id, mark=mark)


def _record(source: Source, credit: DoubleCredit | None = None, **fields: Any) -> None:
    credit = credit or DoubleCredit(found_at=timezone.now(), **fields)
    credit.source = source
    credit.save()
    notices.give(
        Notice.Kind.DOUBLE_CREDIT,
        f"{source}:{credit.pk}",
        endpoint=credit.endpoint,
        event=credit.event_id,
        source=source.value,
    )
    trail.record(
        SYSTEM, "double_credit.found", credit.event_id, endpoint=credit.endpoint_id, by=source.value
    )
