"""Cutting the gateway's text to size, with a mark that says so.

Cut only what is already redacted: half of a secret may no longer look like one.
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
    """One spelling for each JSON value, so that equal records have equal digests."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def cut(text: str, length: int = MAX_TEXT_LENGTH) -> str:
    """At most `length` characters, the mark included."""
    if len(text) <= length:
        return text
    mark = f"… [cut to {length:,} characters]"
    return text[: length - len(mark)] + mark


def cut_record(record: Any) -> Any:
    """A JSON value of at most MAX_RECORD_LENGTH characters, in its own shape where that fits.

    One that was cut holds a digest of the whole, so that a change beyond the cut still shows.
    """
    whole = canonical(record)
    if len(whole) <= MAX_RECORD_LENGTH:
        return record
    digest = hashlib.sha256(whole.encode()).hexdigest()
    note = {"[cut]": {"characters": len(whole), "sha256": digest}}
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
