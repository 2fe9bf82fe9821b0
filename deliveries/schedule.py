"""The gateway's retry schedule, and what it lets us infer about attempts that we did not see."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum, auto

# The delay between each attempt and the previous one.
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
# An event can happen up to this long before its first delivery is created.
EVENT_LEAD = timedelta(minutes=1)
# The gateway cuts a replay off at 10,000 events without saying so. This many may mean that it did.
FULL_SLICE = 9000

# The gateway warns at these hours without a success. It disables an endpoint after a day without
# one, if this many deliveries are failing.
LADDER_HOURS = (6, 12, 24)
DISABLE_AFTER = timedelta(hours=24)
DISABLE_FAILING = 50


class Certainty(StrEnum):
    """How much is known about an attempt and its time."""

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
    """Returns the time from one attempt to a later one, without jitter."""
    return sum((DELAYS[n] for n in range(earlier + 1, min(later, ATTEMPTS) + 1)), timedelta())


def next_due_at_latest(made: int, last_at: datetime) -> datetime:
    """Returns the latest time for the next attempt, given the time of the last one.

    If no attempt has been made, `last_at` is the delivery's creation time.
    """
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
    """Returns all 11 attempts of a delivery: those made, and those still to come."""
    made = min(made, ATTEMPTS)
    anchors = {1: created_at, **observed}
    past = [
        Step(n, Certainty.OBSERVED, observed[n])
        if n in observed
        else Step(n, Certainty.INFERRED, _estimate_time(anchors, n))
        for n in range(1, made + 1)
    ]
    later = range(made + 1, ATTEMPTS + 1)
    if not is_retrying:
        return past + [Step(n, Certainty.NEVER) for n in later]
    known, known_at = (
        (made + 1, next_retry_at)
        if next_retry_at
        else (made or 1, _estimate_time(anchors, made or 1))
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


def _estimate_time(anchors: Mapping[int, datetime], number: int) -> datetime:
    """Estimates an attempt's time by stretching the schedule between the known attempts."""
    before = max(n for n in anchors if n <= number)
    after = min((n for n in anchors if number < n <= ATTEMPTS), default=None)
    if after is None:
        return anchors[before] + wait_between(before, number)
    share = wait_between(before, number) / wait_between(before, after)
    return anchors[before] + (anchors[after] - anchors[before]) * share
