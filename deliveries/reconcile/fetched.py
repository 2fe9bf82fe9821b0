"""What the merchant's own call to /v1/pay/events returned. Payloads are dropped as it is parsed."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import Annotated, Any

import msgspec
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from deliveries.reconcile import limits
from deliveries.reconcile.cells import LONGEST_SEQUENCE
from gateway.schemas import Time, is_usable_id

_KEPT = {"id", "event_id", "sequence", "type", "event_type", "created_at", "data", "error"}
_next_value = re.compile(r"[^\s,\ufeff]").search

Sequence = Annotated[int, msgspec.Meta(ge=0, lt=10**LONGEST_SEQUENCE)]


class Event(msgspec.Struct, gc=False):
    id: str
    sequence: int
    type: str = ""
    created_at: datetime | None = None


@dataclass
class Fetched:
    events: dict[int, Event] = field(default_factory=dict)
    # The runs of sequences that one reply passed over. Between two replies, a page may be missing.
    skipped: set[tuple[int, int]] = field(default_factory=set)

    def add_reply(self, records: list[Any]) -> None:
        events = list(map(_event, records))
        for event in events:
            if self.events.setdefault(event.sequence, event).id != event.id:
                raise ValidationError(
                    _("The events file gives sequence %d to two events.") % event.sequence
                )
        self.skipped.update(holes(sorted(event.sequence for event in events)))


def holes(sequences: list[int]) -> Iterator[tuple[int, int]]:
    """The first and last of each run that is missing from a sorted list."""
    return ((one + 1, other - 1) for one, other in pairwise(sequences) if other - one > 1)


def read(content: bytes) -> Fetched:
    """One reply, or several in a list or one after another, or the bare events."""
    if not content or content.isspace():
        raise ValidationError(_("The events file is empty. Fetch it again."))
    limits.check_values(content)
    fetched, loose = Fetched(), []
    for value in _values(content.decode("utf-8-sig", errors="replace")):
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict) and "data" in item and "sequence" not in item:
                fetched.add_reply(item["data"])
            else:
                loose.append(item)
    fetched.add_reply(loose)
    return fetched


def _values(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(object_hook=_without_payload), 0
    while start := _next_value(text, end):
        # The parser's errors hold the whole text, so they are cut off with `from None`.
        try:
            value, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise ValidationError(
                _(
                    "Line %d of the events file is not JSON, or is cut off. "
                    "Save the whole body of the reply, as UTF-8."
                )
                % getattr(error, "lineno", 1)
            ) from None
        yield value


def _without_payload(record: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(record.get("data"), list):
        record.pop("data", None)
    return {key: record[key] for key in record.keys() & _KEPT}


def _event(record: Any) -> Event:
    if isinstance(record, dict) and "error" in record and "sequence" not in record:
        raise ValidationError(_("The events file holds an error from the gateway. Fetch it again."))
    try:
        event_id = msgspec.convert(record.get("event_id") or record["id"], str)
        sequence = msgspec.convert(record["sequence"], Sequence, strict=False)
    except (AttributeError, KeyError, UnicodeError, msgspec.ValidationError):
        event_id = ""
    if not is_usable_id(event_id):
        raise ValidationError(
            _("The events file must list events under “data”, each with an id and a sequence.")
        )
    kind = str(record.get("type") or record.get("event_type") or "")
    return Event(event_id, sequence, kind, _time(record.get("created_at")))


def _time(value: Any) -> datetime | None:
    try:
        time: datetime = msgspec.convert(value, Time, strict=False)
    except (msgspec.ValidationError, UnicodeError):
        return None
    return time if 2000 <= time.year < 2400 else None
