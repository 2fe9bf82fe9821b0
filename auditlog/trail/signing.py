"""Ed25519 keys, and the two statements about the trail that are signed with them."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Self

import msgspec
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings

from gateway.schemas import Time, stamp

Number = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]

_PEM = re.compile(rb"-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----")


class PublicKeys:
    """The keys that verify signatures: the current key first, then those it replaced."""

    def __init__(self, keys: Iterable[Ed25519PublicKey]) -> None:
        self.keys: Sequence[Ed25519PublicKey] = list(keys)

    @classmethod
    def ours(cls) -> Self:
        return cls(_private_key(secret).public_key() for secret in settings.AUDIT_SIGNING_KEYS)

    @classmethod
    def from_pem(cls, text: bytes) -> Self:
        """Loads the Ed25519 public keys from a PEM file, and ignores anything else."""
        found = []
        for block in _PEM.findall(text):
            with suppress(ValueError, UnsupportedAlgorithm):
                found.append(serialization.load_pem_public_key(block))
        return cls(key for key in found if isinstance(key, Ed25519PublicKey))

    @property
    def pem(self) -> str:
        form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        return "".join(key.public_bytes(*form).decode() for key in self.keys)

    @property
    def fingerprints(self) -> list[str]:
        return [_fingerprint(key) for key in self.keys]

    def signer_of(self, message: bytes, signature: bytes) -> str | None:
        """Returns the fingerprint of the key that made the signature, or None."""
        for key in self.keys:
            with suppress(InvalidSignature):
                key.verify(signature, message)
                return _fingerprint(key)
        return None


class Checkpoint(msgspec.Struct, forbid_unknown_fields=True):
    """A signed statement of the number and hash of the trail's last entry at a given time."""

    number: Number
    hash: str
    at: Time
    signature: bytes = b""

    @property
    def message(self) -> bytes:
        return f"waybill checkpoint {self.number} {self.hash} {stamp(self.at)}".encode()


class Scrub(msgspec.Struct, forbid_unknown_fields=True):
    """A signed statement that an entry's body was scrubbed, with the body's new digest."""

    entry: Number
    digest: str
    reason: str
    signature: bytes = b""

    @property
    def message(self) -> bytes:
        return f"waybill scrub {self.entry} {self.digest}".encode()


def sign(message: bytes) -> bytes:
    return _private_key(settings.AUDIT_SIGNING_KEYS[0]).sign(message)


@lru_cache(maxsize=8)
def _private_key(secret: str) -> Ed25519PrivateKey:
    seed = HKDF(SHA256(), length=32, salt=None, info=b"waybill audit").derive(secret.encode())
    return Ed25519PrivateKey.from_private_bytes(seed)


def _fingerprint(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:32]
