"""Resending one delivery, within the endpoint's quota."""

from math import ceil
from typing import Any

from sandbox.clock import MINUTE, SECOND, Instant, iso
from sandbox.gateway import commands
from sandbox.gateway.deliveries import Delivery, Status
from sandbox.gateway.endpoints import Endpoint
from sandbox.gateway.errors import ApiError
from sandbox.gateway.logs import Caller, log_action
from sandbox.gateway.state import Gateway

RESENDS_PER_MINUTE = 10


def resend(
    gateway: Gateway, caller: Caller, endpoint: Endpoint, delivery_id: str
) -> dict[str, Any]:
    original = endpoint.feed.get(delivery_id)
    if not isinstance(original, Delivery):
        raise ApiError("not_found")
    commands.require_enabled(endpoint)
    if not original.event.is_kept(gateway.now):
        raise ApiError("event_expired")
    if gateway.switches.resendable == "failed" and original.status is not Status.FAILED:
        raise ApiError("delivery_not_failed")
    _spend_quota(endpoint, gateway.now)
    delivery = gateway.enqueue(endpoint, original.event, is_resend=True)
    details = {"endpoint_id": endpoint.id, "new_delivery_id": delivery.id}
    log_action(gateway, caller, "webhook.delivery.resend", original.id, details=details)
    commands.note(gateway, caller, "resend", endpoint, [original.event], delivery_id=original.id)
    return {
        "delivery_id": delivery.id,
        "event_id": delivery.event.id,
        "status": delivery.status,
        "attempt": 1,
        "resend": True,
        "created_at": iso(delivery.created_at),
    }


def _spend_quota(endpoint: Endpoint, now: Instant) -> None:
    recent = endpoint.recent_resends
    while recent and recent[0] <= now - MINUTE:
        recent.popleft()
    if len(recent) >= RESENDS_PER_MINUTE:
        wait = ceil((recent[0] + MINUTE - now) / SECOND)
        raise ApiError("rate_limited", retry_after=wait, quota="webhook_resend")
    recent.append(now)
