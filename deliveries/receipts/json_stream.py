"""JSON that is too long to parse at once. The `json` module reads each part of it."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

WINDOW = 256 * 1024
# An error this near the end of the window may be only a word or an escape that was cut in two.
_LONGEST_TOKEN = 16

_decode = json.JSONDecoder().raw_decode
_next_mark = re.compile(r"[^ \t\r\n]").search


class TooLongError(Exception):
    """The next value runs past the window. It can still be read, whole or in parts."""


class JsonStream:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._window, self._place = "", 0
        self._lines_passed = 0
        self._has_more = True

    def peek(self) -> str:
        """The next mark that is not a space, or nothing at the end."""
        while not (found := _next_mark(self._window, self._place)) and self._has_more:
            self._place = len(self._window)
            self._read_on()
        self._place = found.start() if found else len(self._window)
        return found[0] if found else ""

    def take(self, mark: str) -> bool:
        """Steps over the mark, if it is next."""
        is_next = self.peek() == mark
        self._place += is_next
        return is_next

    def short_value(self) -> Any:
        self.peek()
        if self._has_more and len(self._window) - self._place < WINDOW // 2:
            self._read_on()
        try:
            value, self._place = _decode(self._window, self._place)
        # The parser's errors hold the text, so they are cut off with `from None`.
        except json.JSONDecodeError as error:
            is_near_end = error.pos > len(self._window) - _LONGEST_TOKEN
            if self._has_more and (is_near_end or error.msg.startswith("Unterminated string")):
                raise TooLongError from None
            raise self._problem(error.pos) from None
        except (ValueError, RecursionError):
            raise self._problem(self._place) from None
        return value

    def value(self) -> Any:
        while True:
            try:
                return self.short_value()
            except TooLongError:
                self._read_on()

    def elements(self) -> Iterator[None]:
        """Stops before each element of a list, for the caller to read it."""
        return self._parts("[", "]")

    def keys(self) -> Iterator[str]:
        """Stops after each key of an object, for the caller to read its value."""
        for _member in self._parts("{", "}"):
            if self.peek() != '"':
                raise self._problem(self._place)
            key = self.value()
            self._expect(":")
            yield key

    def _parts(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        if not self.take(closing):
            yield
            while self.take(","):
                yield
            self._expect(closing)

    def _expect(self, mark: str) -> None:
        if not self.take(mark):
            raise self._problem(self._place)

    def _read_on(self) -> None:
        """At least doubles what is unread, so that a long value is parsed only a few times."""
        self._lines_passed += self._window.count("\n", 0, self._place)
        unread = self._window[self._place :]
        more = self._file.read(max(WINDOW, len(unread)))
        self._window, self._place, self._has_more = unread + more, 0, bool(more)

    def _problem(self, place: int) -> ValidationError:
        return ValidationError(
            _(
                "Line %d of the events file is not JSON, or is cut off. "
                "Save the whole body of the reply, as UTF-8."
            )
            % (self._lines_passed + self._window.count("\n", 0, place) + 1)
        )
