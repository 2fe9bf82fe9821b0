"""Proving that a handler skips duplicates: resend a credited event, and count its credits.

Waybill can't see the ledger, so a named person says what happened.
"""

from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.roles import Ability
from deliveries.commands import lifecycle, resends
from deliveries.health import double_credits
from deliveries.mirror import disables
from deliveries.models import Delivery, DoubleCredit, DuplicateTest, Endpoint, HandledMark, Status
from deliveries.schedule import RESEND_WINDOW

MAX_AGE = timedelta(days=7)
MAX_OFFERED = 5
MAX_CONSIDERED = 100


def candidates(endpoint: Endpoint, now: datetime) -> list[Delivery]:
    """Returns recent events to test with: they move money, and were credited exactly once."""
    latest = _accepted(endpoint, now).order_by("-last_attempt_at").values("pk")[:MAX_CONSIDERED]
    rows = _usable(Delivery.objects.filter(pk__in=latest), now)
    return resends.one_per_event(rows.order_by("-last_attempt_at")[: 2 * MAX_OFFERED])[:MAX_OFFERED]


def passed(endpoint: Endpoint, now: datetime) -> DuplicateTest:
    """Returns the test that allows a replay, or raises ValidationError saying why none does."""
    results = DuplicateTest.objects.results_of(endpoint.pk)
    if results.is_failing:
        raise ValidationError(
            _("The last duplicate test credited its event twice. Mend the handler and test again.")
        )
    if results.last_pass is None:
        raise ValidationError(_("This endpoint has not passed a duplicate test."))
    sent_at = results.last_pass.command.created_at
    if now - sent_at > MAX_AGE:
        raise ValidationError(_("The last duplicate test is over 7 days old."))
    incident = endpoint.incidents.first()
    if incident and sent_at < incident.last_began_at:
        raise ValidationError(_("The last duplicate test was made before the incident began."))
    disabled_at = disables.last_disabled_at(endpoint, now)
    if disabled_at and sent_at < disabled_at:
        raise ValidationError(_("The endpoint has been disabled since the last duplicate test."))
    return results.last_pass


@transaction.atomic
def start(person: Person, endpoint: Endpoint, event_id: str, *, submission: UUID) -> DuplicateTest:
    """Resends an event that the person has confirmed was credited."""
    person.require(Ability.SEND)
    now = timezone.now()
    rows = _usable(_accepted(endpoint, now), now)
    delivery = rows.filter(event_id=event_id).order_by("created_at").first()
    if delivery is None:
        raise ValidationError(
            _(
                "%(event)s can't be used. The test needs an event of the last 30 days that this "
                "endpoint accepted, that was not credited by hand or twice, and of a type that "
                "moves money: %(types)s."
            )
            % {"event": event_id, "types": ", ".join(settings.MONEY_EVENT_TYPES)}
        )
    [command] = resends.resend(person, [delivery], submission=submission)
    test, is_new = DuplicateTest.objects.get_or_create(command=command)
    if is_new:
        lifecycle.record(person, "test.started", command)
    return test


def is_delivered(test: DuplicateTest) -> bool:
    delivery = test.command.new_delivery()
    return delivery is not None and delivery.status == Status.DELIVERED


@transaction.atomic
def attest(person: Person, test: DuplicateTest, *, balance_moved: bool) -> None:
    """Records the test's result. `balance_moved` means that the event was credited again."""
    person.require(Ability.SEND)
    Endpoint.objects.lock(test.command.endpoint_id)
    test = DuplicateTest.objects.get(pk=test.pk)
    if test.balance_moved == balance_moved:
        return
    # A double credit counts whenever it is noticed: a handler that timed out can still credit,
    # and one that queues its work can credit after someone has looked.
    if not balance_moved:
        if test.balance_moved:
            raise ValidationError(_("Someone has already said that it was credited twice."))
        if not is_delivered(test):
            raise ValidationError(_("The resend has not been delivered, so it proves nothing yet."))
    test.balance_moved, test.attested_by, test.attested_at = balance_moved, person, timezone.now()
    test.save()
    lifecycle.record(person, "test.failed" if balance_moved else "test.passed", test.command)
    if balance_moved:
        double_credits.record_failed_test(test)


def _accepted(endpoint: Endpoint, now: datetime) -> QuerySet[Delivery]:
    return endpoint.deliveries.filter(
        status=Status.DELIVERED,
        event_type__in=settings.MONEY_EVENT_TYPES,
        last_attempt_at__gt=now - RESEND_WINDOW,
    )


def _usable(rows: QuerySet[Delivery], now: datetime) -> QuerySet[Delivery]:
    same_event = Q(event_id=OuterRef("event_id"))
    too_old = Delivery.objects.originals().filter(same_event, created_at__lte=now - RESEND_WINDOW)
    return rows.filter(
        ~Exists(too_old),
        ~Exists(HandledMark.objects.filter(same_event)),
        ~Exists(DoubleCredit.objects.filter(same_event)),
    )
