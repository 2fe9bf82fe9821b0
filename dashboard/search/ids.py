"""Finding ids in pasted text, however they were wrapped, joined or capitalised."""

import re
from collections.abc import Iterable

from gateway.schemas import is_usable_id

_WRAPPING = " \t\r\n\"'`“”‘’<>()[]{},;.\u200b\ufeff"
_EDGE = r"(?<![0-9A-Za-z])"
_WEBHOOK_PREFIX = r"(?:evt|whd|whep)_"

# Text that is clearly an id, so search reports it if not found. `took_ms` and `evt_type` are not.
ID = re.compile(
    rf"""
      {_WEBHOOK_PREFIX} (?!(?:ids?|type|name)\b) (?:(?!{_WEBHOOK_PREFIX})[0-9a-z])+
    | {_EDGE} (?:req|act|dep)_ (?=[a-z]*[0-9]|(?-i:[A-Z]+\b(?![=:"]))) [0-9a-z]+
    | {_EDGE} [a-z]{{2,8}}_ (?=[a-z]*[0-9]) (?:(?!{_WEBHOOK_PREFIX})[0-9a-z]){{8,}}
    | {_EDGE} [0-9a-f]{{8}} (?:-[0-9a-f]{{4}}){{3}} -[0-9a-f]{{12}}
    | {_EDGE} (?<!-) [a-z]{{2,8}}- (?=[0-9a-z]*[0-9]) [0-9a-z]{{6,}} (?:-[0-9a-z]+)*
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_WORD = re.compile(r"[0-9A-Za-z](?:[0-9A-Za-z_-]*[0-9A-Za-z])?")
_PREFIXED = re.compile(rf"{_EDGE}[A-Za-z]{{2,8}}_[0-9A-Za-z]+|[0-9A-Za-z-]{{16,}}")
MIN_UNPREFIXED_LENGTH = 8
# The escapes of JSON, URLs and Markdown. `\req_` is a path, not a carriage return.
_ESCAPE = re.compile(
    r"""
      \\{1,4}u(?P<code>[0-9a-fA-F]{4}) | (?:%|\\{1,4}x)(?P<byte>[0-9a-fA-F]{2})
    | \\{1,4}(?P<literal>[_-]) | \\{1,4}(?!req_)[nrt]
    """,
    re.VERBOSE,
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")


def unwrap(text: str) -> str:
    return text.strip(_WRAPPING)


def unescape(text: str) -> str:
    """Decodes escapes and removes invisible characters, either of which could hide an id."""
    return _INVISIBLE.sub("", _ESCAPE.sub(_escaped_character, text))


def _escaped_character(match: re.Match[str]) -> str:
    if digits := match["code"] or match["byte"]:
        return chr(int(digits, 16))
    return match["literal"] or " "


def words_in(text: str) -> list[str]:
    """Returns the words that could be or contain ids. The gateway promises no shape for ids."""
    return [
        word
        for word in dict.fromkeys(_WORD.findall(unescape(text)))
        if "_" in word or (len(word) >= MIN_UNPREFIXED_LENGTH and not word.isalpha())
    ]


def parts_of(word: str) -> list[str]:
    """Returns the ids that may be embedded in a word, such as `retry_evt_01K3`."""
    return ID.findall(word) or _PREFIXED.findall(word)


def candidates(text: str) -> list[str]:
    """Returns the whole text, and each word or part of a word, that could be an id."""
    words = words_in(text)
    every = [unwrap(text), *words, *(part for word in words for part in parts_of(word))]
    return [each for each in dict.fromkeys(every) if is_usable_id(each)]


def spellings(ids: Iterable[str]) -> list[str]:
    """Returns each id as typed and in the usual letter cases, so that an index can find it."""
    every = []
    for each in ids:
        every += [each, in_gateway_case(each), each.lower(), each.upper()]
    return list(dict.fromkeys(every))


def in_gateway_case(text: str) -> str:
    prefix, underscore, rest = text.partition("_")
    return prefix.lower() + underscore + rest.upper()
