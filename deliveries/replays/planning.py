"""Turning lost events and disabled periods into windows and slices, as pure functions."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise, repeat
from typing import Any

from deliveries.periods import TICK, DisabledPeriod, Window, edge
from deliveries.schedule import EVENT_LEAD
from gateway.schemas import stamp

# A duplicate is skipped by the handler, but a missed event is lost, so slices overlap.
SLICE_OVERLAP = timedelta(seconds=1)
# The gateway cuts a replay off at 10,000 events, and does not say so.
MAX_SLICE_EVENTS = 2500


@dataclass(frozen=True, slots=True)
class Loss:
    """An undelivered event, or a disabled period."""

    start: datetime
    end: datetime
    previous_at: datetime | None  # when the original delivery before it was made
    is_failed: bool = False
    is_disabled_period: bool = False


@dataclass(frozen=True)
class PlannedSlice:
    window: Window
    known_events: int


def windows(losses: Iterable[Loss], now: datetime) -> list[Window]:
    """Returns a window for each run of losses. The losses must come oldest first.

    Losses share a window if nothing was delivered between them, or if their windows would overlap.
    """
    found: list[Window] = []
    run_end: datetime | None = None
    for loss in losses:
        # `before` is not inclusive, so it must lie past an event's own time.
        must_reach = loss.end if loss.is_disabled_period else loss.end + TICK
        window = Window(
            after=max(loss.start - EVENT_LEAD - TICK, edge(now)),
            before=max(min(loss.end + EVENT_LEAD, now), must_reach),
            only_failed=loss.is_failed,
            is_blind=loss.is_disabled_period,
        )
        if window.after >= window.before:
            continue
        follows_run = run_end and (loss.previous_at is None or loss.previous_at <= run_end)
        if found and (follows_run or window.after < found[-1].before):
            found[-1] = _join(found[-1], window)
        else:
            found.append(window)
        run_end = max(run_end or loss.end, loss.end)
    return found


def slices(
    window: Window,
    known: Sequence[datetime],
    disabled: Sequence[DisabledPeriod],
    peak_per_hour: float,
) -> list[PlannedSlice]:
    """Cuts a window into slices, given the sorted times of its known events.

    A disabled period is assumed to have had events at the peak rate.
    """
    cuts = sorted({window.after, *_cuts(window, known, disabled, peak_per_hour), window.before})
    planned = []
    for start, end in pairwise(cuts):
        after = max(start - SLICE_OVERLAP, window.after)
        is_blind = not window.only_failed and any(period.within(after, end) for period in disabled)
        part = Window(after, end, window.only_failed, is_blind)
        planned.append(PlannedSlice(part, len(part.among(known))))
    return planned


def halves(window: Window) -> tuple[Window, Window] | None:
    """Splits a window in two, or returns None if it is too short."""
    span = window.before - window.after
    if span <= 4 * SLICE_OVERLAP:
        return None
    middle = window.after + span / 2
    return replace(window, before=middle), replace(window, after=middle - SLICE_OVERLAP)


def body(window: Window, event_types: Sequence[str]) -> dict[str, Any]:
    """Returns a replay request's body. It always has `only_failed`, and never an empty list."""
    types = {"event_types": list(event_types)} if event_types else {}
    return types | {
        "created_after": stamp(window.after),
        "created_before": stamp(window.before + TICK - timedelta.resolution),
        "only_failed": window.only_failed,
    }


def _join(one: Window, other: Window) -> Window:
    return Window(
        after=one.after,
        before=max(one.before, other.before),
        only_failed=one.only_failed and other.only_failed,
        is_blind=one.is_blind or other.is_blind,
    )


def _cuts(
    window: Window,
    known: Sequence[datetime],
    disabled: Sequence[DisabledPeriod],
    peak_per_hour: float,
) -> list[datetime]:
    """Returns the times at which to cut, so that each slice should hold MAX_SLICE_EVENTS."""
    unseen = []
    # A disabled period's events are unknown, so imagine small batches of them at the peak rate.
    step = timedelta(hours=MAX_SLICE_EVENTS / 100 / peak_per_hour)
    for period in [] if window.only_failed else disabled:
        start = max(period.start, window.after)
        points = int(period.within(window.after, window.before) / step)
        unseen += [(start + step * n, MAX_SLICE_EVENTS / 100) for n in range(points)]
    cuts, load = [], 0.0
    for time, events in heapq.merge(zip(known, repeat(1.0)), sorted(unseen)):
        if load + events > MAX_SLICE_EVENTS and window.after < time < window.before:
            cuts.append(time)
            load = 0
        load += events
    return cuts
