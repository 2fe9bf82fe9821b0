"""Reads an inbox export: the events that the merchant's handler recorded."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from typing import TextIO

import msgspec
from django.utils.translation import gettext as _

from deliveries.models.reconcile_report import Remark
from deliveries.receipts import cells, table
from gateway.redaction import REDACTED
from gateway.redaction.typed_text import redact_reference
from gateway.schemas import MAX_ID_LENGTH

# A word alone, such as "Total", is a label and no id.
_is_id = re.compile(rf"(?=.*\d|[a-z]+_(?!id$))[\w.:/+=~-]{{1,{MAX_ID_LENGTH}}}", re.ASCII).fullmatch
_is_total = re.compile(r"total|\bsum\b|\bcount\b|\brows?\b|รวม", re.IGNORECASE).search
_is_garbled = re.compile("[\x00-\x08\x0e-\x1f\ufffd]").search
_has_digit = re.compile(r"\d").search


class InboxRow(msgspec.Struct, array_like=True, gc=False):
    line: int
    event_id: str
    sequence: int | None
    received_at: datetime | None
    references: tuple[str, ...]  # redacted


class InboxReader:
    """Reads the header when it is made, and yields the rows when it is iterated.

    It keeps no row and uses no database. `remarks` is complete once the last row has been read.
    """

    def __init__(self, file: TextIO, zone: tzinfo, parse_date: cells.DateParser) -> None:
        self.table = table.Table(file, zone)
        self.header = self.table.header
        self.parse_date = parse_date
        self.remarks: dict[Remark.Kind, Remark] = {}

    def __iter__(self) -> Iterator[InboxRow]:
        for line, values in self.table.rows():
            if row := self._read_row(line, values):
                yield row

    def _read_row(self, line: int, values: list[str]) -> InboxRow | None:
        """Returns None for a line that holds no event."""
        header = self.header
        if len(values) <= max(header.event_id, header.sequence):
            self._skip(line, " ".join(values))
            return None
        values += [""] * (len(header.names) - len(values))
        event_id = cells.plain(values[header.event_id])
        number = cells.plain(values[header.sequence])
        sequence = cells.sequence(number)
        self._check_other_event_ids(line, values, event_id)
        if not _is_id(event_id):
            # A title, a total or a second header is skipped. A row with a damaged id is refused.
            if sequence is not None and not event_id:
                raise table.line_error(line, _("It has a sequence and no event id."))
            if sequence is not None and not _is_total(event_id):
                raise table.line_error(line, _("“%s” is not an event id.") % cells.quoted(event_id))
            is_header = event_id == cells.plain(header.names[header.event_id])
            self._skip(line, f"{event_id} {number}", is_header=is_header)
            return None
        self._check_other_sequences(line, values, sequence)
        if number and sequence is None:
            text = _("“%s” is not a sequence. Format the column as plain whole numbers.")
            raise table.line_error(line, text % cells.quoted(number))
        if sequence is None:
            self._remark(Remark.Kind.NO_SEQUENCE, line)
        received_at = None if sequence is None else self._received_at(line, values)
        return InboxRow(line, event_id, sequence, received_at, self._references(line, values))

    def _check_other_event_ids(self, line: int, values: list[str], event_id: str) -> None:
        header = self.header
        for place in header.other_event_ids:
            other = cells.plain(values[place])
            # A column named “event” more often holds the type, which has no digit.
            is_another_id = other != event_id and _is_id(other) and _has_digit(other)
            if is_another_id and not _is_total(event_id):
                text = _(
                    "It gives the event id twice, in “%(one)s” and “%(other)s”, and they differ. "
                    "Leave out the column that is not the gateway's."
                )
                names = {"one": header.name(header.event_id), "other": header.name(place)}
                raise table.line_error(line, text % names)

    def _check_other_sequences(self, line: int, values: list[str], sequence: int | None) -> None:
        header = self.header
        for place in header.other_sequences:
            if cells.sequence(cells.plain(values[place])) not in (None, sequence):
                text = _(
                    "It gives the sequence twice, in “%(one)s” and “%(other)s”, and they differ. "
                    "Leave out the column that is not the gateway's."
                )
                names = {"one": header.name(header.sequence), "other": header.name(place)}
                raise table.line_error(line, text % names)

    def _received_at(self, line: int, values: list[str]) -> datetime | None:
        if self.header.received is None or not (text := cells.plain(values[self.header.received])):
            return None
        time = cells.time(text, self.header.zone, self.parse_date)
        if time is None:
            self._remark(Remark.Kind.UNREAD_TIMES, line)
            return None
        return time.astimezone(UTC)

    def _references(self, line: int, values: list[str]) -> tuple[str, ...]:
        """Returns the row's references that can be stored, and adds a remark for each other."""
        references = []
        for place in self.header.references:
            if not (text := cells.plain(values[place])):
                continue
            if len(text) > MAX_ID_LENGTH or _is_garbled(text) or cells.is_rounded(text):
                self._remark(Remark.Kind.UNREAD_REFERENCES, line)
            elif REDACTED in (reference := redact_reference(" ".join(text.split()))):
                self._remark(Remark.Kind.SECRET_REFERENCES, line)
            else:
                references.append(reference)
        return tuple(references)

    def _skip(self, line: int, text: str, *, is_header: bool = False) -> None:
        """Remarks on a skipped line. Any but a header or a total may have been an event."""
        if is_header or _is_total(text):
            self._remark(Remark.Kind.SKIPPED_LINES, line)
        elif any(map(str.isalnum, text)):
            self._remark(Remark.Kind.UNREAD_LINES, line)

    def _remark(self, kind: Remark.Kind, line: int) -> None:
        self.remarks.setdefault(kind, Remark(kind, 0, line)).count += 1
