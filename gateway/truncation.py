"""Truncating the gateway's text, with a mark that says so.

Redact before truncating: half of a secret may no longer look like a secret.
"""

import hashlib
import json
from itertools import islice
from typing import Any

MAX_TEXT_LENGTH = 8_000
MAX_RECORD_LENGTH = 64_000
# The longest text, and the most items in a list or an object, tried in turn until a record fits.
_SIZES = [(MAX_TEXT_LENGTH, 200), (1_000, 50), (100, 20)]


def canonical(value: Any) -> str:
    """Serializes JSON in one fixed form, so that equal records have equal digests."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def cut(text: str, length: int = MAX_TEXT_LENGTH) -> str:
    """Returns at most `length` characters, including the truncation mark."""
    if len(text) <= length:
        return text
    mark = f"… [cut to {length:,} characters]"
    return text[: length - len(mark)] + mark


def cut_record(record: Any) -> Any:
    """Shrinks a JSON value to MAX_RECORD_LENGTH characters, keeping its shape if possible.

    A truncated record holds the digest of the original, so a change in the dropped part shows.
    """
    whole = canonical(record)
    if len(whole) <= MAX_RECORD_LENGTH:
        return record
    note = {"[cut]": {"characters": len(whole), "sha256": sha256(whole)}}
    if isinstance(record, dict):
        for length, items in _SIZES:
            shorter = _shorten(record, length, items) | note
            if len(canonical(shorter)) <= MAX_RECORD_LENGTH:
                return shorter
    return {"start": cut(whole)} | note


def _shorten(value: Any, length: int, items: int) -> Any:
    if isinstance(value, str):
        return cut(value, length)
    if not isinstance(value, list | dict):
        return value
    mark = f"[cut to {items} items]"
    if isinstance(value, list):
        kept = [_shorten(item, length, items) for item in value[:items]]
        return [*kept, mark] if len(value) > items else kept
    pairs = islice(sorted(value.items()), items)
    fields = {cut(key, length): _shorten(item, length, items) for key, item in pairs}
    return fields | {"…": mark} if len(value) > items else fields
