"""The events that the mirror knows a replay's windows to hold."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property, reduce
from operator import or_
from typing import Any, NamedTuple

from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet, Sum

from db.batching import batched
from db.bulk import BATCH
from deliveries.mirror.rollups import hour_of
from deliveries.models import Delivery, Endpoint, Status
from deliveries.periods import Window
from deliveries.replays import found_events

HOUR = timedelta(hours=1)
# A flaky endpoint's plan has a window for each of hundreds of isolated losses.
MAX_WINDOWS_PER_QUERY = 200


class EventCounts(NamedTuple):
    events: int
    undelivered: int
    old: int  # undelivered, and from a given time or before
    oldest: datetime | None  # of the undelivered
    likely: int = 0  # found by earlier replays, and probably but not certainly in the windows


class KnownEvents:
    """The events with an original delivery, and those that earlier replays found.

    The windows must not overlap.
    """

    def __init__(
        self, endpoint: Endpoint, windows: Sequence[Window], event_types: Sequence[str]
    ) -> None:
        self._endpoint, self._event_types = endpoint, event_types
        self._of_type = Q(event_type__in=event_types) if event_types else Q()
        self._originals = Delivery.objects.originals().filter(self._of_type)
        # A long window can hold a million events, so it is counted without reading them.
        self._long = [window for window in windows if _is_long(window)]
        self._short = [window for window in windows if not _is_long(window)]

    def times(self) -> list[datetime]:
        """Returns the times of all the events, oldest first."""
        short, _undelivered = self._short_times
        long = (at for (at,) in self._read(self._long))
        return sorted([*short, *long, *(event.at for event in self._found)])

    def undelivered_ids(self) -> Iterator[str]:
        events = self._read(self._long + self._short, self._is_undelivered(), "event_id")
        yield from (event_id for _at, is_undelivered, event_id in events if is_undelivered)
        yield from (
            each.event_id for each in self._found if each.is_certain and each.is_undelivered
        )

    def counts(self, old_by: datetime) -> EventCounts:
        every, undelivered = self._short_times
        certain = [event for event in self._found if event.is_certain]
        undelivered = sorted(
            [*undelivered, *(event.at for event in certain if event.is_undelivered)]
        )
        parts = [
            EventCounts(
                events=len(every) + len(certain),
                undelivered=len(undelivered),
                old=bisect_right(undelivered, old_by),
                oldest=min(undelivered, default=None),
                likely=len(self._found) - len(certain),
            ),
            *(self._count(window, old_by) for window in self._long),
        ]
        events, missing, old, oldest, likely = zip(*parts, strict=True)
        first = min(filter(None, oldest), default=None)
        return EventCounts(sum(events), sum(missing), sum(old), first, sum(likely))

    @cached_property
    def _found(self) -> list[found_events.FoundEvent]:
        return found_events.within(self._endpoint, self._long + self._short, self._event_types)

    @cached_property
    def _short_times(self) -> tuple[list[datetime], list[datetime]]:
        """The times of the short windows' events, and the sorted times of the undelivered ones."""
        every, undelivered = [], []
        for at, is_undelivered in self._read(self._short, self._is_undelivered()):
            every.append(at)
            if is_undelivered:
                undelivered.append(at)
        return every, sorted(undelivered)

    def _count(self, window: Window, old_by: datetime) -> EventCounts:
        """Counts a long window from the hourly rollups, without reading its events."""
        after, before = window.after, window.before
        if self._of_type:
            events = self._originals.filter(self._within([(after, before)])).count()
        else:
            first, last = hour_of(after) + HOUR, hour_of(before)
            hours = self._endpoint.hours.filter(start__gte=first, start__lt=last)
            ends = self._within([(after, first), (last - timedelta.resolution, before)])
            events = hours.aggregate(sum=Sum("events", default=0))["sum"]
            events += self._originals.filter(ends).count()
        undelivered = self._originals.undelivered().filter(self._is_undelivered())
        counts = undelivered.filter(self._within([(after, before)])).aggregate(
            undelivered=Count("*"),
            old=Count("created_at", filter=Q(created_at__lte=old_by)),
            oldest=Min("created_at"),
        )
        return EventCounts(events, **counts)

    def _read(self, windows: Sequence[Window], *columns: Any) -> Iterator[tuple[Any, ...]]:
        """Yields each event's time, followed by the given columns."""

        def read(rows: QuerySet[Delivery]) -> Iterator[tuple[Any, ...]]:
            return rows.values_list("created_at", *columns).iterator(BATCH)

        whole = ((each.after, each.before) for each in windows if not each.only_failed)
        for spans in batched(whole, MAX_WINDOWS_PER_QUERY):
            yield from read(self._originals.filter(self._within(spans)))
        # Failed rows are few, so one query takes them for all their windows and what lies between.
        if strict := sorted((each.after, each.before) for each in windows if each.only_failed):
            starts, ends = zip(*strict, strict=True)
            failed = self._endpoint.deliveries.filter(
                event_id=OuterRef("event_id"), status=Status.FAILED
            )
            rows = self._originals.undelivered().filter(Exists(failed))
            for event in read(rows.filter(self._within([(starts[0], ends[-1])]))):
                if event[0] < ends[bisect_left(starts, event[0]) - 1]:
                    yield event

    def _within(self, spans: Iterable[tuple[datetime, datetime]]) -> Q:
        # With the endpoint in each span, SQLite looks each one up instead of reading all of them.
        inside = (
            Q(endpoint=self._endpoint.pk, created_at__gt=after, created_at__lt=before)
            for after, before in spans
        )
        return reduce(or_, inside)

    def _is_undelivered(self) -> Exists:
        return Exists(self._endpoint.undelivered.filter(event_id=OuterRef("event_id")))


def _is_long(window: Window) -> bool:
    return not window.only_failed and window.before - window.after >= 2 * HOUR
