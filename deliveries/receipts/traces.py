"""What the mirror knows of an event on one endpoint."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from enum import Enum, auto

import msgspec
from django.conf import settings
from django.db.models import CharField, Exists, OuterRef
from django.db.models.functions import Cast

from db.bulk import Among
from db.keyset import in_order
from deliveries.models import Delivery, Endpoint, Status


class Fate(Enum):
    ACCEPTED = auto()
    RETRYING = auto()
    UNLISTED = auto()  # the delivery vanished while pending, or its record could not be read
    STOPPED = auto()
    UNSENT = auto()  # only other endpoints have a delivery of the event


class Trace(msgspec.Struct, array_like=True, gc=False):
    """An event's deliveries to one endpoint, summed up."""

    event_id: str
    fate: Fate
    since: datetime | None = None  # when the original delivery was made
    accepted_at: datetime | None = None
    event_type: str = ""  # set only for an unsent event


def traces_of(endpoint: Endpoint, event_ids: Iterable[str]) -> dict[str, Trace]:
    """Returns the trace of each event that has a delivery. Its best delivery decides its fate."""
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
            accepted_at = last_attempt_at or created_at
            trace.fate = Fate.ACCEPTED
            trace.accepted_at = min(accepted_at, trace.accepted_at or accepted_at)
        elif status == Status.PENDING and trace.fate in (Fate.STOPPED, Fate.UNLISTED):
            trace.fate = Fate.UNLISTED if is_unlisted else Fate.RETRYING
    return traces


def unsent_to(endpoint: Endpoint, start: datetime, end: datetime | None) -> Iterator[Trace]:
    """Yields a trace for each other endpoint's delivery of an event that this one never had."""
    ours = endpoint.deliveries.filter(event_id=OuterRef("event_id"))
    for other in settings.GATEWAY_ENDPOINTS.keys() - {endpoint.pk}:
        theirs = Delivery.objects.originals().filter(~Exists(ours), endpoint=other)
        if end:
            theirs = theirs.filter(created_at__lte=end)
        rows = in_order(theirs, "created_at", start, "event_id", "created_at", "event_type")
        for event_id, created_at, event_type in rows:
            yield Trace(event_id, Fate.UNSENT, created_at, event_type=event_type)
