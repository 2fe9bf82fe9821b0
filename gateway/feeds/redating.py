"""Repairing the times that a feed stored before the clock was set back.

A stored time in the future does not show which clock was wrong, the earlier or the present. So
before a pass, only changes that are safe either way are made: read more, and claim less. Historical
times are changed only once the gateway's clock confirms that they are in the future.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from gateway.clock import MAX_DRIFT, is_ahead
from gateway.feeds.mirror import Mirror
from gateway.models import Feed

EPOCH = datetime.fromtimestamp(0, UTC)


def reset_future_progress(feed: Feed, now: datetime) -> dict[str, Any]:
    """Returns the Feed fields to change so that no progress marker is in the future."""
    changes: dict[str, Any] = {}
    for name in ("error_at", "failing_since", "walked_at"):
        if is_ahead(getattr(feed, name), now):
            changes[name] = now
    if is_ahead(feed.watched_since, now) and not feed.stored_at:
        changes["watched_since"] = now
    if is_ahead(feed.walk_started_at, now):
        changes["walk_started_at"] = None
    if feed.round and is_ahead(feed.round.started_at, now):
        changes["catch_up"] = None

    head_read_at = feed.head_read_at
    if is_ahead(feed.head_read_at, now) or is_ahead(feed.overlap_read_at, now):
        head_read_at = _surely_read_up_to(feed, now)
        changes["head_read_at"] = changes["overlap_read_at"] = head_read_at or EPOCH
        changes["overlap_due_at"] = changes["catch_up"] = None
    if is_ahead(feed.fresh_at, now):
        stale_at = now - feed.stale_after - timedelta(seconds=1)
        changes["overlap_due_at"] = None
        changes["fresh_at"] = head_read_at and min(head_read_at, stale_at)
    return changes


def reset_future_history(feed: Feed, mirror: Mirror[Any], now: datetime) -> dict[str, Any]:
    """Resets historical times in the future to `now`. Returns the Feed fields to change."""
    if not is_ahead(feed.stored_at, now):
        return {"stored_at": max(feed.stored_at or now, now)}
    ahead = now + MAX_DRIFT
    mirror.redate(now)
    feed.bookmarks.filter(saved_at__gt=ahead).update(saved_at=now)
    feed.set_aside.filter(first_seen_at__gt=ahead).update(first_seen_at=now)
    feed.set_aside.filter(seen_at__gt=ahead).update(seen_at=now)
    names = ("stored_at", "watched_since", "complete_since", "set_aside_at", "cursor_refused_at")
    return {name: now for name in names if is_ahead(getattr(feed, name), now)}


def _surely_read_up_to(feed: Feed, now: datetime) -> datetime | None:
    """Returns the latest bookmark's time, or None if a catch-up was left unfinished."""
    if feed.catch_up:
        return None
    passed = feed.bookmarks.filter(created_at__lte=now).order_by("created_at")
    return passed.values_list("created_at", flat=True).last()
