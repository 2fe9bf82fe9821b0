"""What a resend and a replay have in common."""

import re
from typing import Any

from sandbox.clock import DAY, iso
from sandbox.gateway.endpoints import Endpoint
from sandbox.gateway.errors import ApiError
from sandbox.gateway.events import Event
from sandbox.gateway.logs import Caller
from sandbox.gateway.state import Gateway, StoredReply

KEY = re.compile(r"[A-Za-z0-9-]{1,39}")
KEY_LIFE = 7 * DAY


def earlier_reply(gateway: Gateway, key: str, fingerprint: str) -> StoredReply | None:
    """Only a command that was carried out is remembered, so a refused one may keep its key."""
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
    """For tests to read. It is no part of the API."""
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
