"""How large the two files may be. Each is checked before anything in the file is parsed."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

MEGABYTE = 1024 * 1024
MOST_BYTES = 256 * MEGABYTE
MOST_LINES = 2_000_000
# A cell or a value of two bytes can take seventy in memory, so size alone is no bound.
LONGEST_ROW = 4 * MEGABYTE
MOST_VALUES = 10_000_000


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValidationError(
            _("The files are over %d MB together. Export fewer columns, or a shorter period.")
            % (MOST_BYTES // MEGABYTE)
        )


def check_lines(lines: int) -> None:
    if lines > MOST_LINES:
        raise ValidationError(
            _("The inbox export has over %s lines. Export a shorter period.") % f"{MOST_LINES:,}"
        )


def check_values(values: int) -> None:
    if values > MOST_VALUES:
        raise ValidationError(
            _("The events file has over %s values. Fetch a shorter run of sequences.")
            % f"{MOST_VALUES:,}"
        )
