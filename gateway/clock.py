"""Handling stored times that lie in the future, because a clock was or is wrong."""

from datetime import datetime, timedelta

# Clocks that differ by less than this are taken to agree.
MAX_DRIFT = timedelta(seconds=30)


def is_ahead(time: datetime | None, now: datetime) -> bool:
    """Whether a time that should be in the past is in the future, and so can't be trusted."""
    return time is not None and time > now + MAX_DRIFT


def trusted(time: datetime | None, now: datetime) -> datetime | None:
    """Returns a time that should be in the past, or None if it is in the future."""
    return None if is_ahead(time, now) else time


def is_in_force(until: datetime | None, now: datetime, *, longest: timedelta) -> bool:
    """Whether a wait is still running. A wait that ends more than `longest` from now is void."""
    return until is not None and now < until and not is_ahead(until - longest, now)


def skew(theirs: datetime | None, now: datetime) -> timedelta:
    """Returns how far another clock is ahead of ours: zero if they agree or its time is unknown."""
    if theirs is None or theirs.tzinfo is None or abs(theirs - now) <= MAX_DRIFT:
        return timedelta()
    return theirs - now
