"""Both files are held in memory, so that neither is ever on the disk."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

MEGABYTE = 1024 * 1024
MOST_BYTES = 256 * MEGABYTE
MOST_LINES = 2_000_000


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValidationError(
            _("The files are over %d MB together. Export fewer columns, or a shorter period.")
            % (MOST_BYTES // MEGABYTE)
        )


def check_lines(content: bytes) -> None:
    if (content.count(b"\n") or content.count(b"\r")) > MOST_LINES:
        raise ValidationError(
            _("The inbox export has over %s lines. Export a shorter period.") % f"{MOST_LINES:,}"
        )
