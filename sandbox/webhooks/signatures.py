"""The `X-PG-Signature` header: Ed25519 over the time, a full stop and the raw body."""

from cryptography.exceptions import InvalidSignature
from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode

from sandbox.clock import MINUTE, SECOND, Instant
from sandbox.keys import Keys

TOLERANCE = 5 * MINUTE


def sign(keys: Keys, key_id: str, body: bytes, now: Instant) -> str:
    key, seconds = keys.webhook_key(key_id), now // SECOND
    signature = urlsafe_base64_encode(key.sign(b"%d.%b" % (seconds, body)))
    return f"v1,kid={key_id},t={seconds},s={signature}"


def is_genuine(keys: Keys, header: str, body: bytes, now: Instant) -> bool:
    fields = dict(part.split("=", 1) for part in header.split(",") if "=" in part)
    try:
        key, seconds = keys.webhook_key(fields["kid"]).public_key(), int(fields["t"])
        key.verify(urlsafe_base64_decode(fields["s"]), b"%d.%b" % (seconds, body))
    except (InvalidSignature, KeyError, ValueError):
        return False
    return abs(now - seconds * SECOND) <= TOLERANCE
