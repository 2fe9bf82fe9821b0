"""Splits an inbox export into rows, whether a spreadsheet, psql or a person saved it."""

import csv
from collections.abc import Iterator
from datetime import tzinfo
from itertools import islice
from typing import TextIO

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from deliveries.receipts import header
from deliveries.receipts.limits import MAX_ROW_BYTES, MEGABYTE

MAX_HEADER_LINE = 50
DELIMITERS = ",;\t|│"

# A column that we pass over may hold a whole payload, and those run to 256 KB.
csv.field_size_limit(max(csv.field_size_limit(), MEGABYTE))


def line_error(line: int, text: str) -> ValidationError:
    return ValidationError(
        _("Line %(line)d of the inbox export: %(text)s") % {"line": line, "text": text}
    )


class _Lines:
    """Yields a file's lines, and refuses a row that is too long. Reset `room` after each row."""

    def __init__(self, file: TextIO) -> None:
        self.file = file
        self.room = MAX_ROW_BYTES

    def __iter__(self) -> Iterator[str]:
        for number, line in enumerate(iter(lambda: self.file.readline(self.room + 1), ""), start=1):
            self.room -= len(line)
            if self.room < 0:
                raise line_error(number, _("Its row is over %d MB.") % (MAX_ROW_BYTES // MEGABYTE))
            yield line


class Table:
    """An export's header and rows."""

    def __init__(self, file: TextIO, default_zone: tzinfo) -> None:
        self._lines = _Lines(file)
        self._text = iter(self._lines)
        self._above, line, self._delimiter, self.header = _find_header(self._text, default_zone)
        # psql pads its columns and quotes nothing, so there a quotation mark is only text.
        self._is_padded = self._delimiter in "|│" and f" {self._delimiter} " in line

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yields each row below the header, with the number of its first line."""
        width = len(self.header.names)
        reader = csv.reader(
            self._text,
            delimiter=self._delimiter,
            quoting=csv.QUOTE_NONE if self._is_padded else csv.QUOTE_MINIMAL,
            skipinitialspace=True,
            strict=True,
        )
        number = self._above + 1
        try:
            for cells in reader:
                if len(cells) > width and any(cell.strip() for cell in cells[width:]):
                    raise line_error(
                        number, _("It has more cells than the header. Quote its text.")
                    )
                yield number, cells
                number = self._above + reader.line_num + 1
                self._lines.room = MAX_ROW_BYTES
        except csv.Error:
            raise line_error(
                number, _("A quotation mark is out of place, or never closed.")
            ) from None


def _find_header(text: Iterator[str], default_zone: tzinfo) -> tuple[int, str, str, header.Header]:
    """Returns the header's line number, its text, its delimiter and its columns."""
    for number, line in enumerate(islice(text, MAX_HEADER_LINE), start=1):
        if "\x00" in line:
            break  # UTF-16, whose names would match and whose rows would not
        for delimiter in DELIMITERS:
            if found := header.read(_split(line, delimiter), default_zone):
                return number, line, delimiter, found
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
