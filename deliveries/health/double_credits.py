"""Probable double credits. Each is a record that needs action until a person settles it."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import SYSTEM, Person
from accounts.roles import Ability
from auditlog.trail import trail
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
from deliveries.schedule import MAX_CYCLE, RESEND_WINDOW
from gateway.redaction.typed_text import redact_prose

Source = DoubleCredit.Source


def check(endpoint: Endpoint, now: datetime) -> None:
    """Records any double credits that the mirror shows. The caller holds the endpoint's lock."""
    since = now - RESEND_WINDOW - MAX_CYCLE
    _check_marks(endpoint, since)
    if DuplicateTest.objects.results_of(endpoint.pk).is_failing:
        _check_resends(endpoint, since)


def record_second_mark(mark: HandledMark) -> None:
    _record(Source.TWO_PEOPLE, endpoint=mark.endpoint, event_id=mark.event_id, mark=mark)


def release_mark(person: Person, mark: HandledMark, reason: str) -> None:
    """Settles the double credits that rest only on this mistaken mark, before it is removed."""
    other_mark = mark.others.first()
    if other_mark is None:
        mistaken = mark.double_credits.all()
    else:
        # The handler's double credits belong to the oldest mark. Each later mark has its own.
        mark.double_credits.exclude(source=Source.TWO_PEOPLE).update(mark=other_mark)
        repetition = other_mark if mark.pk < other_mark.pk else mark
        mistaken = repetition.double_credits.filter(source=Source.TWO_PEOPLE)
    for credit in mistaken.unsettled():
        settle(person, credit, reason)


def record_failed_test(test: DuplicateTest) -> None:
    command = test.command
    _record(Source.TEST, endpoint=command.endpoint, event_id=command.event_id, test=test)


@transaction.atomic
def settle(person: Person, credit: DoubleCredit, reason: str) -> None:
    """Closes a double credit with what the person did about it, or why nothing was needed."""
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


def _check_marks(endpoint: Endpoint, since: datetime) -> None:
    """Finds marked events that the handler got too. A mark can't stop the gateway's retries."""
    earlier = endpoint.marks.filter(event_id=OuterRef("event_id"), pk__lt=OuterRef("pk"))
    oldest = endpoint.marks.filter(~Exists(earlier), marked_at__gte=since)
    marks = list(oldest.exclude(double_credits__source=Source.ACCEPTED))
    rows = _deliveries(endpoint, [mark.event_id for mark in marks])
    for mark in marks:
        if source := _evidence_against(mark, rows[mark.event_id]):
            _record_for_mark(mark, source)


def _check_resends(endpoint: Endpoint, since: datetime) -> None:
    """Finds events accepted twice since the handler last passed a duplicate test."""
    passed = DuplicateTest.objects.of_endpoint(endpoint.pk).filter(balance_moved=False).first()
    recorded = endpoint.double_credits.filter(source__in=[Source.RESENT, Source.TEST])
    resent = endpoint.commands.resends().filter(
        created_at__gte=max(since, passed.command.created_at) if passed else since, test=None
    )
    event_ids = resent.exclude(event_id__in=recorded.values("event_id")).values_list("event_id")
    for event_id, rows in _deliveries(endpoint, [pk for (pk,) in event_ids]).items():
        if sum(row.status == Status.DELIVERED for row in rows) > 1:
            _record(Source.RESENT, endpoint=endpoint, event_id=event_id)


def _deliveries(endpoint: Endpoint, event_ids: list[str]) -> dict[str, list[Delivery]]:
    by_event = defaultdict(list)
    # Given the endpoint too, SQLite would walk that index instead of the events'.
    for row in Delivery.objects.filter(event_id__in=event_ids).prefetch_related("failures"):
        if row.endpoint_id == endpoint.pk:
            by_event[row.event_id].append(row)
    return by_event


def _evidence_against(mark: HandledMark, rows: list[Delivery]) -> Source | None:
    """Returns the strongest sign that the handler also processed the marked event."""

    def was_before_inbox(attempt_at: datetime) -> bool:
        return mark.in_inbox_at is None or attempt_at < mark.in_inbox_at

    for row in rows:
        if row.status == Status.DELIVERED and was_before_inbox(
            row.last_attempt_at or row.created_at
        ):
            return Source.ACCEPTED
    failures: list[FailedAttempt] = [failure for row in rows for failure in row.failures.all()]
    for failure in failures:
        if may_have_run(failure.cause, failure.error) and was_before_inbox(failure.at):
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
