import base64
import hashlib
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import models

DUMP_PREFIX = "encrypted:"


class EncryptedField(models.TextField):
    """Text encrypted with the first of TOKEN_KEYS, and readable with any of them."""

    def get_prep_value(self, value: Any) -> str:
        return _cipher().encrypt(value.encode()).decode() if value else ""

    def from_db_value(self, value: str, *args: Any) -> str:
        try:
            return _cipher().decrypt(value).decode() if value else ""
        except InvalidToken:
            return ""  # the key was retired, so the token's owner must sign in again

    def value_to_string(self, obj: models.Model) -> str:
        """Encrypts the value for `dumpdata`, which would otherwise write plain text."""
        return DUMP_PREFIX + self.get_prep_value(self.value_from_object(obj))

    def to_python(self, value: Any) -> Any:
        if isinstance(value, str) and value.startswith(DUMP_PREFIX):
            return self.from_db_value(value.removeprefix(DUMP_PREFIX))
        return super().to_python(value)


def _cipher() -> MultiFernet:
    digests = (hashlib.sha256(key.encode()).digest() for key in settings.TOKEN_KEYS)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(digest)) for digest in digests])
