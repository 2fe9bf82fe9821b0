"""Events that earlier replays found. They have no original delivery, so their times are unknown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, Subquery
from django.utils import timezone

from db.bulk import BATCH
from deliveries.mirror import disables
from deliveries.models import Delivery, Endpoint, ReplayEvent, Status
from deliveries.periods import DisabledPeriod, Window

Span = tuple[datetime, datetime]


class Find(NamedTuple):
    event_id: str
    after: datetime  # the bounds of the slice that found it
    before: datetime
    at: datetime | None  # by another endpoint's delivery of it
    is_undelivered: bool
    has_failed: bool


class FoundEvent(NamedTuple):
    event_id: str
    at: datetime  # a guess, unless another endpoint had a delivery of it
    is_certain: bool  # that the windows hold it, whatever its true time
    is_undelivered: bool


def within(
    endpoint: Endpoint, windows: Sequence[Window], event_types: Sequence[str]
) -> list[FoundEvent]:
    """Returns the found events inside the windows, spreading undated ones over their period."""
    if not windows:
        return []
    groups: list[tuple[list[Span], list[Find]]] = []
    by_slice: dict[Span, list[Find]] = defaultdict(list)
    for find in _read(endpoint, windows, event_types):
        if find.at:
            groups.append(([(find.at, find.at)], [find]))
        else:
            by_slice[find.after, find.before].append(find)
    disabled = disables.periods(endpoint, timezone.now()) if by_slice else []
    groups += [(_disabled_parts(span, disabled), finds) for span, finds in by_slice.items()]

    found = []
    for spans, finds in groups:
        near = [each for each in windows if each.after < spans[-1][1] and spans[0][0] < each.before]
        for find, at in zip(finds, _spread(len(finds), spans), strict=True):
            taking = [each for each in near if find.has_failed or not each.only_failed]
            if any(each.after < at < each.before for each in taking):
                is_certain = all(
                    any(each.after <= start and end <= each.before for each in taking)
                    for start, end in spans
                )
                found.append(FoundEvent(find.event_id, at, is_certain, find.is_undelivered))
    return found


def _read(
    endpoint: Endpoint, windows: Sequence[Window], event_types: Sequence[str]
) -> Iterable[Find]:
    """Returns one row for each found event, however many replays found it."""
    same_event = Q(event_id=OuterRef("event_id"))
    originals = Delivery.objects.originals().filter(same_event)
    ours = endpoint.deliveries.filter(same_event)
    events = ReplayEvent.objects.filter(
        ~Exists(ours.originals()),
        found_by__replay__endpoint=endpoint,
        found_by__after__lt=max(window.before for window in windows),
        found_by__before__gt=min(window.after for window in windows),
    )
    if event_types:
        events = events.filter(Exists(ours.filter(event_type__in=event_types)))
    rows = events.order_by("pk").values_list(
        "event_id",
        "found_by__after",
        "found_by__before",
        Subquery(originals.order_by("created_at").values("created_at")[:1]),
        Exists(endpoint.undelivered.filter(same_event)),
        Exists(ours.filter(status=Status.FAILED)),
    )
    return {row[0]: Find(*row) for row in rows.iterator(BATCH)}.values()


def _disabled_parts(span: Span, disabled: Sequence[DisabledPeriod]) -> list[Span]:
    """Returns the disabled parts of a slice, or all of it if no disabled period is known."""
    after, before = span
    inside = [period for period in disabled if period.within(after, before)]
    return [(max(period.start, after), min(period.end or before, before)) for period in inside] or [
        span
    ]


def _spread(count: int, spans: Sequence[Span]) -> Iterator[datetime]:
    """Yields `count` times, evenly spaced over the spans."""
    total = sum((end - start for start, end in spans), timedelta())
    for place in range(count):
        offset = total * ((place + 0.5) / count)
        for start, end in spans:
            if offset <= end - start:
                yield start + offset
                break
            offset -= end - start
