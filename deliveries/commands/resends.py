"""Resending single deliveries."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import step_up
from accounts.models import Person
from accounts.roles import Ability
from deliveries.causes import may_have_run
from deliveries.commands import lifecycle
from deliveries.models import (
    Command,
    Delivery,
    DuplicateTest,
    Endpoint,
    HandledMark,
    Status,
)
from deliveries.schedule import RESEND_WINDOW
from gateway.redaction.typed_text import redact_reference

MAX_AT_ONCE = 10


@transaction.atomic
def resend(
    person: Person, deliveries: Sequence[Delivery], *, submission: UUID, ticket: str = ""
) -> list[Command]:
    """Queues a resend of every delivery, or of none. A repeated form gets its earlier commands."""
    person.require(Ability.SEND)
    if not 0 < len(deliveries) <= MAX_AT_ONCE:
        raise ValidationError(_("Choose from 1 to %d deliveries.") % MAX_AT_ONCE)
    for endpoint_id in sorted({delivery.endpoint_id for delivery in deliveries}):
        Endpoint.objects.lock(endpoint_id)
    if already := list(person.commands.filter(submission=submission).order_by("pk")):
        return already

    chosen = one_per_event(deliveries)
    for delivery in chosen:
        check(delivery, timezone.now())
    step_up.require(person)
    issued = [
        lifecycle.issue(
            endpoint_id=delivery.endpoint_id,
            actor=person,
            delivery=delivery,
            event_id=delivery.event_id,
            ticket=redact_reference(ticket),
            submission=submission,
        )
        for delivery in chosen
    ]
    for command in issued:
        lifecycle.record(person, "resend.requested", command, ticket=command.ticket)
    return issued


def one_per_event(deliveries: Iterable[Delivery]) -> list[Delivery]:
    return list({(row.endpoint_id, row.event_id): row for row in deliveries}.values())


def probe_for(endpoint: Endpoint, now: datetime, types: Sequence[str] = ()) -> str | None:
    """Returns a delivery's id to test an endpoint with. An old one may be one that always fails."""
    events = endpoint.undelivered.backlog(now)
    events = events.exclude(event_id__in=endpoint.commands.unanswered().values("event_id"))
    if types:
        events = events.filter(event_type__in=types)
    return events.order_by("-since").values_list("delivery", flat=True).first()


def deadline(event_id: str) -> datetime | None:
    return deadline_by(deliveries_of(event_id))


def deliveries_of(event_id: str) -> list[Delivery]:
    """Returns an event's deliveries to every endpoint, oldest first.

    Callers filter by endpoint in Python, because SQLite would choose the endpoint's index.
    """
    return list(Delivery.objects.filter(event_id=event_id).order_by("created_at", "resend"))


def deadline_by(rows: Iterable[Delivery]) -> datetime | None:
    """Returns the end of the event's 30 days. Only an original delivery can date that."""
    first = min((row.created_at for row in rows if not row.resend), default=None)
    return first + RESEND_WINDOW if first else None


def check(delivery: Delivery, now: datetime) -> None:
    """Raises ValidationError if the delivery must not be resent."""
    if delivery.endpoint_id not in settings.GATEWAY_ENDPOINTS:
        raise ValidationError(_("Its endpoint is no longer in GATEWAY_ENDPOINTS."))
    if now >= (deadline(delivery.event_id) or delivery.created_at + RESEND_WINDOW):
        raise ValidationError(
            _("%s is over 30 days old, and the gateway no longer keeps it.") % delivery.event_id
        )
    same_event = Command.objects.filter(endpoint=delivery.endpoint_id, event_id=delivery.event_id)
    if same_event.unanswered().exists():
        raise ValidationError(
            _("The gateway has yet to answer another resend of %s.") % delivery.event_id
        )
    check_not_handled(delivery.endpoint_id, delivery.event_id)


def check_not_handled(endpoint_id: str, event_id: str) -> None:
    """Raises ValidationError if a resend would repeat a credit that was made by hand."""
    marks = HandledMark.objects.filter(endpoint=endpoint_id, event_id=event_id)
    would_credit_again = marks.filter(in_inbox_at=None).exists()
    if would_credit_again:
        raise ValidationError(
            _(
                "%s was credited by hand, so a resend would credit it again. Put its id in the "
                "handler's inbox, and confirm that on the event's page."
            )
            % event_id
        )


def mark_warning(mark: HandledMark, endpoint_id: str) -> str:
    """Returns the warning for a person about to send a marked event to an endpoint."""
    if mark.endpoint_id != endpoint_id:
        return _(
            "This event was credited by hand, and marked so on %(marked)s. If %(other)s credits "
            "customers too, sending it there credits it twice."
        ) % {"marked": Endpoint.name_of(mark.endpoint_id), "other": Endpoint.name_of(endpoint_id)}
    if mark.in_inbox_at:
        return _("This event was credited by hand. Only its id in the inbox stops a second credit.")
    return _("This event was credited by hand, and its id is not yet in the inbox.")


def warnings(delivery: Delivery) -> list[str]:
    """Returns what a person should know before resending: mostly, how it could credit twice."""
    rows = [r for r in deliveries_of(delivery.event_id) if r.endpoint_id == delivery.endpoint_id]
    statuses = {row.status for row in rows}
    just_sent = Command.objects.filter(
        endpoint=delivery.endpoint_id, event_id=delivery.event_id, state=Command.State.ACCEPTED
    )
    failures = delivery.endpoint.failures.filter(delivery__event_id=delivery.event_id)
    marks = HandledMark.objects.filter(event_id=delivery.event_id).order_by("pk")
    found = [mark_warning(mark, delivery.endpoint_id) for mark in marks]
    if Status.DELIVERED in statuses:
        found.append(
            _(
                "Our server has already accepted this event. If its handler does not skip "
                "duplicates, a resend credits it twice."
            )
        )
    elif any(may_have_run(*failure) for failure in failures.values_list("cause", "error")):
        found.append(_("An attempt got no answer, so the handler may already have processed it."))
    if DuplicateTest.objects.results_of(delivery.endpoint_id).is_failing:
        found.append(
            _(
                "This handler failed its last duplicate test. If it has processed this event, it "
                "will credit it again."
            )
        )
    if Status.PENDING in statuses:
        found.append(_("This event is still retrying. A resend starts a second cycle beside that."))
    if any(command.new_delivery() is None for command in just_sent):
        found.append(_("A resend of this event was accepted, and its result is not in yet."))
    return list(dict.fromkeys(found))
