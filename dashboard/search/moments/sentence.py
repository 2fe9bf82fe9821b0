"""A sentence whose phrases are taken out one by one, so that the remainder can be checked."""

import re
from enum import IntEnum, auto
from itertools import groupby
from typing import NamedTuple

# These mask a phrase that was read as time, or skipped. No pattern matches across them.
USED, SKIPPED = "\ue000", "\ue001"
FOREIGN = "\ue002"  # masks a letter that is neither English nor Thai

_TIDY = str.maketrans("：．／＋−–—’", ":./+---'", f"\u00ad\u200b\ufeff{USED}{SKIPPED}{FOREIGN}")

_THAI_UNITS = ["หนึ่ง", "สอง", "สาม", "สี่", "ห้า", "หก", "เจ็ด", "แปด", "เก้า"]
_THAI_TENS = ["สิบ", "ยี่สิบ", "สามสิบ", "สี่สิบ", "ห้าสิบ"]
_ENGLISH_UNITS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_ENGLISH_TEENS = [
    *("ten", "eleven", "twelve", "thirteen", "fourteen"),
    *("fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
]
_ENGLISH_TENS = ["twenty", "thirty", "forty", "fifty"]


def _number_words() -> dict[str, int]:
    """Returns the Thai and English words for 1 to 59, each with its value."""
    words = {"นึง": 1}
    for names in (_THAI_UNITS, _ENGLISH_UNITS + _ENGLISH_TEENS):
        words |= {name: value for value, name in enumerate(names, start=1)}
    for tens, name in enumerate(_THAI_TENS, start=1):
        for value, unit in enumerate(["", "เอ็ด", *_THAI_UNITS[1:]]):
            words[name + unit] = 10 * tens + value
    for tens, name in enumerate(_ENGLISH_TENS, start=2):
        for value, unit in enumerate(["", *_ENGLISH_UNITS]):
            words[name + unit] = 10 * tens + value
    return words


_NUMBERS = _number_words()
_THAI_NUMBER = "|".join(sorted((w for w in _NUMBERS if not w.isascii()), key=len, reverse=True))
_ENGLISH_NUMBER = "|".join(
    [
        f"(?:{'|'.join(_ENGLISH_TENS)})(?:[ -]?(?:{'|'.join(_ENGLISH_UNITS)}))?",
        *_ENGLISH_TEENS,
        *_ENGLISH_UNITS,
    ]
)

# The edges of a number, and of an English word. `\b` misses those that touch Thai letters.
START, END = r"(?<!\d)(?<!\d[:.,/])", r"(?!\d|[:.,/]\d)"
WORD, WORD_END = r"(?<![a-z])", r"(?![a-z])"

# The Thai lookahead leaves out hundreds and thousands, and the words สามารถ, ห้าม and ห้าง.
THAI_NUMBER = rf"(?>{_THAI_NUMBER})(?!ร้อย|พัน|หมื่น|แสน|ารถ|(?<=ห้า)[มง](?![กิี.]))"
THAI_HUNDREDS = rf"(?:(?:{_THAI_NUMBER})?(?:ร้อย|พัน|หมื่น|แสน)){{1,4}}(?:{_THAI_NUMBER})?"
NUMBER = rf"(?:{START}\d\d?{END}|{THAI_NUMBER}|{WORD}(?:{_ENGLISH_NUMBER}){WORD_END})"


def pattern(source: str) -> re.Pattern[str]:
    """Compiles a verbose, case-insensitive pattern in which `~` is an optional space."""
    return re.compile(source.replace("~", "[ ]?"), re.VERBOSE | re.IGNORECASE)


def number(text: str) -> int:
    """Returns the value of text that NUMBER matched."""
    return int(text) if text.isdecimal() else _NUMBERS[re.sub("[ -]", "", text.casefold())]


class Kind(IntEnum):
    TIME = auto()
    NOON_OR_MIDNIGHT = auto()
    PART = auto()
    DAY = auto()
    ZONE = auto()


class Span(NamedTuple):
    """A phrase's position in the sentence, and its kind."""

    start: int
    end: int
    kind: Kind


class Sentence:
    """`text` is the tidied sentence. `rest` is a copy with each taken phrase masked."""

    def __init__(self, text: str) -> None:
        tidy = text.translate(_TIDY).replace("เเ", "แ").replace("\u0e4d\u0e32", "\u0e33")
        self.text = " ".join(tidy.split())
        self.rest = "".join(map(_for_matching, self.text))
        self.unclear: list[str] = []
        self.spans: list[Span] = []
        self._unlabelled: list[tuple[int, int]] = []

    def take(self, phrase: re.Pattern[str], mark: str = USED) -> list[re.Match[str]]:
        """Returns the phrase's matches, and masks them so that no later phrase can match there."""
        matches = list(phrase.finditer(self.rest))
        for match in matches:
            self.mark(match, mark)
        return matches

    def skip(self, phrase: re.Pattern[str]) -> None:
        """Takes a phrase that is not about time."""
        self.take(phrase, SKIPPED)

    def mark_unclear(self, match: re.Match[str]) -> None:
        """Takes a phrase that is about time but was not understood."""
        self.mark(match, SKIPPED)
        self.unclear.append(self.text[match.start() : match.end()].strip())

    def mark(self, match: re.Match[str], mark: str) -> None:
        self.cover(*match.span(), mark)
        if mark == USED:
            self._unlabelled.append(match.span())

    def cover(self, start: int, end: int, mark: str) -> None:
        self.rest = self.rest[:start] + mark * (end - start) + self.rest[end:]

    def label(self, kind: Kind) -> None:
        """Sets the kind of each phrase taken since the last call."""
        for start, end in self._unlabelled:
            typed = self.text[start:end]
            if self.rest[start] == USED:
                first = end - len(typed.lstrip())
                self.spans.append(Span(first, start + len(typed.rstrip()), kind))
        self._unlabelled = []

    @property
    def pieces(self) -> list[tuple[str, bool]]:
        """The whole text in pieces, each with whether it was read as part of the time."""
        runs = groupby(zip(self.text, self.rest, strict=True), key=lambda pair: pair[1] == USED)
        return [("".join(char for char, _mark in run), is_used) for is_used, run in runs]


def _for_matching(char: str) -> str:
    """Turns any digit into ASCII, and a letter that is neither English nor Thai into FOREIGN."""
    if char.isdecimal():
        return str(int(char))
    return char if char.isascii() or "ก" <= char <= "๛" or not char.isalpha() else FOREIGN
