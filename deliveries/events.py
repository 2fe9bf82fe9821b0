"""What people add to an event: notes, and the mark that it was credited by hand."""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.roles import Ability
from auditlog import trail
from deliveries import damage
from deliveries.models import Endpoint, HandledMark, Note
from gateway.typed_text import redact_prose


@transaction.atomic
def mark_handled(person: Person, endpoint_id: str, event_id: str, reason: str = "") -> None:
    """The event need not be mirrored: those of a disabled endpoint never had a delivery."""
    person.require(Ability.SEND)
    endpoint = Endpoint.objects.lock(endpoint_id)
    _mark, is_new = HandledMark.objects.get_or_create(
        endpoint=endpoint,
        event_id=event_id,
        defaults={"marked_by": person, "marked_at": timezone.now(), "reason": redact_prose(reason)},
    )
    if is_new:
        damage.take_stock(endpoint, timezone.now())
        trail.record(person, "event.handled", event_id, endpoint=endpoint_id, reason=reason)


@transaction.atomic
def attest_in_inbox(person: Person, mark: HandledMark) -> None:
    person.require(Ability.SEND)
    unattested = HandledMark.objects.filter(pk=mark.pk, in_inbox_at=None)
    if unattested.update(in_inbox_by=person, in_inbox_at=timezone.now()):
        trail.record(person, "event.in_inbox", mark.event_id, endpoint=mark.endpoint_id)


@transaction.atomic
def unmark(person: Person, mark: HandledMark, reason: str) -> None:
    """For a mark made by mistake."""
    person.require(Ability.SEND)
    if not reason.strip():
        raise ValidationError(_("Give a reason."))
    endpoint = Endpoint.objects.lock(mark.endpoint_id)
    if HandledMark.objects.filter(pk=mark.pk).delete()[0]:
        damage.take_stock(endpoint, timezone.now())
        trail.record(
            person, "event.unmarked", mark.event_id, endpoint=mark.endpoint_id, reason=reason
        )


@transaction.atomic
def add_note(person: Person, event_id: str, text: str) -> None:
    person.require(Ability.SEND)
    Note.objects.create(
        event_id=event_id, author=person, text=redact_prose(text), created_at=timezone.now()
    )
    trail.record(person, "event.noted", event_id, text=text)
