"""Checking whether a stored, redacted body came from the record that the gateway now returns.

Redaction versions hide different things, so their outputs can't be compared with each other.
Instead, the stored body is matched against the raw record, with each mark as a wildcard.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from gateway.redaction import names, redact, redact_text
from gateway.redaction.marks import KEY_END, MASK, QUOTE, REDACTED, storable
from gateway.truncation import canonical

MAX_TRIES = 100
MAX_CONTEXT = 200

_ESCAPED_THAI_DIGIT = re.compile(r"\\{1,4}u0[eE]5(\d)")
_DIGIT_OR_MASK = re.compile(rf"[\d{MASK}]")
# The truncation mark, with any partial [redacted] just before it.
_CUT_TEXT = re.compile(r"(?:\[[a-z]{0,8})?… \[cut to [\d,]+ characters\]\Z")
_is_cut_items = re.compile(r"\[cut to \d+ items\]").fullmatch
_has_a_separator = re.compile(r"[:=>,]|%3").search
_has_lines_of_a_key = re.compile(r"\n[0-9A-Za-z+/]{64}|PRIVATE KEY-----").search
_ends_in_first_name = re.compile(
    rf"""
    (?: {names.FIRST_NAMES} | (?:{names.ACCOUNT})s? )
    (?: <[^<>]{{1,80}}> | &\#?\w{{2,5}}; | %\w\w | \W | value | string\(\d+\) )*+ \Z
    """,
    re.IGNORECASE | re.VERBOSE,
).search
_ends_in_next_string = re.compile(rf"{QUOTE},[ ]?{QUOTE}\Z").search
_ends_a_key = re.compile(KEY_END).match
_may_have_been_hidden = re.compile(
    rf"{names.FIRST_NAMES} | {names.ACCOUNT} | bearer", re.IGNORECASE | re.VERBOSE
).search


@dataclass(frozen=True)
class Original:
    """Wraps an unredacted record, so that it can be compared but never shown or stored."""

    _raw: Any = field(repr=False, compare=False)

    def was_stored_as(self, stored: Any, *, is_scrubbed: bool = False) -> bool:
        """Whether some redaction version could have produced `stored` from this record.

        `is_scrubbed` means that a person also removed text from `stored`, which may be any text.
        """
        current = redact(self._raw)
        is_untouched = current == self._raw and not _may_have_been_hidden(canonical(current))
        if is_scrubbed and is_untouched and MASK not in canonical(stored):
            return False  # every redaction would have left it whole, so the digests settle it
        if isinstance(stored, dict) and "[cut]" in stored and stored != current:
            stored = {key: value for key, value in stored.items() if key != "[cut]"}
            if stored.keys() == {"start"}:
                return _fits_text(stored["start"], canonical(current), is_scrubbed=True)
        return _fits(stored, self._raw, current, is_scrubbed)


def could_hide(stored: str, text: str) -> bool:
    """Whether `stored` is `text` with parts of it hidden."""
    return _hidden_spans(stored, text) is not None


def _fits(stored: Any, raw: Any, current: Any, is_scrubbed: bool) -> bool:
    if current == REDACTED or canonical(stored) == canonical(current):
        return True
    if isinstance(stored, dict) and isinstance(raw, dict):
        return _fits_object(stored, raw, current, is_scrubbed)
    if isinstance(stored, list) and isinstance(raw, list):
        if stored and _is_cut_items(str(stored[-1])):
            stored, raw = stored[:-1], raw[: len(stored) - 1]
        return len(stored) == len(raw) and all(
            _fits(*items, is_scrubbed) for items in zip(stored, raw, current, strict=False)
        )
    if isinstance(raw, dict | list):
        return False
    if isinstance(stored, str) and (isinstance(raw, str) or MASK in stored or REDACTED in stored):
        return _fits_text(stored, storable(str(raw)), is_scrubbed=is_scrubbed)
    return canonical(stored) == canonical(raw)


def _fits_object(
    stored: dict[str, Any], raw: dict[str, Any], current: dict[str, Any], is_scrubbed: bool
) -> bool:
    """Matches two objects. Keys are redacted too, and if two collide the last value wins."""
    is_cut = bool(_is_cut_items(str(stored.get("…"))))
    marked = [key for key in stored if MASK in key or REDACTED in key][:MAX_TRIES]
    raw_keys = {}
    for key in raw:
        spellings = (key, redact_text(key), *marked)
        fitting = (each for each in spellings if each in stored and could_hide(each, storable(key)))
        if (stored_key := next(fitting, None)) is not None:
            raw_keys[stored_key] = key
        elif not is_cut:
            return False
    if len(raw_keys) != len(stored) - is_cut:
        return False
    last_of = {redact_text(key): key for key in raw}
    for stored_key, key in raw_keys.items():
        is_kept = last_of[redact_text(key)] == key
        value = current[redact_text(key)] if is_kept else redact(raw[key])
        if not _fits(stored[stored_key], raw[key], value, is_scrubbed):
            return False
    return True


def _fits_text(stored: str, raw: str, *, is_scrubbed: bool) -> bool:
    if redact_text(stored) == redact_text(raw):
        return True
    if cut := _CUT_TEXT.search(stored):
        return could_hide(stored[: cut.start()] + REDACTED, raw)
    spans = _hidden_spans(stored, raw)
    if spans is None:
        return False
    if is_scrubbed or _has_lines_of_a_key(raw):  # versions split a private key differently
        return True
    # A mark must not excuse words that were put in its place or beside it. It may stand only for
    # what an earlier rule took too much of, or for what today's hides as well.
    text = _plain_digits(raw)
    current = redact_text(text)
    hidden_today = {place for span in _hidden_spans(current, text) or [] for place in range(*span)}
    parts, kept_from, is_overredacted = [], 0, False
    for start, end in spans:
        # Hiding too much changed how the rest was read, so later marks can't be judged.
        is_overredacted = is_overredacted or _may_be_overredacted(text, start, end)
        is_excused = is_overredacted or (start < end and hidden_today.issuperset(range(start, end)))
        parts += [text[kept_from:start], text[start:end] if is_excused else REDACTED]
        kept_from = end
    return redact_text("".join([*parts, text[kept_from:]])) == current


def _may_be_overredacted(text: str, start: int, end: int) -> bool:
    """Whether an earlier redaction version may have hidden this span needlessly."""
    before, hidden = text[max(start - MAX_CONTEXT, 0) : start], text[start:end]
    if hidden.lower().startswith("bearer "):
        return hidden.count(" ") == 1
    if _ends_in_next_string(before) and _ends_a_key(text, end):
        return not re.search(QUOTE, hidden)  # one key, taken for the second of a pair
    is_enclosed = hidden.startswith(("[", "{")) or before.endswith(("'", '"', ";", "%22", "%27"))
    name = _ends_in_first_name(before)
    return bool(name and _has_a_separator(name[0])) and (is_enclosed or "\n" not in hidden)


def _hidden_spans(stored: str, text: str) -> list[tuple[int, int]] | None:
    """Returns the span of `text` behind each [redacted], or None if the rest differs."""
    text = _plain_digits(text)
    outline = _DIGIT_OR_MASK.sub("0", text)
    first, *others = _plain_digits(stored).split(REDACTED)
    if not _matches_at(first, text, 0) or (not others and len(first) != len(text)):
        return None
    spans, position = [], len(first)
    for number, piece in enumerate(others, start=1):
        earliest = max(position, len(text) - len(piece)) if number == len(others) else position
        found = _find(piece, text, outline, earliest)
        if found is None:
            return None
        spans.append((position, found))
        position = found + len(piece)
    return spans


def _find(piece: str, text: str, outline: str, start: int) -> int | None:
    """Finds a piece of stored text. Masked numbers are sought in `outline`, where digits are 0."""
    if MASK in piece:
        within, wanted = outline, _DIGIT_OR_MASK.sub("0", piece)
    else:
        within, wanted = text, piece
    for _ in range(MAX_TRIES):
        found = within.find(wanted, start)
        if found < 0:
            return None
        if _matches_at(piece, text, found):
            return found
        start = found + 1
    return None


def _matches_at(piece: str, text: str, start: int) -> bool:
    there = text[start : start + len(piece)]
    if there == piece:
        return True
    return len(there) == len(piece) and all(
        ours == theirs or (ours == MASK and theirs.isdecimal())
        for ours, theirs in zip(piece, there, strict=True)
    )


def _plain_digits(text: str) -> str:
    """Unescapes Thai digits, because one mask replaces a whole escape sequence."""
    return _ESCAPED_THAI_DIGIT.sub(lambda match: chr(0x0E50 + int(match[1])), text)
