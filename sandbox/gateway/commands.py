"""Resending one delivery, and the checks that a resend shares with a replay."""

import re
from math import ceil
from typing import Any

from sandbox.clock import DAY, MINUTE, SECOND, Instant, iso
from sandbox.gateway.deliveries import Delivery, Status
from sandbox.gateway.endpoints import Endpoint
from sandbox.gateway.errors import ApiError
from sandbox.gateway.events import Event
from sandbox.gateway.logs import Caller, log_action
from sandbox.gateway.state import Gateway, StoredReply

KEY = re.compile(r"[A-Za-z0-9-]{1,39}")
KEY_LIFE = 7 * DAY
MAX_RESENDS_PER_MINUTE = 10


def earlier_reply(gateway: Gateway, key: str, fingerprint: str) -> StoredReply | None:
    """Returns the reply stored under an idempotency key. Refusals are never stored."""
    if not KEY.fullmatch(key):
        raise ApiError("idempotency_key_invalid")
    reply = gateway.replies.get(key)
    if reply is None or gateway.now >= reply.at + KEY_LIFE:
        return None
    if reply.fingerprint != fingerprint:
        raise ApiError("idempotency_key_reused")
    return reply


def require_enabled(endpoint: Endpoint) -> None:
    if not endpoint.is_enabled:
        raise ApiError("not_found" if endpoint.is_deleted else "endpoint_disabled")


def note(
    gateway: Gateway,
    caller: Caller,
    kind: str,
    endpoint: Endpoint,
    events: list[Event],
    *,
    body: Any = None,
    delivery_id: str | None = None,
) -> None:
    """Records a command for the `commands` verb. The API does not expose the record."""
    gateway.commands.append(
        {
            "kind": kind,
            "endpoint": endpoint.id,
            "key": caller.idempotency_key,
            "body": body,
            "subject": caller.subject,
            "request_id": caller.request_id,
            "at": iso(gateway.now),
            "delivery_id": delivery_id,
            "events": [event.id for event in events],
        }
    )


def resend(
    gateway: Gateway, caller: Caller, endpoint: Endpoint, delivery_id: str
) -> dict[str, Any]:
    original = endpoint.feed.get(delivery_id)
    if not isinstance(original, Delivery):
        raise ApiError("not_found")
    require_enabled(endpoint)
    if not original.event.is_kept(gateway.now):
        raise ApiError("event_expired")
    if gateway.switches.resendable == "failed" and original.status is not Status.FAILED:
        raise ApiError("delivery_not_failed")
    _spend_quota(endpoint, gateway.now)
    delivery = gateway.enqueue(endpoint, original.event, is_resend=True)
    details = {"endpoint_id": endpoint.id, "new_delivery_id": delivery.id}
    log_action(gateway, caller, "webhook.delivery.resend", original.id, details=details)
    note(gateway, caller, "resend", endpoint, [original.event], delivery_id=original.id)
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
    if len(recent) >= MAX_RESENDS_PER_MINUTE:
        wait = ceil((recent[0] + MINUTE - now) / SECOND)
        raise ApiError("rate_limited", retry_after=wait, quota="webhook_resend")
    recent.append(now)
