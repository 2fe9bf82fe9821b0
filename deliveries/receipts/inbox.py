"""The merchant's inbox export: which events its handler recorded, under which sequences."""

import re
from collections.abc import Iterator
from datetime import datetime, tzinfo

import msgspec
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from deliveries.models.reconcile_report import Columns, Remark
from deliveries.receipts import cells, limits, table
from deliveries.receipts.compact import Numbers, Packed, Timeline, fingerprint
from deliveries.receipts.header import Header
from deliveries.receipts.held import HeldFile
from gateway.redaction import REDACTED
from gateway.redaction.typed_text import redact_reference
from gateway.schemas import MAX_ID_LENGTH

_BLANK = -1

# A word alone, such as "Total", is a label and no id.
_is_id = re.compile(rf"(?=.*\d|[a-z]+_(?!id$))[\w.:/+=~-]{{1,{MAX_ID_LENGTH}}}", re.ASCII).fullmatch
_is_total = re.compile(r"total|\bsum\b|\bcount\b|\brows?\b|รวม", re.IGNORECASE).search
_is_garbled = re.compile("[\x00-\x08\x0e-\x1f\ufffd]").search
_has_digit = re.compile(r"\d").search


class Row(msgspec.Struct, array_like=True, gc=False):
    event_id: str
    sequence: int | None
    references: tuple[str, ...]
    is_repeat: bool


class Inbox:
    def __init__(self, columns: Columns | None = None) -> None:
        self.columns = columns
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
    export = table.Table(file.text(), zone)
    inbox = Inbox(export.header.columns())
    for line, row in export.rows():
        _add_row(inbox, export.header, line, row, parse_date)
    if not inbox.received:
        raise ValidationError(
            _("The inbox export has no row with an event id and a sequence. Is it CSV UTF-8?")
        )
    # Ids are made in order too, so the database then finds and adds each batch in one place.
    inbox.rows.sort(key=lambda row: row.sequence or 0)
    return inbox


def _add_row(
    inbox: Inbox, header: Header, line: int, row: list[str], parse_date: cells.DateParser
) -> None:
    if len(row) <= max(header.event_id, header.sequence):
        _pass_over(inbox, line, " ".join(row))
        return
    row += [""] * (len(header.names) - len(row))
    event_id, number = cells.plain(row[header.event_id]), cells.plain(row[header.sequence])
    sequence = cells.sequence(number)
    if header.other_event_ids:
        _check_other_event_ids(header, line, row, event_id)
    if not _is_id(event_id):
        # A title, a total or a second header may go. A row whose id is damaged may not.
        if sequence is not None and not event_id:
            raise table.problem(line, _("It has a sequence and no event id."))
        if sequence is not None and not _is_total(event_id):
            raise table.problem(line, _("“%s” is not an event id.") % cells.quoted(event_id))
        is_header = event_id == cells.plain(header.names[header.event_id])
        _pass_over(inbox, line, f"{event_id} {number}", is_header=is_header)
        return
    if header.other_sequences:
        _check_other_sequences(header, line, row, sequence)
    if number and sequence is None:
        text = _("“%s” is not a sequence. Format the column as plain whole numbers.")
        raise table.problem(line, text % cells.quoted(number))
    time = None
    received = "" if header.received is None else cells.plain(row[header.received])
    if sequence is None:
        inbox.remark(Remark.Kind.NO_SEQUENCE, line)
    elif received and not (time := cells.time(received, header.zone, parse_date)):
        inbox.remark(Remark.Kind.UNREAD_TIMES, line)
    references = _references(inbox, line, [cells.plain(row[place]) for place in header.references])
    if not inbox.add(event_id, sequence, time, references):
        text = _("An earlier line has this event or this sequence, paired differently.")
        raise table.problem(line, text)


def _check_other_event_ids(header: Header, line: int, row: list[str], event_id: str) -> None:
    for place in header.other_event_ids:
        other = cells.plain(row[place])
        # A column named “event” more often holds the type, which has no digit.
        if other != event_id and _is_id(other) and _has_digit(other) and not _is_total(event_id):
            text = _(
                "It gives the event id twice, in “%(one)s” and “%(other)s”, and they differ. "
                "Leave out the column that is not the gateway's."
            )
            names = {"one": header.name(header.event_id), "other": header.name(place)}
            raise table.problem(line, text % names)


def _check_other_sequences(header: Header, line: int, row: list[str], sequence: int | None) -> None:
    for place in header.other_sequences:
        if cells.sequence(cells.plain(row[place])) not in (None, sequence):
            text = _(
                "It gives the sequence twice, in “%(one)s” and “%(other)s”, and they differ. "
                "Leave out the column that is not the gateway's."
            )
            names = {"one": header.name(header.sequence), "other": header.name(place)}
            raise table.problem(line, text % names)


def _references(inbox: Inbox, line: int, texts: list[str]) -> tuple[str, ...]:
    """Those that can be kept. Each of the others is remarked on."""
    kept: tuple[str, ...] = ()
    for text in filter(None, texts):
        if len(text) > MAX_ID_LENGTH or _is_garbled(text) or cells.is_rounded(text):
            inbox.remark(Remark.Kind.UNREAD_REFERENCES, line)
        elif REDACTED in (reference := redact_reference(" ".join(text.split()))):
            inbox.remark(Remark.Kind.SECRET_REFERENCES, line)
        else:
            kept += (reference,)
    return kept


def _pass_over(inbox: Inbox, line: int, text: str, *, is_header: bool = False) -> None:
    """A line that is not plainly a header or a total may have been an event."""
    if is_header or _is_total(text):
        inbox.remark(Remark.Kind.SKIPPED_LINES, line)
    elif any(map(str.isalnum, text)):
        inbox.remark(Remark.Kind.UNREAD_LINES, line)
