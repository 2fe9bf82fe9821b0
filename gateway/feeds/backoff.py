"""The Feed fields to save when a pass ends: its error, if any, and when the next pass is due."""

from datetime import datetime, timedelta
from typing import Any

from gateway.clock import trusted
from gateway.errors import Failure, GatewayError
from gateway.models import Feed

MAX_BACKOFF = timedelta(minutes=1)
# A feed is stale after three pass times, so this cap makes a failing feed stale in five minutes.
MAX_INTERRUPTED_PASS_TIME = timedelta(seconds=100)


def after_success(next_pass_at: datetime | None, interval: timedelta) -> dict[str, Any]:
    return {
        "is_failing": False,
        "failing_since": None,
        "failures": 0,
        "next_pass_at": next_pass_at,
        "rest": interval,
    }


def after_failure(
    feed: Feed, error: Exception, now: datetime, interval: timedelta, *, backs_off: bool = True
) -> dict[str, Any]:
    """The wait doubles with each consecutive failure, unless the gateway names a wait."""
    failures = feed.failures + 1 if backs_off else 1
    rest = min(interval * 2 ** min(failures - 1, 10), MAX_BACKOFF)
    if isinstance(error, GatewayError) and error.retry_after:
        rest = max(interval, timedelta(seconds=error.retry_after))
    return {
        "is_failing": True,
        "failing_since": trusted(feed.failing_since, now) or now,
        "failures": failures,
        "error": Failure.of(error).as_json(),
        "error_at": now,
        "watched_since": feed.watched_since or now,
        "next_pass_at": now + rest,
        "rest": rest,
        "pass_time": min(feed.pass_time, MAX_INTERRUPTED_PASS_TIME),
    }
