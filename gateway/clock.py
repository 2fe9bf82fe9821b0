"""Stored times that lie in the future, because a clock was wrong then or is wrong now."""

from datetime import datetime, timedelta

# Clocks that differ by less than this are taken to agree.
MAX_DRIFT = timedelta(seconds=30)


def is_ahead(time: datetime | None, now: datetime) -> bool:
    """Whether a time that should have passed is still to come, and so can't be trusted."""
    return time is not None and time > now + MAX_DRIFT


def trusted(time: datetime | None, now: datetime) -> datetime | None:
    """A time that should have passed, or None if it has not."""
    return None if is_ahead(time, now) else time


def is_waiting(until: datetime | None, now: datetime, *, longest: timedelta) -> bool:
    """Whether a wait is still running. One with more left than it began with is void."""
    return until is not None and now < until and not is_ahead(until - longest, now)


def skew(theirs: datetime | None, now: datetime) -> timedelta:
    """How far another clock is ahead of ours. Zero if they agree, or if its time is unknown."""
    if theirs is None or theirs.tzinfo is None or abs(theirs - now) <= MAX_DRIFT:
        return timedelta()
    return theirs - now
