"""Notes that people add to an event."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from accounts.models import Person
from accounts.roles import Ability
from auditlog.trail import trail
from deliveries.models import Note
from gateway.redaction.typed_text import redact_prose

# The same words from the same person within this time are one note, submitted twice.
REPEAT_WINDOW = timedelta(hours=1)


@transaction.atomic
def add_note(person: Person, event_id: str, text: str) -> None:
    person.require(Ability.SEND)
    person.lock()  # so that the two requests of a double click run one after the other
    text, now = redact_prose(text), timezone.now()
    last = Note.objects.filter(event_id=event_id, author=person).order_by("pk").last()
    if last and last.text == text and abs(now - last.created_at) < REPEAT_WINDOW:
        return
    Note.objects.create(event_id=event_id, author=person, text=text, created_at=now)
    trail.record(person, "event.noted", event_id, text=text)
