"""Reads the events file: what the merchant's own call to /v1/pay/events returned."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from itertools import takewhile
from typing import Annotated, Any, TextIO

import ijson
import msgspec
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from deliveries.receipts.cells import MAX_SEQUENCE_DIGITS
from gateway.redaction import redact_text
from gateway.schemas import MAX_ID_LENGTH, Time, is_usable_id

Sequence = Annotated[int, msgspec.Meta(ge=0, lt=10**MAX_SEQUENCE_DIGITS)]
Tokens = Iterator[tuple[str, Any]]  # as ijson names them: ("start_map", None), ("string", "a")

CHUNK_LENGTH = 256 * 1024
FIELDS = {"id", "event_id", "sequence", "type", "event_type", "created_at", "error"}
NESTING = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}

# A line, with any blank lines before it.
_lines = re.compile(r"\s*.+\n?|\s+").findall


class FetchedEvent(msgspec.Struct, array_like=True, gc=False):
    event_id: str
    sequence: int
    type: str = ""
    created_at: datetime | None = None
    reply: int = 0  # the number of the reply that lists it. Bare events count as reply 0


def read(file: TextIO) -> Iterator[FetchedEvent]:
    """Yields the events of one reply, of several in a row or in a list, or the bare events.

    Payloads are dropped as they are parsed.
    """
    tokens = _tokens(file)
    number = 0
    for token in tokens:
        items = _until("end_array", tokens) if token[0] == "start_array" else iter([token])
        for kind, _value in items:
            number += 1
            yield from _read_item(kind, tokens, next_reply=number)


def _read_item(
    kind: str, tokens: Tokens, *, reply: int = 0, next_reply: int = 0
) -> Iterator[FetchedEvent]:
    """Reads an event of `reply`. Given `next_reply`, the item may be a whole reply instead."""
    fields: dict[str, Any] = {}
    is_reply = False
    if kind != "start_map":
        _skip(kind, tokens)
        raise _not_events()
    for _kind, key in _until("end_map", tokens):
        kind, value = next(tokens)
        if next_reply and (key, kind) == ("data", "start_array") and "sequence" not in fields:
            is_reply = True
            for inner, _value in _until("end_array", tokens):
                yield from _read_item(inner, tokens, reply=next_reply)
            continue
        _skip(kind, tokens)
        if key in FIELDS:
            fields[key] = float(value) if isinstance(value, Decimal) else value
    if "sequence" in fields or not is_reply:
        yield _event(fields, reply)


def _until(end: str, tokens: Tokens) -> Tokens:
    return takewhile((end, None).__ne__, tokens)


def _skip(kind: str, tokens: Tokens) -> None:
    """Passes over the rest of a value whose first token was of this kind."""
    depth = NESTING.get(kind, 0)
    while depth:
        depth += NESTING.get(next(tokens)[0], 0)


def _tokens(file: TextIO) -> Tokens:
    """Gives ijson one line at a time, because its errors do not say where they are."""
    tokens = ijson.sendable_list()
    parser = ijson.basic_parse_coro(tokens, multiple_values=True)
    number, is_empty = 1, True
    try:
        while chunk := file.read(CHUNK_LENGTH):
            # Files that were joined may each begin with a byte order mark.
            for line in _lines(chunk.replace("\ufeff", "")):
                is_empty = is_empty and line.isspace()
                number += line.count("\n", 0, -1)
                parser.send(line.encode())
                number += line.endswith("\n")
                yield from tokens
                tokens.clear()
        if is_empty:
            raise ValidationError(_("The events file is empty. Fetch it again."))
        parser.close()
        yield from tokens
    # The last two are how ijson fails on a number that Python can't hold.
    except (ijson.JSONError, UnicodeError, ArithmeticError, SystemError):
        message = _(
            "Line %d of the events file is not JSON, or is cut off. "
            "Save the whole body of the reply, as UTF-8."
        )
        raise ValidationError(message % number) from None  # the parser's error quotes the file


def _event(fields: dict[str, Any], reply: int) -> FetchedEvent:
    if "error" in fields and "sequence" not in fields:
        raise ValidationError(_("The events file holds an error from the gateway. Fetch it again."))
    try:
        event_id = msgspec.convert(fields.get("event_id") or fields.get("id"), str)
        sequence = msgspec.convert(fields.get("sequence"), Sequence, strict=False)
    except msgspec.ValidationError:
        raise _not_events() from None
    if not is_usable_id(event_id):
        raise _not_events()
    event_type = str(fields.get("type") or fields.get("event_type") or "")[:MAX_ID_LENGTH]
    created_at = _time(fields.get("created_at"))
    return FetchedEvent(event_id, sequence, _redact_type(event_type), created_at, reply)


_redact_type = lru_cache(redact_text)


def _time(value: Any) -> datetime | None:
    try:
        time: datetime = msgspec.convert(value, Time, strict=False)
    except msgspec.ValidationError:
        return None
    return time.astimezone(UTC) if 2000 <= time.year < 2400 else None


def _not_events() -> ValidationError:
    return ValidationError(
        _("The events file must list events under “data”, each with an id and a sequence.")
    )
