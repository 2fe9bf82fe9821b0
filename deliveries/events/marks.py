"""Marking an event as credited by hand, so that nothing sends it and credits it again."""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.roles import Ability
from auditlog.models import Entry
from auditlog.trail import trail
from deliveries.events.notes import add_note
from deliveries.health import damage, double_credits
from deliveries.models import Endpoint, HandledMark
from gateway.redaction.typed_text import redact_prose


@transaction.atomic
def mark_handled(person: Person, endpoint_id: str, event_id: str, reason: str = "") -> HandledMark:
    """Marks an event as credited by hand.

    The event need not be mirrored, since those of a disabled period never had a delivery. Each
    person gets their own mark. If they mark it again, a new reason is kept as a note.
    """
    person.require(Ability.SEND)
    endpoint, now, reason = Endpoint.objects.lock(endpoint_id), timezone.now(), redact_prose(reason)
    mark, is_new = HandledMark.objects.get_or_create(
        endpoint=endpoint,
        event_id=event_id,
        marked_by=person,
        defaults={"marked_at": now, "reason": reason},
    )
    if not is_new:
        if reason and reason != mark.reason:
            add_note(person, event_id, reason)
        return mark

    damage.recount(endpoint, now)
    trail.record(person, "event.handled", event_id, endpoint=endpoint_id, reason=reason)
    if earlier := mark.others.first():
        mark.in_inbox_by, mark.in_inbox_at = earlier.in_inbox_by, earlier.in_inbox_at
        mark.save()
        double_credits.record_second_mark(mark)
    double_credits.check(endpoint, now)
    return mark


@transaction.atomic
def attest_in_inbox(person: Person, mark: HandledMark) -> None:
    """Records that the event's id is now in the handler's inbox, which makes a resend safe."""
    person.require(Ability.SEND)
    endpoint = Endpoint.objects.lock(mark.endpoint_id)
    unattested = endpoint.marks.filter(event_id=mark.event_id, in_inbox_at=None)
    if unattested.update(in_inbox_by=person, in_inbox_at=timezone.now()):
        trail.record(person, "event.in_inbox", mark.event_id, endpoint=mark.endpoint_id)


@transaction.atomic
def unmark(person: Person, mark: HandledMark, reason: str) -> None:
    """Removes a mark that was made by mistake. Other people's marks of the event remain."""
    person.require(Ability.SEND)
    if not reason.strip():
        raise ValidationError(_("Give a reason."))
    endpoint = Endpoint.objects.lock(mark.endpoint_id)
    double_credits.release_mark(person, mark, reason)
    if HandledMark.objects.filter(pk=mark.pk).delete()[0]:
        damage.recount(endpoint, timezone.now())
        trail.record(
            person,
            "event.unmarked",
            mark.event_id,
            endpoint=endpoint.pk,
            mark=mark.pk,
            reason=reason,
        )


def removal_of(mark_id: int) -> Entry | None:
    """Returns the audit entry of a mark's removal, which is all that remains of the mark."""
    removals = Entry.objects.ours().filter(action="event.unmarked")
    return removals.filter(body__contains=f'"mark":{mark_id},').first()
