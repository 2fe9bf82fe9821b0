"""The gateway's retry schedule, and what it lets us infer about attempts that we did not see."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum, auto

# The wait before each attempt, from the one before.
DELAYS = {
    1: timedelta(),
    2: timedelta(seconds=10),
    3: timedelta(minutes=1),
    4: timedelta(minutes=5),
    5: timedelta(minutes=30),
    6: timedelta(hours=2),
    7: timedelta(hours=6),
    8: timedelta(hours=12),
    9: timedelta(hours=24),
    10: timedelta(hours=24),
    11: timedelta(hours=24),
}
ATTEMPTS = len(DELAYS)
JITTER = 0.1
MAX_CYCLE = sum(DELAYS.values(), timedelta()) * (1 + JITTER)
# A replay of 10,000 events is released over 200 seconds.
MAX_QUEUE_TIME = timedelta(minutes=5)
RESEND_WINDOW = timedelta(days=30)
# An event's own time is up to this much before its first delivery's.
EVENT_LEAD = timedelta(minutes=1)
# The gateway cuts a replay off at 10,000 events without saying so. This many may mean that it did.
FULL_SLICE = 9000

# The gateway warns at these hours without a success. It disables an endpoint after a day without
# one, if this many deliveries are failing.
LADDER_HOURS = (6, 12, 24)
DISABLE_AFTER = timedelta(hours=24)
DISABLE_FAILING = 50


class Certainty(StrEnum):
    OBSERVED = auto()
    INFERRED = auto()  # it happened and failed, but we have neither its answer nor its exact time
    SCHEDULED = auto()
    PROJECTED = auto()
    NEVER = auto()


@dataclass(frozen=True)
class Step:
    number: int
    certainty: Certainty
    at: datetime | None = None
    spread: timedelta = timedelta()  # how far jitter may move it, either way


def wait_between(earlier: int, later: int) -> timedelta:
    """From one attempt to a later one, without jitter."""
    return sum((DELAYS[n] for n in range(earlier + 1, min(later, ATTEMPTS) + 1)), timedelta())


def next_due_at_latest(made: int, last_at: datetime) -> datetime:
    """`last_at` is the last attempt's time, or the delivery's own if none was made."""
    if not made:
        return last_at + MAX_QUEUE_TIME
    return last_at + DELAYS[min(made + 1, ATTEMPTS)] * (1 + JITTER)


def steps(
    *,
    created_at: datetime,
    made: int,
    observed: Mapping[int, datetime],
    is_retrying: bool,
    next_retry_at: datetime | None,
) -> list[Step]:
    """All 11 attempts of one delivery."""
    made = min(made, ATTEMPTS)
    anchors = {1: created_at, **observed}
    past = [
        Step(n, Certainty.OBSERVED, observed[n])
        if n in observed
        else Step(n, Certainty.INFERRED, _between(anchors, n))
        for n in range(1, made + 1)
    ]
    later = range(made + 1, ATTEMPTS + 1)
    if not is_retrying:
        return past + [Step(n, Certainty.NEVER) for n in later]
    known, known_at = (
        (made + 1, next_retry_at) if next_retry_at else (made or 1, _between(anchors, made or 1))
    )
    return past + [
        Step(
            n,
            Certainty.SCHEDULED if n == known else Certainty.PROJECTED,
            known_at + wait_between(known, n),
            wait_between(known, n) * JITTER,
        )
        for n in later
    ]


def _between(anchors: Mapping[int, datetime], number: int) -> datetime:
    """An attempt's likely time, with the schedule stretched to fit the known ones either side."""
    before = max(n for n in anchors if n <= number)
    after = min((n for n in anchors if number < n <= ATTEMPTS), default=None)
    if after is None:
        return anchors[before] + wait_between(before, number)
    share = wait_between(before, number) / wait_between(before, after)
    return anchors[before] + (anchors[after] - anchors[before]) * share
