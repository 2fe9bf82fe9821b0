"""The merchant's inbox export: which events its handler recorded, under which sequences."""

import re
from dataclasses import dataclass, field
from datetime import datetime, tzinfo

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from deliveries.reconcile import cells, limits, table
from deliveries.reconcile.report import Remark
from gateway.redaction import redact_text
from gateway.schemas import MAX_ID_LENGTH

LONGEST_QUOTE = 40

# A word alone, such as "Total", is a label and no id.
_is_id = re.compile(rf"(?=.*\d|[a-z]+_(?!id$))[\w.:/+=~-]{{1,{MAX_ID_LENGTH}}}", re.ASCII).fullmatch
_is_total = re.compile(r"total|\bsum\b|\bcount\b|\brows\b|รวม", re.IGNORECASE).search


@dataclass
class Inbox:
    sequences: dict[str, int | None] = field(default_factory=dict)
    event_ids: dict[int, str] = field(default_factory=dict)
    received: dict[int, datetime] = field(default_factory=dict)
    references: list[tuple[str, str]] = field(default_factory=list)  # not yet redacted
    remarks: dict[Remark.Kind, Remark] = field(default_factory=dict)

    def add(self, event_id: str, sequence: int | None) -> bool:
        """Whether it agrees with what is already here. A row may well be repeated."""
        if sequence is None:
            self.sequences.setdefault(event_id, None)
            return True
        if self.sequences.get(event_id) not in (None, sequence):
            return False
        self.sequences[event_id] = sequence
        return self.event_ids.setdefault(sequence, event_id) == event_id

    def remark(self, kind: Remark.Kind, line: int) -> None:
        self.remarks.setdefault(kind, Remark(kind, 0, line)).count += 1


def read(content: bytes, zone: tzinfo, parse_date: cells.DateParser) -> Inbox:
    limits.check_lines(content)
    inbox = Inbox()
    for line, row in table.rows(content):
        if row is None:
            inbox.remark(Remark.Kind.SKIPPED_LINES, line)
            continue
        event_id, number, received, *references = (cell and cells.plain(cell) for cell in row)
        sequence = cells.sequence(number)
        if not _is_id(event_id):
            _pass_over(inbox, line, event_id, number)
            continue
        if number and sequence is None:
            text = _("“%s” is not a sequence. Format the column as plain whole numbers.")
            raise table.problem(line, text % _quoted(number))
        if not inbox.add(event_id, sequence):
            text = _("An earlier line has this event or this sequence, paired differently.")
            raise table.problem(line, text)
        if sequence is None:
            inbox.remark(Remark.Kind.NO_SEQUENCE, line)
        elif received and (time := cells.time(received, zone, parse_date)):
            inbox.received[sequence] = time
        elif received:
            inbox.remark(Remark.Kind.UNREAD_TIMES, line)
        for reference in filter(None, references):
            if len(reference) > MAX_ID_LENGTH or "\ufffd" in reference:
                inbox.remark(Remark.Kind.UNREAD_REFERENCES, line)
            else:
                inbox.references.append((event_id, reference))
    if not inbox.event_ids:
        raise ValidationError(
            _("The inbox export has no row with an event id and a sequence. Is it CSV UTF-8?")
        )
    return inbox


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
