"""How large the two files may be. Each is checked before anything in the file is parsed."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

MEGABYTE = 1024 * 1024
MAX_BYTES = 256 * MEGABYTE
MAX_LINES = 2_000_000
# A cell or a value of two bytes can take seventy in memory, so size alone is no bound.
MAX_ROW_BYTES = 4 * MEGABYTE
MAX_VALUES = 10_000_000


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValidationError(
            _("The files are over %d MB together. Export fewer columns, or a shorter period.")
            % (MAX_BYTES // MEGABYTE)
        )


def check_lines(lines: int) -> None:
    if lines > MAX_LINES:
        raise ValidationError(
            _("The inbox export has over %s lines. Export a shorter period.") % f"{MAX_LINES:,}"
        )


def check_values(values: int) -> None:
    if values > MAX_VALUES:
        raise ValidationError(
            _("The events file has over %s values. Fetch a shorter run of sequences.")
            % f"{MAX_VALUES:,}"
        )
