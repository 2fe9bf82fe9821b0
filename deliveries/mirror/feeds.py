"""The feeds that Waybill mirrors: each endpoint's deliveries, and the gateway's two logs."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings

from auditlog.gateway_log.mirrors import ActionMirror, RequestMirror
from deliveries.mirror.store import DeliveryMirror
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
