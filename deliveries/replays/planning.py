"""Turning lost events and blind periods into replay commands. Nothing here reads the database."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise, repeat
from typing import Any

from deliveries.periods import TICK, DisabledPeriod, Window, edge
from deliveries.schedule import EVENT_LEAD
from gateway.schemas import stamp

SLICE_OVERLAP = timedelta(seconds=1)
# The gateway cuts a replay off at 10,000 events, and does not say so.
SLICE_EVENTS = 2500


@dataclass(frozen=True, slots=True)
class Loss:
    """An undelivered event, or a gap."""

    start: datetime
    end: datetime
    previous_at: datetime | None  # when the original delivery before it was made
    is_failed: bool = False
    is_blind: bool = False


@dataclass(frozen=True)
class PlannedSlice:
    window: Window
    known_events: int


def windows(losses: Iterable[Loss], now: datetime) -> list[Window]:
    """One for each run of losses with nothing delivered in between, or too close to tell apart.

    The losses come oldest first.
    """
    found: list[Window] = []
    run_end: datetime | None = None
    for loss in losses:
        window = Window(
            after=max(loss.start - EVENT_LEAD - TICK, edge(now)),
            before=max(min(loss.end + EVENT_LEAD, now), loss.end + (TICK * (not loss.is_blind))),
            only_failed=loss.is_failed,
            is_blind=loss.is_blind,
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
    window: Window, known: Sequence[datetime], gaps: Sequence[DisabledPeriod], peak_per_hour: float
) -> list[PlannedSlice]:
    """`known` has the sorted times of the window's events. A gap is taken to run at the peak."""
    cuts = sorted({window.after, *_cuts(window, known, gaps, peak_per_hour), window.before})
    planned = []
    for start, end in pairwise(cuts):
        after = max(start - SLICE_OVERLAP, window.after)
        is_blind = not window.only_failed and any(gap.within(after, end) for gap in gaps)
        part = Window(after, end, window.only_failed, is_blind)
        planned.append(PlannedSlice(part, len(part.among(known))))
    return planned


def halves(window: Window) -> tuple[Window, Window] | None:
    span = window.before - window.after
    if span <= 4 * SLICE_OVERLAP:
        return None
    middle = window.after + span / 2
    return replace(window, before=middle), replace(window, after=middle - SLICE_OVERLAP)


def body(window: Window, event_types: Sequence[str]) -> dict[str, Any]:
    """The flag is always sent, and an empty list of types never is."""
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
    window: Window, known: Sequence[datetime], gaps: Sequence[DisabledPeriod], peak_per_hour: float
) -> list[datetime]:
    """The times by which each further SLICE_EVENTS events are expected."""
    unseen = []
    # A gap is spread over points of a hundredth of a slice each, however long or busy it is.
    step = timedelta(hours=SLICE_EVENTS / 100 / peak_per_hour)
    for gap in [] if window.only_failed else gaps:
        start = max(gap.start, window.after)
        points = int(gap.within(window.after, window.before) / step)
        unseen += [(start + step * n, SLICE_EVENTS / 100) for n in range(points)]
    cuts, load = [], 0.0
    for time, events in heapq.merge(zip(known, repeat(1.0)), sorted(unseen)):
        if load + events > SLICE_EVENTS and window.after < time < window.before:
            cuts.append(time)
            load = 0
        load += events
    return cuts
