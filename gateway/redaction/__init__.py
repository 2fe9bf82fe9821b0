"""Removes secrets from the gateway's text, before anything is stored, hashed or logged.

An excerpt is the merchant's own error page, so it can hold their credentials as well as what the
gateway's terms forbid us to keep. It also holds the diagnosis, which must stay readable.

No pattern in this package rescans what a failed match has read more than a fixed number of times,
so the work is linear in the text.
"""

import math
import re
from functools import lru_cache
from typing import Any

from gateway.redaction import names, numbers, shapes, words
from gateway.redaction.marks import MASK as MASK
from gateway.redaction.marks import REDACTED as REDACTED
from gateway.redaction.marks import hide_spans, keep_last_four, storable

# Raise this with any change to what is hidden. Stored text is then redacted again.
VERSION = 3
MAX_DEPTH = 32
MAX_LABEL_LENGTH = 100
MAX_ROUNDS = 5

_is_account_key = re.compile(rf"(?:{names.ACCOUNT}|account)s?\Z", re.IGNORECASE | re.VERBOSE).search
_is_quantity_key = re.compile(
    r"(?:amount|balance|fee|total|satang|_at|_ms|time|timestamp|\bts|sequence|version)\Z",
    re.IGNORECASE,
).search
_is_iso_time = re.compile(r"2\d{3}-[01]\d-[0-3]\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z").fullmatch
# This must never grow, or records that are already mirrored would lose their ids.
_SECRET_IN_ID = re.compile(
    rf"""
      {shapes.GATEWAY_SECRETS}
    | (?i:bearer)[ ][\w.~+/=-]{{8,}}
    | (?i:{names.FIRST_NAMES}) (?:\\{{0,15}}["'])? [:=][ ]? (?:\\{{0,15}}["'])? (?!null)(\w.*)
    | (?i:(?:account|acct|acc|promptpay)[_ -]?(?:number|num|no|id)) [:=][ ]? ((?:\d-?){{5,}})
    """,
    re.VERBOSE | re.ASCII,
)


def redact_secrets(text: str) -> str:
    """Redacts an id. Ids may be long numbers or look like keys, so fewer rules apply."""
    text = storable(text)
    spans = [match.span(match.lastindex or 0) for match in _SECRET_IN_ID.finditer(text)]
    text = hide_spans(text, spans) if spans else text
    return text if text.isidentifier() else numbers.SPELT_ACCOUNT.sub(numbers.mask_match, text)


def redact_text(text: str) -> str:
    """Returns the text with secrets hidden and unstorable characters replaced."""
    if len(text) > MAX_LABEL_LENGTH:
        return _redact_text(text)
    return text if _is_iso_time(text) else _redact_label(text)


def _redact_text(text: str) -> str:
    text = storable(text)
    # Hiding one thing can change how its neighbour reads. The result must be stable, since stored
    # text is redacted again.
    for _ in range(MAX_ROUNDS):
        redacted = shapes.hide(text)
        if not text.isidentifier():  # skips most ids: a named secret needs punctuation
            redacted = words.hide_quoted_keys(names.hide(redacted))
        redacted = numbers.mask(redacted)
        if redacted == text:
            break
        text = redacted
    return text


# Cached, because records repeat the same keys, types and short answers.
_redact_label = lru_cache(maxsize=512)(_redact_text)


def redact(value: Any, *, _key: str = "", _depth: int = 0) -> Any:
    """Returns a copy of a JSON value with secrets hidden."""
    if value is None or isinstance(value, bool):
        return value
    _key = _key[-names.MAX_NAME_LENGTH :]  # it is tried again for each item of a list
    if names.is_secret(_key, value) or _depth > MAX_DEPTH:
        return REDACTED
    if isinstance(value, dict):
        # Headers are often listed as {"name": ..., "value": ...}.
        label = str(value.get("name", value.get("key", "")))
        return {
            redact_text(key): redact(item, _key=label if key == "value" else key, _depth=_depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, list):
        if len(value) == 2 and isinstance(value[0], str) and names.is_secret(*value):
            return [redact_text(value[0]), REDACTED]
        return [redact(item, _key=_key, _depth=_depth + 1) for item in value]
    if _is_account_key(_key):
        return keep_last_four(redact_text(str(value)))
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, str):
        is_explained = value.isdecimal() and numbers.is_explained(value, f"{_key}: ")
        return value if is_explained else redact_text(value)
    if abs(value) < 10**9 or _is_quantity_key(_key):
        return value
    return value if numbers.is_explained(str(value), f"{_key}: ") else keep_last_four(str(value))
