"""The events that the mirror knows a replay's windows to hold, by their original deliveries."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from deliveries.models import Delivery, Endpoint, Status
from deliveries.replays.planning import Window
from gateway.batching import batched
from gateway.bulk import BATCH

# A flaky endpoint's plan has a window for each of hundreds of isolated losses.
WINDOWS_PER_QUERY = 200


class Times(NamedTuple):
    """Oldest first. Times alone let a plan of a million events fit in memory."""

    every: list[datetime]
    waiting: list[datetime]


def times(endpoint: Endpoint, windows: Sequence[Window], event_types: Sequence[str]) -> Times:
    every, waiting = [], []
    for at, is_waiting in _events(endpoint, windows, event_types):
        every.append(at)
        if is_waiting:
            waiting.append(at)
    return Times(sorted(every), sorted(waiting))


def waiting_ids(
    endpoint: Endpoint, windows: Sequence[Window], event_types: Sequence[str]
) -> Iterator[str]:
    events = _events(endpoint, windows, event_types, "event_id")
    return (event_id for _at, is_waiting, event_id in events if is_waiting)


def _events(
    endpoint: Endpoint, windows: Sequence[Window], event_types: Sequence[str], *columns: str
) -> Iterator[tuple[Any, ...]]:
    """Each one's time, whether it is waiting, and the columns. The windows must not overlap."""
    same_event = Q(event_id=OuterRef("event_id"))
    rows, is_waiting = Delivery.objects.originals(), Exists(endpoint.waiting.filter(same_event))
    if event_types:
        rows = rows.filter(event_type__in=event_types)

    def within(rows: QuerySet[Delivery], spans: Iterable[Window]) -> Iterator[tuple[Any, ...]]:
        # With the endpoint in each span, SQLite looks each one up instead of reading all of them.
        inside = (
            Q(endpoint=endpoint.pk, created_at__gt=span.after, created_at__lt=span.before)
            for span in spans
        )
        found = rows.filter(Q(*inside, _connector=Q.OR))
        return found.values_list("created_at", is_waiting, *columns).iterator(BATCH)

    for whole in batched((each for each in windows if not each.only_failed), WINDOWS_PER_QUERY):
        yield from within(rows, whole)
    # Failed rows are few, so one query takes them for all their windows and what lies between.
    if strict := sorted((each.after, each.before) for each in windows if each.only_failed):
        has_failed = Exists(endpoint.deliveries.filter(same_event, status=Status.FAILED))
        starts, ends = zip(*strict, strict=True)
        span = Window(starts[0], ends[-1], only_failed=True)
        for event in within(rows.undelivered().filter(has_failed), [span]):
            if event[0] < ends[bisect_left(starts, event[0]) - 1]:
                yield event
