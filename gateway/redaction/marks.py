"""The marks that redaction leaves, and patterns for punctuation in each kind of escaping."""

import json
import re
from collections.abc import Iterable

REDACTED = "[redacted]"
MASK = "•"

# A quotation mark as JSON, JSON inside JSON, Python, HTML and URLs spell it.
QUOTE = r"""(?:\\{0,15}["'`]|&(?:amp;)?(?:quot|apos|\#0?3[49]|\#x2[27]);|%2[27]|\\{1,4}u002[27])"""
LT, GT = r"(?:<|&lt;|\\{1,4}u003[cC])", r"(?:>|&gt;|\\{1,4}u003[eE])"
LINE_BREAK = r"(?:[\r\n]|\\{1,8}[rn]|%0[AaDd]|<br[ ]?\\?/?>)"
SPACE = r"(?:\s|\\{1,8}[rnt]|%20|&nbsp;)"
ARROW = rf"(?:={GT}|%3[Dd]%3[Ee])"
# What follows a quoted string that is a key.
KEY_END = rf"{QUOTE}{SPACE}{{0,32}}+(?::|%3[Aa]|{ARROW})"
# \d takes Thai digits, and JSON may escape them.
DIGIT = r"(?:\d|\\{1,4}u0[eE]5\d)"

_DIGIT = re.compile(DIGIT)
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def thai(*words: str) -> str:
    """Returns a pattern that matches any of the words, plain or JSON-escaped."""
    escaped = [json.dumps(word).strip('"').replace("\\", r"\\{1,4}") for word in words]
    return "|".join([*words, *escaped])


def unmasked(text: str) -> str:
    """Replaces each mask with a digit, so that a partly masked key is still recognized."""
    return text.replace(MASK, "7")


def hide_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    return replace_spans(text, ((start, end, REDACTED) for start, end in spans))


def replace_spans(text: str, replacements: Iterable[tuple[int, int, str]]) -> str:
    parts, kept_from = [], 0
    for start, end, replacement in replacements:
        parts += [text[kept_from:start], replacement]
        kept_from = end
    return "".join([*parts, text[kept_from:]])


def storable(text: str) -> str:
    """Replaces the characters that one of the databases can't store."""
    return _UNSTORABLE.sub("\ufffd", text)


def keep_last_four(text: str) -> str:
    hidden = len(_DIGIT.findall(text)) - 4
    return _DIGIT.sub(MASK, text, count=hidden) if hidden > 0 else text
