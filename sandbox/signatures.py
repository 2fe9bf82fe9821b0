"""The `X-PG-Signature` header: Ed25519 over the time, a full stop and the raw body."""

from base64 import urlsafe_b64decode, urlsafe_b64encode

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from sandbox.clock import MINUTE, SECOND, Instant

KEY_ID = "whk_2026a"
TOLERANCE = 5 * MINUTE


def sign(key: Ed25519PrivateKey, body: bytes, now: Instant) -> str:
    seconds = now // SECOND
    signature = urlsafe_b64encode(key.sign(b"%d.%b" % (seconds, body))).decode().rstrip("=")
    return f"v1,kid={KEY_ID},t={seconds},s={signature}"


def is_genuine(key: Ed25519PublicKey, header: str, body: bytes, now: Instant) -> bool:
    fields = dict(part.split("=", 1) for part in header.split(",") if "=" in part)
    try:
        seconds = int(fields["t"])
        key.verify(urlsafe_b64decode(f"{fields['s']}=="), b"%d.%b" % (seconds, body))
    except (InvalidSignature, KeyError, ValueError):
        return False
    return abs(now - seconds * SECOND) <= TOLERANCE
