"""The numbers behind the charts. Templates draw them, in percentages so that text never scales."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Max, Min
from django.utils import timezone

from deliveries import schedule
from deliveries.models import Delivery, Endpoint, FailedAttempt, Hour, Status
from deliveries.models.mirror import attempts_made
from deliveries.rollups import hour_of
from deliveries.schedule import Step

HOURS_SHOWN = 48
HOURS_PER_LABEL = 12
AIM_MS, LIMIT_MS, CEILING_MS = 3000, 15_000, 18_000


@dataclass(frozen=True)
class RetryStep:
    step: Step
    attempt: Delivery | FailedAttempt | None
    mark: str


@dataclass(frozen=True)
class Column:
    """Heights are shares of the plot, from 0 to 100, and `x` is the left edge's."""

    x: float
    width: float
    lower: float
    upper: float

    @property
    def middle(self) -> float:
        return round(self.x + self.width / 2, 2)

    @property
    def lower_y(self) -> float:
        return round(100 - self.lower, 2)

    @property
    def upper_y(self) -> float:
        return round(100 - self.lower - self.upper, 2)


@dataclass(frozen=True)
class HourColumn:
    hour: Hour
    outcomes: Column
    durations: Column
    mean_ms: int
    label: str


@dataclass(frozen=True)
class BacklogChart:
    columns: list[tuple[int, int, Column]]  # attempts made, deliveries, and how to draw them
    total: int
    next_retry_at: datetime | None
    last_retry_at: datetime | None
    first_runs_out_at: datetime | None


def retry_steps(row: Delivery) -> list[RetryStep]:
    seen: dict[int, Delivery | FailedAttempt] = {each.number: each for each in row.failures.all()}
    observed = {number: each.at for number, each in seen.items() if isinstance(each, FailedAttempt)}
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


def hours(endpoint: Endpoint, now: datetime) -> list[HourColumn]:
    starts = [hour_of(now) - timedelta(hours=n) for n in reversed(range(HOURS_SHOWN))]
    saved = {hour.start: hour for hour in endpoint.hours.filter(start__gte=starts[0])}
    every = [saved.get(start) or Hour(start=start) for start in starts]
    tallest = max(hour.succeeded + hour.failed for hour in every) or 1
    columns = []
    for n, hour in enumerate(every):
        mean_ms = hour.total_ms // hour.timed if hour.timed else 0
        mean = duration_height(mean_ms)
        local = timezone.localtime(hour.start)
        is_labelled = local.hour % HOURS_PER_LABEL == 0 and 1 < n < HOURS_SHOWN - 2
        columns.append(
            HourColumn(
                hour,
                _column(
                    n, HOURS_SHOWN, _share(hour.succeeded, tallest), _share(hour.failed, tallest)
                ),
                _column(n, HOURS_SHOWN, mean, max(0, duration_height(hour.slowest_ms) - mean)),
                mean_ms,
                local.strftime("%H:%M") if is_labelled else "",
            )
        )
    return columns


def duration_height(milliseconds: int) -> float:
    """On a square-root scale, so that 200 ms shows beside 15 s."""
    return round(100 * math.sqrt(min(milliseconds, CEILING_MS) / CEILING_MS), 2)


def backlog(endpoint: Endpoint) -> BacklogChart:
    pending = endpoint.deliveries.filter(status=Status.PENDING, is_unlisted=False)
    groups = pending.values_list("attempt").annotate(
        Count("pk"),
        Count("last_attempt_at"),
        Min("last_attempt_at"),
        Min("next_retry_at"),
        Max("next_retry_at"),
    )
    counts: Counter[int] = Counter()
    retries, ends = [], []
    for attempt, rows, tried, last_at, next_at, latest_at in groups:
        made = min(attempts_made(attempt, last_at), schedule.ATTEMPTS - 1)
        counts[made] += tried
        counts[0] += rows - tried
        if next_at:
            retries += [next_at, latest_at]
            ends.append(next_at + schedule.wait_between(made + 1, schedule.ATTEMPTS))
    tallest = max(counts.values(), default=0) or 1
    return BacklogChart(
        columns=[
            (n + 1, counts[n], _column(n, schedule.ATTEMPTS, 0.85 * _share(counts[n], tallest), 0))
            for n in range(schedule.ATTEMPTS)
        ],
        total=counts.total(),
        next_retry_at=min(retries, default=None),
        last_retry_at=max(retries, default=None),
        first_runs_out_at=min(ends, default=None),
    )


def _share(part: int, whole: int) -> float:
    """Never so thin that one failure among thousands can't be seen."""
    return max(97 * part / whole, 1.5) if part else 0


def _column(index: int, count: int, lower: float, upper: float) -> Column:
    pitch = 100 / count
    return Column(*(round(n, 2) for n in (pitch * (index + 0.12), pitch * 0.76, lower, upper)))
