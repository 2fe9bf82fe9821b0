"""The sandbox's secrets, generated on the first start in a data folder."""

import hmac
import secrets
from pathlib import Path

import msgspec
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from sandbox.files import write_private_file


class Keys(msgspec.Struct, frozen=True):
    django_secret: str
    client_secret: str
    merchant_secret: str
    provider_pem: str
    webhook_seed: bytes

    def webhook_key(self, key_id: str) -> Ed25519PrivateKey:
        seed = hmac.digest(self.webhook_seed, key_id.encode(), "sha256")
        return Ed25519PrivateKey.from_private_bytes(seed)


def load_keys(folder: Path) -> Keys:
    path = folder / "keys.json"
    if not path.exists():
        write_private_file(path, msgspec.json.encode(_generate()))
    return msgspec.json.decode(path.read_bytes(), type=Keys)


def _generate() -> Keys:
    pem = rsa.generate_private_key(public_exponent=65537, key_size=2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return Keys(
        django_secret=secrets.token_urlsafe(50),
        client_secret=secrets.token_hex(24),
        merchant_secret=f"sk_live_{secrets.token_hex(16)}",
        provider_pem=pem.decode(),
        webhook_seed=secrets.token_bytes(32),
    )
