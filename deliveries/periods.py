"""Spans of an endpoint's time: a replay's window, and a disabled period."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from deliveries.schedule import RESEND_WINDOW

# Neither bound is inclusive. A duplicate is absorbed and a gap is not, so slices overlap.
TICK = timedelta(milliseconds=1)
# A window that starts at the 30-day edge would be past it by the time it is sent.
EDGE_MARGIN = timedelta(minutes=1)


@dataclass(frozen=True)
class Window:
    after: datetime
    before: datetime
    only_failed: bool
    is_blind: bool = False

    @property
    def start(self) -> datetime:
        """The first instant that is in the window."""
        return self.after + TICK

    def among(self, times: Sequence[datetime]) -> Sequence[datetime]:
        """Those of the sorted times that are in the window."""
        return times[bisect_right(times, self.after) : bisect_left(times, self.before)]


@dataclass(frozen=True)
class DisabledPeriod:
    """A time when the endpoint was disabled, so that events got no delivery."""

    start: datetime
    end: datetime | None  # None until an original delivery shows that it is over

    def within(self, after: datetime, before: datetime) -> timedelta:
        return max(timedelta(), min(self.end or before, before) - max(self.start, after))


def edge(now: datetime) -> datetime:
    """The earliest that a replay sent now may start."""
    return now - RESEND_WINDOW + EDGE_MARGIN


def merge(gaps: Iterable[DisabledPeriod]) -> list[DisabledPeriod]:
    """Oldest first, with those that overlap made one."""
    merged: list[DisabledPeriod] = []
    for gap in sorted(gaps, key=lambda gap: gap.start):
        last = merged[-1] if merged else None
        if last and (last.end is None or gap.start < last.end):
            merged[-1] = DisabledPeriod(last.start, last.end and gap.end and max(last.end, gap.end))
        else:
            merged.append(gap)
    return merged


def subtract(gap: DisabledPeriod, covered: Iterable[Window], now: datetime) -> list[DisabledPeriod]:
    """The parts of a gap that no window covers and that are not too old to replay."""
    parts, start, end = [], max(gap.start, edge(now)), gap.end or now
    for window in sorted(covered, key=lambda window: window.after):
        if window.after >= end:
            break
        if window.after > start:
            parts.append(DisabledPeriod(start, window.after))
        start = max(start, window.before)
    if gap.end is None or start < end:
        parts.append(DisabledPeriod(start, gap.end))
    return parts
