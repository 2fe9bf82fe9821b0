import re

from sandbox.clock import DAY
from sandbox.gateway.errors import ApiError
from sandbox.gateway.state import Gateway, StoredReply

KEY = re.compile(r"[A-Za-z0-9-]{1,39}")
LIFE = 7 * DAY


def earlier_reply(gateway: Gateway, key: str, fingerprint: str) -> StoredReply | None:
    """Only a command that was carried out is remembered, so a refused one may keep its key."""
    if not KEY.fullmatch(key):
        raise ApiError("idempotency_key_invalid")
    reply = gateway.replies.get(key)
    if reply is None or gateway.now >= reply.at + LIFE:
        return None
    if reply.fingerprint != fingerprint:
        raise ApiError("idempotency_key_reused")
    return reply
