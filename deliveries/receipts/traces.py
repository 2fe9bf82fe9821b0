"""What the mirror knows of an event on one endpoint."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from enum import Enum, auto

import msgspec
from django.conf import settings
from django.db.models import CharField, Exists, Min, OuterRef, Q
from django.db.models.functions import Cast

from db.bulk import Among
from deliveries.models import Delivery, Endpoint, Status

BATCH = 5000


class Fate(Enum):
    ACCEPTED = auto()
    RETRYING = auto()
    UNLISTED = auto()  # it vanished while pending, or its record could not be read
    STOPPED = auto()
    UNSENT = auto()  # only other endpoints have a delivery of it


class Trace(msgspec.Struct, array_like=True, gc=False):
    event_id: str
    fate: Fate
    since: datetime | None = None  # when its original delivery was made
    accepted_at: datetime | None = None
    event_type: str = ""  # given only if it is unsent


def traces_of(endpoint: Endpoint, event_ids: Iterable[str]) -> dict[str, Trace]:
    """A resend is a row of its own, so the best that became of any row is the event's fate."""
    rows = (
        # Without the cast, SQLite would walk the endpoint's index instead of the events'.
        Delivery.objects.alias(owner=Cast("endpoint", CharField()))
        .filter(Among("event_id", event_ids), owner=endpoint.pk)
        .values_list("event_id", "status", "is_unlisted", "resend", "created_at", "last_attempt_at")
    )
    traces: dict[str, Trace] = {}
    for event_id, status, is_unlisted, is_resend, created_at, last_attempt_at in rows:
        trace = traces.setdefault(event_id, Trace(event_id, Fate.STOPPED))
        if not is_resend:
            trace.since = min(created_at, trace.since or created_at)
        if status == Status.DELIVERED:
            at = last_attempt_at or created_at
            trace.fate, trace.accepted_at = Fate.ACCEPTED, min(at, trace.accepted_at or at)
        elif status == Status.PENDING and trace.fate in (Fate.STOPPED, Fate.UNLISTED):
            trace.fate = Fate.UNLISTED if is_unlisted else Fate.RETRYING
    return traces


def unsent_to(endpoint: Endpoint, when: Q) -> Iterator[Trace]:
    """Events that other endpoints had a delivery of at that time, and this one never had."""
    others = [pk for pk in settings.GATEWAY_ENDPOINTS if pk != endpoint.pk]
    ours = endpoint.deliveries.filter(event_id=OuterRef("event_id"))
    theirs = Delivery.objects.originals().filter(when, ~Exists(ours), endpoint__in=others)
    events = theirs.values_list("event_id").annotate(Min("created_at"), Min("event_type"))
    for event_id, since, event_type in events.iterator(BATCH):
        yield Trace(event_id, Fate.UNSENT, since, event_type=event_type)
