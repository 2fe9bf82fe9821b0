"""Removes what the gateway's terms forbid us to keep, before anything is stored, hashed or logged.

No pattern here rescans what a failed match has read more than a fixed number of times, so the
work is linear in the text. When in doubt a pattern takes too much: a lost word of an error page
costs less than a kept bank account.
"""

import math
import re
from functools import lru_cache
from typing import Any

REDACTED = "[redacted]"
MASK = "•"
MAX_DEPTH = 32
LONGEST_KEY_ENDING = 40
LONGEST_LABEL = 100

_SECRET_KEY = (
    r"qr[_ -]?(?:payload|code|data|string)|signature|authorization|cookie|password|passwd"
    r"|secret|(?:secret|api|private)[_-]?key|token"
)
_ACCOUNT_KEY = (
    r"(?:account|acct|acc|promptpay)[_ -]?(?:number|num|no|id)|(?:bank|destination|to)[_ -]?account"
    r"|เลข(?:ที่)?บัญชี"
)
_is_secret_key = re.compile(rf"(?:{_SECRET_KEY})s?\Z", re.IGNORECASE).search
_is_account_key = re.compile(rf"(?:{_ACCOUNT_KEY}|account)s?\Z", re.IGNORECASE).search
_is_quantity_key = re.compile(
    r"(?:amount|balance|fee|total|satang|_at|_ms|time|timestamp|\bts|sequence|version)\Z",
    re.IGNORECASE,
).search

# A quotation mark as JSON, JSON inside JSON, Python, HTML and URLs spell it.
_QUOTE = r"""(?:\\{0,15}["']|&(?:quot|\#34|\#x22|\#39|\#x27);|%2[27])"""
# From a key to its value: in JSON, a header, a query, PHP's dumps, a table, or a list of pairs.
_TO_VALUE = rf"""
    (?: {_QUOTE}? \]? [ \t]{{0,8}} (?:=>|=&gt;|[:=>]|%3A|%3D)
      | \s{{0,32}} </(?:td|th|dt)> (?:\s{{0,32}} <[^<>]{{1,80}}>){{1,3}}
      | {_QUOTE} ,[ ]? (?={_QUOTE}) (?:{_QUOTE} value {_QUOTE} :)?
    )
    (?:\s|%20){{0,32}}+ (?:string\(\d{{1,9}}\)[ ])?
"""
_KEYED = re.compile(
    rf"""
    (?P<key> (?:{_SECRET_KEY}|(?P<account>{_ACCOUNT_KEY})) s? (?>{_TO_VALUE}) )
    (?!\[redacted\])
    (?:
        (?P<quote>{_QUOTE}) (?P<quoted>.*?) (?=(?<!\\)(?P=quote)|\Z)
      | (?P<bare> [\[{{].* | (?(account)[^\s,&<"]+(?:[ ][\d•-]+)*+|[^\r\n&<"]+) )
    )
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_SECRET_VALUE = re.compile(
    r"""
      (?:00020101021|(?<![0-9A-Za-z])000201\d)[^"<\r\n]*?(?=\\*+["<\r\n]|\\|\Z)  # PromptPay
    | sk_(?:live|test)_[\w-]*
    | (?i:bearer)[ ][\w.~+/=-]{8,}
    | eyJ[\w-]{8,}+[\w.-]*                                                       # a JWT
    | v1(?:,|%2C)[ ]?(?:kid|t|s)(?:=|%3D)(?:[^\s"'<\\]|\\+/|(?<=,)[ ])*+         # a signature
    """,
    re.VERBOSE | re.ASCII,
)

_DIGIT = r"(?:\d|\\{1,4}u0[eE]5\d)"  # \d takes Thai digits, and JSON may escape them
_SEPARATOR = r"(?:[ ]?[-\u2010-\u2015][ ]?|[/+\u00a0 ]|&nbsp;|%20)"
_digits = re.compile(_DIGIT)
_SPELT_ACCOUNT = re.compile(r"(?<!\d)\d{3}([-.])\d\1\d{5}\1\d{1,6}")
_is_plain_number = re.compile(r"[\d•xX* .-]+").fullmatch
_NUMBER = re.compile(
    rf"""
      \\u(?!0[eE]5\d)[0-9a-fA-F]{{4}}                                  # an escaped letter
    | (?<![0-9A-Za-z])(?:
          [a-z]{{2,8}}_(?=\d*+[A-Za-z])[0-9A-Za-z]{{20,}}+             # an id
        | [0-9a-fA-F]{{8}}(?:-[0-9a-fA-F]{{4}}){{3}}-[0-9a-fA-F]{{12}} # a UUID
        | (?=\d*+[a-f])[0-9a-f]{{32,128}}+(?![0-9A-Za-z])              # a digest
        | (?:19|2\d)\d\d-[01]\d-[0-3]\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{{1,9}})?)?)?(?![\d-])
        | (?:\d\d?/\d\d?/\d{{4}}|\d{{4}}/\d\d/\d\d)(?![\d/])             # other dates
        | \d++\.\d\d(?![\d.])                                          # an amount
      )
    | (?P<run> {_DIGIT}(?:{_SEPARATOR}?{_DIGIT}){{9,}}+ )
    """,
    re.VERBOSE,
)
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """Replaces the characters that one of the databases can't store."""
    return _UNSTORABLE.sub("\ufffd", text)


def redact_secrets(text: str) -> str:
    """For ids, which may be long numbers: all of `redact_text` but the masking of those."""
    if text.isidentifier():  # as most ids are, and the other patterns all need punctuation
        return _SECRET_VALUE.sub(REDACTED, text)
    text = _SECRET_VALUE.sub(REDACTED, _KEYED.sub(_hide_keyed, storable(text)))
    return _SPELT_ACCOUNT.sub(lambda match: keep_last_four(match[0]), text)


def redact_text(text: str) -> str:
    """Text that is safe to keep, and that both databases can store."""
    return _redact_label(text) if len(text) <= LONGEST_LABEL else _redact_text(text)


def _redact_text(text: str) -> str:
    return _NUMBER.sub(_hide_number, redact_secrets(text))


# Record after record has the same keys, types and short answers.
_redact_label = lru_cache(maxsize=512)(_redact_text)


def redact(value: Any, *, _key: str = "", _depth: int = 0) -> Any:
    """A copy of a JSON value that is safe to keep."""
    if value is None or isinstance(value, bool):
        return value
    _key = _key[-LONGEST_KEY_ENDING:]  # it is tried again for each item of a list
    if _is_secret_key(_key) or _depth > MAX_DEPTH:
        return REDACTED
    if isinstance(value, dict):
        # Headers are often listed as {"name": ..., "value": ...}.
        label = str(value.get("name", value.get("key", "")))
        return {
            redact_text(key): redact(item, _key=label if key == "value" else key, _depth=_depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, list):
        if len(value) == 2 and isinstance(value[0], str) and _is_secret_key(value[0]):
            return [redact_text(value[0]), REDACTED]
        return [redact(item, _key=_key, _depth=_depth + 1) for item in value]
    if _is_account_key(_key):
        return keep_last_four(redact_secrets(str(value)))
    if isinstance(value, str):
        return redact_text(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if abs(value) >= 10**9 and not _is_quantity_key(_key):
        return keep_last_four(str(value))
    return value


def _hide_keyed(match: re.Match[str]) -> str:
    value = match["bare"] or match["quoted"]
    if value in ("", "null"):
        return match[0]
    is_plain_account = match["account"] and _is_plain_number(value)
    hidden = keep_last_four(value) if is_plain_account else REDACTED
    return f"{match['key']}{match['quote'] or ''}{hidden}"


def _hide_number(match: re.Match[str]) -> str:
    return keep_last_four(match[0]) if match["run"] else match[0]


def keep_last_four(text: str) -> str:
    hidden = len(_digits.findall(text)) - 4
    return _digits.sub(MASK, text, count=hidden) if hidden > 0 else text
