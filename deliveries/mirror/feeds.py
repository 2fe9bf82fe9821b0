"""The feeds that Waybill mirrors: each endpoint's deliveries, and the gateway's two logs."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.conf import settings

from auditlog.gateway_log.mirrors import ActionMirror, RequestMirror
from deliveries.mirror.store import DeliveryMirror
from deliveries.schedule import RESEND_WINDOW
from gateway.feeds.mirror import Mirror
from gateway.models import Feed


def mirrors() -> dict[str, Mirror[Any]]:
    endpoints = map(DeliveryMirror, settings.GATEWAY_ENDPOINTS)
    every: list[Mirror[Any]] = [*endpoints, ActionMirror(), RequestMirror()]
    return {mirror.key: mirror for mirror in every}


def states(saved: Iterable[Feed] | None = None) -> list[Feed]:
    """Returns a Feed for each mirror. One that has never been read is unsaved."""
    by_key = {feed.key: feed for feed in (Feed.objects.all() if saved is None else saved)}
    return [by_key.get(key) or Feed(key=key) for key in mirrors()]


class Freshness:
    """How recent and complete the mirror's copy of some feeds is."""

    def __init__(self, feeds: list[Feed], now: datetime) -> None:
        times = [feed.fresh_at for feed in feeds]
        self.at = min(filter(None, times)) if times and all(times) else None
        self.is_stale = any(feed.is_stale(now) for feed in feeds)
        self.is_complete = all(feed.complete_since for feed in feeds)
        # An unreadable record may be a lost event, for as long as one could still be resent.
        self.has_unread = any(
            feed.set_aside_at and now - feed.set_aside_at < RESEND_WINDOW for feed in feeds
        )
        self.is_reliable = self.is_complete and not self.is_stale and not self.has_unread
        self.failure = next((feed.failure for feed in feeds if feed.is_failing), None)
