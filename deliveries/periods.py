"""Spans of an endpoint's time: a replay's window, and a disabled period."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from deliveries.schedule import RESEND_WINDOW

# The precision of the gateway's times.
TICK = timedelta(milliseconds=1)
# A window that starts at the 30-day edge would be past it by the time it is sent.
EDGE_MARGIN = timedelta(minutes=1)


@dataclass(frozen=True)
class Window:
    """The events that a replay asks for: those between two times, neither included.

    `is_blind` means that it overlaps a disabled period. The name is sealed into stored replays.
    """

    after: datetime
    before: datetime
    only_failed: bool
    is_blind: bool = False

    @property
    def start(self) -> datetime:
        """The first instant inside the window."""
        return self.after + TICK

    def among(self, times: Sequence[datetime]) -> Sequence[datetime]:
        """Returns those of the sorted times that fall inside the window."""
        return times[bisect_right(times, self.after) : bisect_left(times, self.before)]


@dataclass(frozen=True)
class DisabledPeriod:
    """A time when the endpoint was disabled, so that events got no delivery."""

    start: datetime
    end: datetime | None  # None until an original delivery shows that it is over

    def within(self, after: datetime, before: datetime) -> timedelta:
        """Returns how much of the period lies between the two times."""
        return max(timedelta(), min(self.end or before, before) - max(self.start, after))


def edge(now: datetime) -> datetime:
    """Returns the earliest time from which a replay sent now may start."""
    return now - RESEND_WINDOW + EDGE_MARGIN


def window_between(start: datetime, end: datetime, now: datetime, *, only_failed: bool) -> Window:
    """Returns the window from `start` until just before `end`, cut to what can be replayed."""
    return Window(max(start - TICK, edge(now)), min(end, now), only_failed)


def merge(periods: Iterable[DisabledPeriod]) -> list[DisabledPeriod]:
    """Joins the periods that overlap, and returns them oldest first."""
    merged: list[DisabledPeriod] = []
    for period in sorted(periods, key=lambda period: period.start):
        last = merged[-1] if merged else None
        if last and (last.end is None or period.start < last.end):
            merged[-1] = DisabledPeriod(
                last.start, max(last.end, period.end) if last.end and period.end else None
            )
        else:
            merged.append(period)
    return merged


def subtract(
    period: DisabledPeriod, covered: Iterable[Window], now: datetime
) -> list[DisabledPeriod]:
    """Returns the parts of a period that no window covers and that can still be replayed."""
    parts, start, end = [], max(period.start, edge(now)), period.end or now
    for window in sorted(covered, key=lambda window: window.after):
        if window.after >= end:
            break
        if window.after > start:
            parts.append(DisabledPeriod(start, window.after))
        start = max(start, window.before)
    if period.end is None or start < end:
        parts.append(DisabledPeriod(start, period.end))
    return parts
