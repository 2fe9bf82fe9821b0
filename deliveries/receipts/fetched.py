"""What the merchant's own call to /v1/pay/events returned. Payloads are dropped as it is parsed."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import pairwise
from operator import attrgetter
from typing import Annotated, Any

import msgspec
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from deliveries.receipts import limits
from deliveries.receipts.cells import MAX_SEQUENCE_DIGITS
from deliveries.receipts.compact import Numbers, Packed, Timeline, fingerprint
from deliveries.receipts.held import HeldFile
from deliveries.receipts.inbox import Inbox
from deliveries.receipts.json_stream import JsonStream, TooLongError
from gateway.schemas import Time, is_usable_id

Sequence = Annotated[int, msgspec.Meta(ge=0, lt=10**MAX_SEQUENCE_DIGITS)]
Hole = tuple[int, int]  # the first and last of a run of missing sequences


class Event(msgspec.Struct, array_like=True, gc=False):
    id: str
    sequence: int
    type: str = ""
    created_at: datetime | None = None


class Fetched:
    """What the events add to an inbox."""

    def __init__(self) -> None:
        self.count = 0
        self.events = Packed[Event](Event)  # those that the inbox lacks, by sequence
        self.created = Timeline()  # of those that may follow a hole
        self.last_shared = -1  # the highest sequence that both files give to the same event
        self._skipped = Numbers()

    def add_reply(self, sequences: Iterable[int]) -> None:
        """Given in order. Two replies say nothing of what is between them, which may be a page."""
        for first, last in holes(sequences):
            # Of two holes that begin together, the longer holds an event of the other's reply.
            self._skipped.put(first, min(last, self._skipped.get(first) or last))

    def skips(self, hole: Hole) -> bool:
        """Whether one reply lists the events on both sides of it."""
        return self._skipped.get(hole[0]) == hole[1]


def holes(sequences: Iterable[int]) -> Iterator[Hole]:
    """Given in order."""
    return ((one + 1, other - 1) for one, other in pairwise(sequences) if other - one > 1)


def read(file: HeldFile, inbox: Inbox) -> Fetched:
    """One reply, or several in a list or one after another, or the bare events.

    They fill in any sequence that the inbox left blank, and must agree with the rest.
    """
    limits.check_values(file.values)
    stream = JsonStream(file.text())
    if not stream.peek():
        raise ValidationError(_("The events file is empty. Fetch it again."))
    return _Reader(stream, inbox).read()


class _Reader:
    def __init__(self, stream: JsonStream, inbox: Inbox) -> None:
        self.stream = stream
        self.inbox = inbox
        self.fetched = Fetched()
        self.ids = Numbers()  # their fingerprints, by sequence
        self.disputed: int | None = None

    def read(self) -> Fetched:
        self._add_reply(self._bare_events())
        if self.disputed is not None:
            raise ValidationError(
                _(
                    "The two files disagree about sequence %d. Check that both are from the "
                    "same account, both live or both test, and that the export's sequence is "
                    "the gateway's and not the table's own."
                )
                % self.disputed
            )
        self.fetched.count = len(self.ids)
        self.fetched.events.sort(key=attrgetter("sequence"))
        return self.fetched

    def _bare_events(self) -> Iterator[Any]:
        """Adds the replies that it meets on its way."""
        for _item in self._items():
            try:
                item = self.stream.short_value()
            except TooLongError:
                item = self._long_item()
            if _is_reply(item):
                self._add_reply(item["data"])
            else:
                yield item

    def _items(self) -> Iterator[None]:
        """Stops before each value of the file, or each element if that is a list."""
        while mark := self.stream.peek():
            if mark == "[":
                yield from self.stream.elements()
            elif mark.isspace() or mark in ",\ufeff":
                self.stream.take(mark)
            else:
                yield

    def _long_item(self) -> Any:
        """If it is a reply, its events are added as they are parsed, and it is left with none."""
        stream, item = self.stream, dict[str, Any]()
        if stream.peek() != "{":
            return stream.value()
        for key in stream.keys():  # noqa: SIM118
            if key == "data" and "sequence" not in item and stream.peek() == "[":
                self._add_reply(stream.value() for _element in stream.elements())
                item[key] = []
            else:
                item[key] = stream.value()
        return item

    def _add_reply(self, records: Iterable[Any]) -> None:
        sequences = Packed[int](int)
        for event in map(_event, records):
            self._add(event)
            sequences.append(event.sequence)
        sequences.sort(key=int)
        self.fetched.add_reply(sequences)

    def _add(self, event: Event) -> None:
        inbox, sequence = self.inbox, event.sequence
        if (earlier := self.ids.put(sequence, fingerprint(event.id))) is not None:
            if earlier != fingerprint(event.id):
                raise ValidationError(
                    _("The events file gives sequence %d to two events.") % sequence
                )
            return
        if sequence - 1 not in self.ids and sequence - 1 not in inbox.received:
            self.fetched.created.add(sequence, event.created_at)
        if inbox.sequence_of(event.id) == sequence:
            self.fetched.last_shared = max(self.fetched.last_shared, sequence)
            return
        if event.id not in inbox and sequence not in inbox.received:
            self.fetched.events.append(event)
        elif not inbox.add(event.id, sequence) and self.disputed is None:
            self.disputed = sequence


def _is_reply(item: Any) -> bool:
    return isinstance(item, dict) and "sequence" not in item and isinstance(item.get("data"), list)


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
    # Half a surrogate pair is valid in JSON, and can't be packed.
    kind = (
        str(record.get("type") or record.get("event_type") or "").encode(errors="replace").decode()
    )
    return Event(event_id, sequence, kind, _time(record.get("created_at")))


def _time(value: Any) -> datetime | None:
    try:
        time: datetime = msgspec.convert(value, Time, strict=False)
    except (msgspec.ValidationError, UnicodeError):
        return None
    return time if 2000 <= time.year < 2400 else None
