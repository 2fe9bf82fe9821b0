"""Proving that a handler skips duplicates: resend a credited event, and see if the balance moves.

Waybill can't see the ledger, so a named person says what happened.
"""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.roles import Ability
from deliveries import commands, resends
from deliveries.models import Delivery, DuplicateTest, Endpoint, HandledMark, Status
from deliveries.schedule import RESEND_WINDOW
from gateway.compiled import compiled

HOLDS_FOR = timedelta(days=7)
OFFERED = 5
CONSIDERED = 100


@compiled
def tests_of(endpoint_id: str) -> QuerySet[Any]:
    """The latest first, each with its `sent_at`."""
    tests = DuplicateTest.objects.filter(command__endpoint=endpoint_id).order_by("-pk")
    return tests.annotate(sent_at=F("command__created_at"))


def candidates(endpoint: Endpoint, now: datetime) -> list[Delivery]:
    """Only a money-moving event that was delivered can show a double credit."""
    marks = HandledMark.objects.filter(endpoint=endpoint, event_id=OuterRef("event_id"))
    latest = _accepted(endpoint, now).order_by("-last_attempt_at").values("pk")[:CONSIDERED]
    rows = _in_date(Delivery.objects.filter(pk__in=latest), now).exclude(Exists(marks))
    return resends.one_per_event(rows.order_by("-last_attempt_at")[: 2 * OFFERED])[:OFFERED]


def passed(endpoint: Endpoint, now: datetime) -> DuplicateTest:
    """The test that lets a replay go. Raises ValidationError, with the reason, if there is none."""
    tests = tests_of(endpoint.pk)
    passes = [test for test in tests if test.balance_moved is False]
    if moves := [(test.attested_at, test.pk) for test in tests if test.balance_moved]:
        moved_at, moved_pk = max(moves)
        passes = [test for test in passes if test.sent_at >= moved_at and test.pk > moved_pk]
        if not passes:
            raise ValidationError(
                _("The balance moved in the last duplicate test. Mend the handler and test again.")
            )
    if not passes:
        raise ValidationError(_("This endpoint has not passed a duplicate test."))
    test: DuplicateTest = passes[0]
    sent_at = passes[0].sent_at
    if now - sent_at > HOLDS_FOR:
        raise ValidationError(_("The last duplicate test is over 7 days old."))
    incident = endpoint.incidents.first()
    if incident and sent_at < incident.began_at:
        raise ValidationError(_("The last duplicate test was made before the incident began."))
    return test


@transaction.atomic
def start(person: Person, endpoint: Endpoint, event_id: str, *, submission: UUID) -> DuplicateTest:
    """The person has confirmed that this event was credited."""
    person.require(Ability.SEND)
    now = timezone.now()
    rows = _in_date(_accepted(endpoint, now), now)
    delivery = rows.filter(event_id=event_id).order_by("created_at").first()
    if delivery is None:
        raise ValidationError(
            _(
                "%(event)s can't be used. The test needs an event of the last 30 days that this "
                "endpoint accepted, of a type that moves money: %(types)s."
            )
            % {"event": event_id, "types": ", ".join(settings.MONEY_EVENT_TYPES)}
        )
    [command] = resends.resend(person, [delivery], submission=submission)
    test, is_new = DuplicateTest.objects.get_or_create(command=command)
    if is_new:
        commands.record(person, "test.started", command)
    return test


def is_delivered(test: DuplicateTest) -> bool:
    delivery = test.command.new_delivery()
    return delivery is not None and delivery.status == Status.DELIVERED


@transaction.atomic
def attest(person: Person, test: DuplicateTest, *, balance_moved: bool) -> None:
    person.require(Ability.SEND)
    Endpoint.objects.lock(test.command.endpoint_id)
    test = DuplicateTest.objects.get(pk=test.pk)
    if test.balance_moved == balance_moved:
        return
    # A double credit counts whenever it is noticed: a handler that timed out can still credit,
    # and one that queues its work can credit after someone has looked.
    if not balance_moved:
        if test.balance_moved:
            raise ValidationError(_("Someone has already said that the balance moved."))
        if not is_delivered(test):
            raise ValidationError(_("The resend has not been delivered, so it proves nothing yet."))
    test.balance_moved, test.attested_by, test.attested_at = balance_moved, person, timezone.now()
    test.save()
    commands.record(person, "test.failed" if balance_moved else "test.passed", test.command)


def _accepted(endpoint: Endpoint, now: datetime) -> QuerySet[Delivery]:
    return endpoint.deliveries.filter(
        status=Status.DELIVERED,
        event_type__in=settings.MONEY_EVENT_TYPES,
        last_attempt_at__gt=now - RESEND_WINDOW,
    )


def _in_date(rows: QuerySet[Delivery], now: datetime) -> QuerySet[Delivery]:
    too_old = Delivery.objects.originals().filter(
        event_id=OuterRef("event_id"), created_at__lte=now - RESEND_WINDOW
    )
    return rows.exclude(Exists(too_old))
