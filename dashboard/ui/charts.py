"""The charts' geometry. Bars are paths in a box that stretches, and text is placed by percent."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from deliveries import schedule
from deliveries.mirror.rollups import hour_of
from deliveries.models import Delivery, FailedAttempt, Hour, Status
from deliveries.schedule import Step

HOUR = timedelta(hours=1)
HOURS_SHOWN = 48
HOURS_PER_LABEL = 12
AIM_MS, LIMIT_MS, CEILING_MS = 3000, 15_000, 18_000


@dataclass(frozen=True)
class RetryStep:
    step: Step
    attempt: Delivery | FailedAttempt | None
    mark: str


class HourTotals(NamedTuple):
    succeeded: int = 0
    failed: int = 0
    timed: int = 0
    total_ms: int = 0
    slowest_ms: int = 0


class Label(NamedTuple):
    x: str
    text: str
    y: str = "100"


@dataclass(frozen=True)
class Bars:
    """Two stacked series, in a box as wide as their count and 100 high."""

    count: int
    lower: str
    upper: str


def retry_steps(row: Delivery) -> list[RetryStep]:
    failures = list(row.failures.order_by("at"))
    seen: dict[int, Delivery | FailedAttempt] = {each.number: each for each in failures}
    observed = {each.number: each.at for each in failures}
    if row.last_attempt_at:
        seen[row.attempts_made], observed[row.attempts_made] = row, row.last_attempt_at
    steps = schedule.steps(
        created_at=row.created_at,
        made=row.attempts_made,
        observed=observed,
        is_retrying=row.status == Status.PENDING,
        next_retry_at=row.next_retry_at,
    )
    winner = row.attempts_made if row.status == Status.DELIVERED else None
    return [
        RetryStep(
            step, seen.get(step.number), "success" if step.number == winner else step.certainty
        )
        for step in steps
    ]


def recent_hours(endpoint_ids: Sequence[str], now: datetime) -> dict[str, list[HourTotals]]:
    """Returns each endpoint's hourly totals, oldest first, with the empty hours filled in."""
    first = _first_hour(now)
    found = {pk: [HourTotals()] * HOURS_SHOWN for pk in endpoint_ids}
    saved = Hour.objects.filter(endpoint__in=endpoint_ids, start__range=(first, now))
    for endpoint_id, start, *totals in saved.values_list("endpoint", "start", *HourTotals._fields):
        found[endpoint_id][(start - first) // HOUR] = HourTotals._make(totals)
    return found


def hour_labels(now: datetime) -> list[Label]:
    # Hours are added in UTC, since a local day can have 23 or 25 of them.
    first = _first_hour(now)
    starts = {n: timezone.localtime(first + n * HOUR) for n in range(2, HOURS_SHOWN - 2)}
    return [
        Label(_middle(n, HOURS_SHOWN), f"{start:%H:%M}")
        for n, start in starts.items()
        if start.hour % HOURS_PER_LABEL == 0 and not start.fold
    ]


def busiest(hours: Sequence[HourTotals]) -> int:
    return max(hour.succeeded + hour.failed for hour in hours)


def outcomes(hours: Sequence[HourTotals]) -> Bars:
    most = busiest(hours)
    return _bars([(_share(hour.succeeded, most), _share(hour.failed, most)) for hour in hours])


def durations(hours: Sequence[HourTotals]) -> Bars:
    means = [_duration_height(hour.total_ms / (hour.timed or 1)) for hour in hours]
    peaks = [_duration_height(hour.slowest_ms) for hour in hours]
    return _bars([(mean, max(peak - mean, 0)) for mean, peak in zip(means, peaks, strict=True)])


def duration_marks() -> list[str]:
    """Returns the y positions of the lines at AIM_MS and LIMIT_MS, in percent."""
    return [f"{100 - _duration_height(mark):.1f}" for mark in (AIM_MS, LIMIT_MS)]


def backlog(pending: Sequence[int]) -> tuple[Bars, list[Label]]:
    """Returns a bar for each attempt number, and the count to print over each bar."""
    heights = [0.85 * _share(count, max(pending)) for count in pending]
    counts = [
        Label(_middle(n, len(heights)), f"{count:,}" if count else "", f"{100 - height:.1f}")
        for n, (count, height) in enumerate(zip(pending, heights, strict=True))
    ]
    return _bars([(height, 0) for height in heights]), counts


def _first_hour(now: datetime) -> datetime:
    return hour_of(now) - (HOURS_SHOWN - 1) * HOUR


def _duration_height(milliseconds: float) -> float:
    """Returns a bar's height on a square-root scale, so that 200 ms shows beside 15 s."""
    return 100 * math.sqrt(min(milliseconds, CEILING_MS) / CEILING_MS)


def _share(part: int, whole: int) -> float:
    """Returns a bar's height, at least 2 so that one failure among thousands shows."""
    return max(97 * part / whole, 2) if part else 0


def _middle(index: int, count: int) -> str:
    return f"{100 * (index + 0.5) / count:.2f}"


def _bars(heights: Sequence[tuple[float, float]]) -> Bars:
    def path(spans: Iterable[tuple[float, float]]) -> str:
        return "".join(
            f"M{n}.12 {100 - base:.0f}v-{height:.0f}h.76v{height:.0f}z"
            for n, (base, height) in enumerate(spans)
            if height
        )

    return Bars(len(heights), path((0, lower) for lower, _ in heights), path(heights))
