"""All the feeds that Waybill mirrors, and running a pass over one."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from django.conf import settings

from accounts import credentials
from auditlog.mirrors import ActionMirror, RequestMirror
from deliveries import retention, watch
from deliveries.mirror import DeliveryMirror
from deliveries.tokens import mirror_token
from gateway.client import Client, TokenSource
from gateway.mirror import Mirror
from gateway.models import Feed
from gateway.walker import Outcome, Walk, run_pass


def mirrors() -> dict[str, Mirror[Any]]:
    endpoints = map(DeliveryMirror, settings.GATEWAY_ENDPOINTS)
    every: list[Mirror[Any]] = [*endpoints, ActionMirror(), RequestMirror()]
    return {mirror.key: mirror for mirror in every}


def states(saved: Iterable[Feed] | None = None) -> list[Feed]:
    """One for each feed, whether or not it has been read yet."""
    by_key = {feed.key: feed for feed in (Feed.objects.all() if saved is None else saved)}
    return [by_key.get(key) or Feed(key=key) for key in mirrors()]


def due(now: datetime) -> list[str]:
    if not credentials.of_mirror().exists():
        return []
    return [feed.key for feed in states() if feed.is_due(now)]


def read(
    key: str,
    token_source: TokenSource = mirror_token,
    *,
    walk: Walk,
    on_page: Callable[[Feed], None] = lambda feed: None,
) -> Outcome | None:
    """None if another pass holds the feed."""
    mirror = mirrors()[key]
    outcome = run_pass(
        mirror, Client(token_source), walk=walk, sift=retention.sift, on_page=on_page
    )
    if outcome and isinstance(mirror, DeliveryMirror):
        watch.watch_endpoint(mirror.endpoint_id)
    return outcome
