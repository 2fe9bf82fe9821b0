"""The limits on a reconciliation's two files, which are checked as the files are read."""

from collections.abc import Iterable, Iterator

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from gateway.parsing import max_value_count

MEGABYTE = 1024 * 1024
CHUNK_BYTES = 64 * 1024
MAX_BYTES = 256 * MEGABYTE
MAX_LINES = 2_000_000
# A cell of two bytes can take seventy in memory, so the file's size alone is no bound.
MAX_ROW_BYTES = 4 * MEGABYTE
MAX_VALUES = 10_000_000


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValidationError(
            _("The files are over %d MB together. Export fewer columns, or a shorter period.")
            % (MAX_BYTES // MEGABYTE)
        )


def limit_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    line_feeds = returns = 0
    for chunk in chunks:
        line_feeds += chunk.count(b"\n")
        returns += chunk.count(b"\r")
        if (line_feeds or returns) > MAX_LINES:
            raise ValidationError(
                _("The inbox export has over %s lines. Export a shorter period.") % f"{MAX_LINES:,}"
            )
        yield chunk


def limit_values(chunks: Iterable[bytes]) -> Iterator[bytes]:
    values = 1
    for chunk in chunks:
        values += max_value_count(chunk) - 1
        if values > MAX_VALUES:
            raise ValidationError(
                _("The events file has over %s values. Fetch a shorter run of sequences.")
                % f"{MAX_VALUES:,}"
            )
        yield chunk
