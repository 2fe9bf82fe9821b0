"""Finding the inbox's rows in a file as a spreadsheet, psql or a person saved it."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from typing import TextIO

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from deliveries.reconcile.limits import LONGEST_ROW, MEGABYTE

HEADER_WITHIN = 50
DELIMITERS = ",;\t|│"
# Each column's names, likeliest first, in lower case and with only their letters.
COLUMNS = {
    "event_id": ("eventid", "xpgeventid", "webhookeventid", "evtid", "event"),
    "sequence": ("sequence", "seq", "eventsequence", "sequencenumber", "sequenceno", "seqno"),
    "received": ("receivedat", "received", "receivedtime", "receivedon", "createdat", "timestamp"),
    "reference": ("reference", "ref", "referenceid", "referenceno"),
    "deposit": ("depositid",),
    "order": ("orderid", "orderno"),
}

_not_a_letter = re.compile(r"\(.*?\)|[\W_]")

# A column that we pass over may hold a whole payload, and those run to 256 KB.
csv.field_size_limit(max(csv.field_size_limit(), MEGABYTE))


def problem(line: int, text: str) -> ValidationError:
    return ValidationError(
        _("Line %(line)d of the inbox export: %(text)s") % {"line": line, "text": text}
    )


class _Lines:
    """A file's lines, for as long as the row that they belong to has room."""

    def __init__(self, file: TextIO) -> None:
        self.file = file
        self.room = LONGEST_ROW

    def __iter__(self) -> Iterator[str]:
        for number, line in enumerate(iter(lambda: self.file.readline(self.room + 1), ""), start=1):
            self.room -= len(line)
            if self.room < 0:
                raise problem(number, _("Its row is over %d MB.") % (LONGEST_ROW // MEGABYTE))
            yield line


def rows(file: TextIO) -> Iterator[tuple[int, tuple[str, ...] | None]]:
    """Each line's number, and its cells in the order of COLUMNS, or None if it has no columns."""
    lines = _Lines(file)
    text = iter(lines)
    above, line, delimiter, header = _find_header(text)
    places, width = _places(header), len(header)
    pick, last_needed = itemgetter(*places), max(places[:2])
    # psql pads its columns and quotes nothing, so there a quotation mark is only text.
    is_padded = delimiter in "|│" and f" {delimiter} " in line
    reader = csv.reader(
        text,
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if is_padded else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    number = above + 1
    try:
        for cells in reader:
            if len(cells) > width and any(cell.strip() for cell in cells[width:]):
                raise problem(number, _("It has more cells than the header. Quote its text."))
            if len(cells) > last_needed:
                cells += [""] * (width + 1 - len(cells))
                yield number, pick(cells)
            elif any(map(str.isalnum, "".join(cells))):
                yield number, None
            number = above + reader.line_num + 1
            lines.room = LONGEST_ROW
    except csv.Error:
        raise problem(number, _("A quotation mark is out of place, or never closed.")) from None


def _find_header(text: Iterator[str]) -> tuple[int, str, str, list[str]]:
    for number, line in enumerate(islice(text, HEADER_WITHIN), start=1):
        for delimiter in DELIMITERS:
            header = [_not_a_letter.sub("", cell).lower() for cell in _split(line, delimiter)]
            if len(header) not in _places(header)[:2]:
                if any(header.count(header[place]) > 1 for place in _places(header)[:2]):
                    raise problem(number, _("It names event_id or sequence twice."))
                return number, line, delimiter, header
    raise ValidationError(
        _(
            "The inbox export has no header with the columns event_id and sequence. "
            "Name them in its first row, and save it as CSV UTF-8."
        )
    )


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def _places(header: list[str]) -> list[int]:
    """A column that is not there is placed just past the last, where each row has a blank."""
    return [
        next((header.index(name) for name in names if name in header), len(header))
        for names in COLUMNS.values()
    ]
