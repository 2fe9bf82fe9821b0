"""A reconciliation's two files, parsed as they arrive and staged in the database."""

import hashlib
import heapq
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, tzinfo
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, TextIO

import msgspec
from django.core.exceptions import ValidationError
from django.db.models import F, Window
from django.db.models.functions import FirstValue
from django.utils import timezone
from django.utils.translation import gettext as _

from db.batching import batched
from db.bulk import Among
from deliveries.models import StagedItem, Workspace
from deliveries.models.reconcile_report import Columns, Remark
from deliveries.receipts import cells, fetched, limits, staging, table
from deliveries.receipts.fetched import FetchedEvent
from deliveries.receipts.inbox import InboxReader, InboxRow
from deliveries.receipts.staging import StagedList


class Event(msgspec.Struct, gc=False):
    """What the two files say about one sequence."""

    event_id: str
    sequence: int
    is_in_inbox: bool = False
    is_in_both: bool = False  # both files give the event this sequence
    received_at: datetime | None = None
    created_at: datetime | None = None
    type: str = ""
    replies: set[int] = set()  # the replies in the events file that list it


@contextmanager
def open_upload() -> Iterator["Upload"]:
    """Yields an empty upload, and afterwards deletes all that was staged for it."""
    staging.discard_abandoned(timezone.now())
    workspace = Workspace.objects.create(created_at=timezone.now())
    try:
        yield Upload(workspace)
    finally:
        staging.discard(workspace)


class Upload:
    """Read the files in either order, then call `check`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.rows = StagedList(workspace, "inbox", InboxRow, _sequence_key)
        self.blank_rows = StagedList(workspace, "blank", InboxRow, attrgetter("event_id"))
        self.fetched = StagedList(workspace, "events", FetchedEvent, _sequence_key)
        self.has_events_file = False
        self.columns: Columns | None = None
        self.remarks: dict[Remark.Kind, Remark] = {}
        self.size = 0
        self.digest = hashlib.sha256()

    def read_inbox(self, chunks: Iterable[bytes], zone: tzinfo, parse: cells.DateParser) -> None:
        with self._as_text(limits.limit_lines(chunks)) as file:
            reader = InboxReader(file, zone, parse)
            for row in reader:
                if row.sequence is None:
                    self.blank_rows.append(row)
                else:
                    self.rows.append(row)
        if not self.rows:
            raise ValidationError(
                _("The inbox export has no row with an event id and a sequence. Is it CSV UTF-8?")
            )
        self.rows.save()
        self.blank_rows.save()
        self.columns = reader.header.columns()
        self.remarks = reader.remarks

    def read_events(self, chunks: Iterable[bytes]) -> None:
        with self._as_text(limits.limit_values(chunks)) as file:
            self.fetched.extend(fetched.read(file))
        self.has_events_file = True

    def check(self) -> None:
        """Refuses files that give a sequence two events, or an event two sequences."""
        two_events = self._first_conflict(shared="key", differing="event_id")
        two_sequences = self._first_conflict(shared="event_id", differing="key")
        conflicts = [item for item in (two_events, two_sequences) if item]
        if not conflicts:
            return
        item = min(conflicts, key=lambda each: (each.list_name != self.rows.name, each.pk))
        if item.list_name == self.rows.name:
            line = self.rows.decode(item.body).line
            text = _("An earlier line has this event or this sequence, paired differently.")
            raise ValidationError({"inbox": table.line_error(line, text)})
        if item.earlier_list == self.rows.name:
            text = _(
                "The two files disagree about sequence %d. Check that both are from the "
                "same account, both live or both test, and that the export's sequence is "
                "the gateway's and not the table's own."
            )
        elif item is two_events:
            text = _("The events file gives sequence %d to two events.")
        else:
            text = _("The events file gives the event of sequence %d another sequence too.")
        raise ValidationError({"events": text % int(item.key)})

    def events(self) -> Iterator[Event]:
        """Yields the event of each sequence that either file has, in order."""
        by_sequence = attrgetter("sequence")
        items: Iterable[Any] = heapq.merge(self.rows, self.fetched, key=by_sequence)
        events = (_merge(sequence, group) for sequence, group in groupby(items, by_sequence))
        for batch in batched(events, staging.BATCH):
            # The events file fills in a sequence that the inbox left blank.
            filled = self._find([event.event_id for event in batch], self.blank_rows)
            for event in batch:
                event.is_in_inbox = event.is_in_inbox or event.event_id in filled
                yield event

    def unsequenced_ids(self) -> Iterator[str]:
        """Yields each event id of the inbox to which neither file gives a sequence."""
        ids = (event_id for event_id, _rows in groupby(self.blank_rows, attrgetter("event_id")))
        for batch in batched(ids, staging.BATCH):
            yield from set(batch) - self._find(batch, self.rows, self.fetched)

    def references(self) -> Iterator[tuple[str, str]]:
        if self.columns and self.columns.references:
            for row in chain(self.blank_rows, self.rows):
                yield from ((row.event_id, text) for text in row.references)

    def lacking(self, event_ids: Iterable[str]) -> set[str]:
        """Returns the event ids that neither file has."""
        ids = set(event_ids)
        return ids - self._find(ids, self.rows, self.blank_rows, self.fetched)

    def _find(self, event_ids: Iterable[str], *lists: StagedList[Any]) -> set[str]:
        """Returns the event ids that are in any of these lists."""
        wanted = {(self.workspace.pk, each.name) for each in lists if each}
        if not wanted:
            return set()
        # Given the workspace too, a planner that has not seen the new rows would scan them all.
        items = StagedItem.objects.filter(Among("event_id", event_ids))
        found = items.values_list("event_id", "workspace", "list_name")
        return {row[0] for row in found if row[1:] in wanted}

    def _first_conflict(self, *, shared: str, differing: str) -> Any:
        """Returns the first item that matches an earlier item in one column and not the other."""
        order = ["-list_name", "pk"]  # the inbox, then the events, each in its file's order
        names = [self.rows.name, self.fetched.name]
        items = StagedItem.objects.filter(workspace=self.workspace, list_name__in=names).annotate(
            expected=Window(FirstValue(differing), partition_by=shared, order_by=order),
            earlier_list=Window(FirstValue("list_name"), partition_by=shared, order_by=order),
        )
        return items.exclude(expected=F(differing)).order_by(*order).first()

    @contextmanager
    def _as_text(self, chunks: Iterator[bytes]) -> Iterator[TextIO]:
        chunks = self._measure(chunks)
        file = io.BufferedReader(_ChunkReader(chunks))
        try:
            yield io.TextIOWrapper(file, "utf-8-sig", errors="replace", newline="")
        except ValidationError:
            # A file that is past a limit is refused for that, whatever else is wrong with it.
            for _chunk in chunks:
                pass
            raise

    def _measure(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        self.digest.update(b"file at %d" % self.size)
        for chunk in chunks:
            self.size += len(chunk)
            limits.check_size(self.size)
            self.digest.update(chunk)
            yield chunk


class _ChunkReader(io.RawIOBase):
    """An iterator of bytes, as a file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.chunks = chunks
        self.current = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self.current.readinto(buffer)) and (chunk := next(self.chunks, b"")):
            self.current = io.BytesIO(chunk)
        return count


def _sequence_key(item: InboxRow | FetchedEvent) -> str:
    return f"{item.sequence:0{cells.MAX_SEQUENCE_DIGITS}}"


def _merge(sequence: int, items: Iterable[InboxRow | FetchedEvent]) -> Event:
    """Combines the rows and the fetched events of one sequence. A file may repeat any of them."""
    event = Event("", sequence)
    for item in items:
        event.event_id = item.event_id
        if isinstance(item, InboxRow):
            event.is_in_inbox = True
            event.received_at = item.received_at or event.received_at
            continue
        if not event.replies:
            event.type = item.type
            event.created_at = item.created_at
        event.replies.add(item.reply)
    event.is_in_both = event.is_in_inbox and bool(event.replies)
    return event
