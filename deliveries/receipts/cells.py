"""Parses the cells of an inbox export. An ambiguous value is never guessed at."""

import re
import string
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo

from django.core.exceptions import ValidationError

from gateway.redaction import redact_text

# Reads a date as people type it, day first, or raises ValidationError.
DateParser = Callable[[str, tzinfo], datetime]

MAX_SEQUENCE_DIGITS = 18
MAX_QUOTE_LENGTH = 40
_PADDING = string.whitespace + "\x00\u00a0\u202f\u200b\u200e\u200f\ufeff"
_NULL_WORDS = {"", "null", "(null)", "\\n", "none", "nan", "n/a", "#n/a", "na", "-", "–", "—"}

_as_text = re.compile(r"""="(.*)"|'(.*?)'?""").fullmatch
_whole = re.compile(r"\+?(\d+|\d{1,3}([,. '’\u00a0\u202f])\d{3}(?:\2\d{3})*)(?:[.,]00?)?").fullmatch
_scientific = re.compile(r"(\d)[.,](\d+)[Ee]\+?(\d\d?)").fullmatch
_one_or_a_thousand = re.compile(r"\d{1,3}\.000").fullmatch
_day_and_month = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(?=\d{4})").match
_half_day = re.compile(r"\s*([AP])M$", re.IGNORECASE).search
_zone_name = re.compile(r"\s*(?:UTC|GMT)$")


def plain(cell: str) -> str:
    """Returns a cell without padding, or the marks by which a spreadsheet keeps it as text."""
    text = cell.strip(_PADDING)
    if text.startswith(("=", "'")) and (match := _as_text(text)):
        text = match[1] or match[2] or ""
    return "" if len(text) < 7 and text.lower() in _NULL_WORDS else text


def quoted(cell: str) -> str:
    """Returns a cell redacted and shortened, so that it is safe to show and to store."""
    return "".join(filter(str.isprintable, redact_text(cell)[:MAX_QUOTE_LENGTH]))


def is_rounded(text: str) -> bool:
    """Whether a spreadsheet has turned a long number into the likes of 2.02608E+14."""
    return "E+" in text and _scientific(text) is not None


def sequence(text: str) -> int | None:
    """Returns the whole number in a cell, or None if it has lost digits, as 1.2E+11 has."""
    digits = text if text.isdecimal() else _digits(text)
    return int(digits) if 0 < len(digits) <= MAX_SEQUENCE_DIGITS else None


def _digits(text: str) -> str:
    if (match := _scientific(text)) and len(match[2]) == int(match[3]):
        return match[1] + match[2]
    if (match := _whole(text)) and not _one_or_a_thousand(text):
        return "".join(filter(str.isdecimal, match[1]))
    return ""


def time(text: str, zone: tzinfo, parse: DateParser) -> datetime | None:
    """Returns the time in a cell, or None if it is unreadable or ambiguous."""
    if text.isdecimal():
        is_epoch = len(text) in (10, 13)
        return datetime.fromtimestamp(int(text[:10]), UTC) if is_epoch else None
    try:
        found = datetime.fromisoformat(text)
    except ValueError:
        return _typed_time(text, zone, parse)
    if not 1970 <= found.year < 2400:
        return _typed_time(text, zone, parse)
    return found if found.tzinfo else found.replace(tzinfo=zone)


def _typed_time(text: str, zone: tzinfo, parse: DateParser) -> datetime | None:
    # A spreadsheet writes the day or the month first, as its computer is set.
    if match := _day_and_month(text):
        one, other = int(match[1]), int(match[3])
        if one != other and max(one, other) <= 12:
            return None
        text = f"{max(one, other)}/{min(one, other)}/{text[match.end() :]}"
    half = _half_day(text)
    try:
        found = parse(_zone_name.sub("Z", text[: half.start()] if half else text), zone)
    except ValidationError:
        return None
    if half:
        hour = found.hour % 12 + (12 if half[1] in "Pp" else 0)
        found += timedelta(hours=hour - found.hour)
    return found
