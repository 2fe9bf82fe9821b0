"""The merchant's inbox export: which events its handler recorded, under which sequences."""

import re
from collections.abc import Iterator
from datetime import datetime, tzinfo

import msgspec
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from deliveries.reconcile import cells, limits, table
from deliveries.reconcile.compact import Numbers, Packed, Timeline, fingerprint
from deliveries.reconcile.held import HeldFile
from deliveries.reconcile.report import Remark
from gateway.redaction import redact_text
from gateway.schemas import MAX_ID_LENGTH

LONGEST_QUOTE = 40
_BLANK = -1

# A word alone, such as "Total", is a label and no id.
_is_id = re.compile(rf"(?=.*\d|[a-z]+_(?!id$))[\w.:/+=~-]{{1,{MAX_ID_LENGTH}}}", re.ASCII).fullmatch
_is_total = re.compile(r"total|\bsum\b|\bcount\b|\brows\b|รวม", re.IGNORECASE).search


class Row(msgspec.Struct, array_like=True, gc=False):
    event_id: str
    sequence: int | None
    references: tuple[str, ...]  # not yet redacted
    is_repeat: bool


class Inbox:
    def __init__(self) -> None:
        self.received = Timeline()  # every sequence that it has
        self.remarks: dict[Remark.Kind, Remark] = {}
        self.rows = Packed[Row](Row)
        self._sequences = Numbers()  # by the fingerprints of their events

    def __len__(self) -> int:
        return len(self._sequences)

    def __contains__(self, event_id: str) -> bool:
        return self._sequences.get(fingerprint(event_id)) is not None

    def add(
        self,
        event_id: str,
        sequence: int | None,
        received: datetime | None = None,
        references: tuple[str, ...] = (),
    ) -> bool:
        """Whether it agrees with what is already here. A row may well be repeated."""
        number = _BLANK if sequence is None else sequence
        earlier = self._sequences.put(fingerprint(event_id), number, replace=number != _BLANK)
        if earlier is None or references:
            self.rows.append(Row(event_id, sequence, references, earlier is not None))
        if sequence is None:
            return True
        is_new = self.received.add(sequence, received)
        return earlier == sequence or (is_new and earlier in (None, _BLANK))

    def sequence_of(self, event_id: str) -> int | None:
        sequence = self._sequences.get(fingerprint(event_id))
        return None if sequence == _BLANK else sequence

    def events(self) -> Iterator[tuple[str, int | None]]:
        """Each id once, with its sequence, which a later row or the events may have filled in."""
        for row in self.rows:
            if not row.is_repeat:
                yield row.event_id, row.sequence or self.sequence_of(row.event_id)

    def references(self) -> Iterator[tuple[str, str]]:
        return ((row.event_id, text) for row in self.rows for text in row.references)

    def remark(self, kind: Remark.Kind, line: int) -> None:
        self.remarks.setdefault(kind, Remark(kind, 0, line)).count += 1


def read(file: HeldFile, zone: tzinfo, parse_date: cells.DateParser) -> Inbox:
    limits.check_lines(file.lines)
    inbox = Inbox()
    for line, row in table.rows(file.text()):
        if row is None:
            inbox.remark(Remark.Kind.SKIPPED_LINES, line)
            continue
        event_id, number, received, *references = [cell and cells.plain(cell) for cell in row]
        sequence = cells.sequence(number)
        if not _is_id(event_id):
            _pass_over(inbox, line, event_id, number)
            continue
        if number and sequence is None:
            text = _("“%s” is not a sequence. Format the column as plain whole numbers.")
            raise table.problem(line, text % _quoted(number))
        time = None
        if sequence is None:
            inbox.remark(Remark.Kind.NO_SEQUENCE, line)
        elif received and not (time := cells.time(received, zone, parse_date)):
            inbox.remark(Remark.Kind.UNREAD_TIMES, line)
        if not inbox.add(event_id, sequence, time, _readable(inbox, line, references)):
            text = _("An earlier line has this event or this sequence, paired differently.")
            raise table.problem(line, text)
    if not inbox.received:
        raise ValidationError(
            _("The inbox export has no row with an event id and a sequence. Is it CSV UTF-8?")
        )
    # Ids are made in order too, so the database then finds and adds each batch in one place.
    inbox.rows.sort(key=lambda row: row.sequence or 0)
    return inbox


def _readable(inbox: Inbox, line: int, references: list[str]) -> tuple[str, ...]:
    readable: tuple[str, ...] = ()
    for reference in filter(None, references):
        if len(reference) > MAX_ID_LENGTH or "\ufffd" in reference:
            inbox.remark(Remark.Kind.UNREAD_REFERENCES, line)
        else:
            readable += (reference,)
    return readable


def _pass_over(inbox: Inbox, line: int, label: str, number: str) -> None:
    """A title, a total or a second header may go. A row whose id is damaged may not."""
    has_sequence = cells.sequence(number) is not None
    if has_sequence and not label:
        raise table.problem(line, _("It has a sequence and no event id."))
    if has_sequence and not _is_total(label):
        raise table.problem(line, _("“%s” is not an event id.") % _quoted(label))
    if any(map(str.isalnum, label + number)):
        inbox.remark(Remark.Kind.SKIPPED_LINES, line)


def _quoted(cell: str) -> str:
    return "".join(filter(str.isprintable, redact_text(cell)[:LONGEST_QUOTE]))
