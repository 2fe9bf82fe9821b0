"""Running a mirror pass over a feed, with the checks that come before and after it."""

import logging
from collections.abc import Callable
from datetime import datetime

from accounts import credentials
from deliveries.health import monitor
from deliveries.mirror import account, feeds, retention
from deliveries.mirror.store import DeliveryMirror
from deliveries.tokens import mirror_token
from gateway.client import Client, TokenSource
from gateway.errors import Failure
from gateway.feeds.passes import Outcome, run_pass
from gateway.feeds.redating import EPOCH
from gateway.feeds.walker import Walk
from gateway.models import Feed

logger = logging.getLogger(__name__)


def due(now: datetime) -> list[str]:
    """Returns the keys of the feeds to read now, starting with the one read longest ago."""
    if not credentials.of_mirror().exists():
        return []
    due_feeds = [feed for feed in feeds.states(Feed.objects.defer("catch_up")) if feed.is_due(now)]
    return [feed.key for feed in sorted(due_feeds, key=lambda feed: feed.stored_at or EPOCH)]


def read(
    key: str,
    token_source: TokenSource = mirror_token,
    *,
    walk: Walk,
    on_page: Callable[[Feed], None] = lambda feed: None,
) -> Outcome | None:
    """Runs one pass over a feed. Returns None if another pass holds the feed's lease."""
    mirror = feeds.mirrors()[key]

    def watch_endpoint() -> None:
        if isinstance(mirror, DeliveryMirror):
            monitor.watch_endpoint(mirror.endpoint_id)

    return run_pass(
        mirror,
        Client(token_source),
        walk=walk,
        filter_rows=retention.drop_pruned,
        on_page=on_page,
        before=account.require_same,
        after=watch_endpoint,
    )


def report_crash(key: str, error: Exception) -> Failure:
    """Logs an error that `read` raised, so that its caller can go on to the other feeds."""
    logger.error("A pass over %s failed.", key, exc_info=error)
    return Failure.of(error)
