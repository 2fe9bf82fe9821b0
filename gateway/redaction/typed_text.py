"""Redaction for the text that people type: notes, reasons, tickets and references.

This is narrower than for error pages: only keys, QR payloads and possible account numbers go.
"""

import re
from http import HTTPStatus
from itertools import pairwise

from gateway.redaction import shapes
from gateway.redaction.marks import REDACTED, keep_last_four, storable
from gateway.redaction.numbers import BANKS, MIN_ACCOUNT_DIGITS

_SECRET = re.compile(
    shapes.KEYS
    + r"""
      # A PromptPay payload, which may hold spaces: up to its checksum, or else the line's end.
    | 000201 (?:01021[12] | \d{4}00\d\dA0) (?:[^\r\n]{0,512}?6304[0-9A-Fa-f]{4}\b | [^\r\n]*)
    | eyJ(?:(?!eyJ)[\w-]){8,}+(?:eyJ|\.)[\w.-]*                             # a JWT
    | v1,[ ]?(?:kid|t|s)=(?:[\w+/=-]|,[ ]?(?=\w{1,3}=))*+                    # a signature
    """,
    re.VERBOSE | re.ASCII,
)
_NAMED_VALUE = re.compile(
    r"""
    (?P<name>
        (?: (?:signature|password|passwd|pwd|secret|token|qr[_ ]?payload|รหัสผ่าน
              |(?:secret|api|app|private|signing)[_ -]?key)
            (?P<in_json>\\{0,15}")? '? [ ]{0,3} (?:=>|[:=]|[ ]is[ ])
          | \b(?:bearer|basic)[ ] )
        [ ]{0,3} (?:\\{0,15}["'])?
    )
    (?P<value> [!#-&(-~]{6,}+ )
    """,
    re.VERBOSE | re.IGNORECASE,
)
# After "signature:" people write words, days and ids far more often than a signature.
_is_readable = re.compile(
    r"""
    [(\[]?
    (?: (?:[A-Z]?[a-z]+|[A-Z]+) (?:[_/-](?:[A-Z]?[a-z]+|[A-Z]+))*
      | \d{1,4} (?:[-/.:]\d{1,4}){1,2}
      | (?i:(?:hmac[-_]?)?(?:sha|md|hs|rs|es)[-_]?\d{1,3})
      | (?:evt|whd|whep|whk|req|dep)_\w+
    )
    [)\]]? [.,;:!?]*
    """,
    re.VERBOSE,
).fullmatch

_ONE_DATE_OR_AMOUNT = r"""
    (?: \d{4}[-/][01]?\d[-/][0-3]?\d | [0-3]?\d[-/.][01]?\d[-/.](?:20|25)\d\d
      | [0-3]\d\.[01]\d\.\d\d | [0-2]?\d:\d\d(?::\d\d)? | \d{1,9}\.\d\d
    )
"""
_DATE_OR_AMOUNT = rf"{_ONE_DATE_OR_AMOUNT} (?:-{_ONE_DATE_OR_AMOUNT})? (?![-/.]?\d)"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_NUMBER = re.compile(
    rf"""
      (?<![0-9A-Za-z]) [0-9a-fA-F]{{8}} (?:-[0-9a-fA-F]{{4}}){{3}} - [0-9a-fA-F]{{12}}  # a UUID
    | (?<![0-9A-Za-z]) (?=\d*+[a-f]) [0-9a-f]{{32,128}}+                                # a digest
    | {_DATE_OR_AMOUNT}
    | {_OCTET} (?:\.{_OCTET}){{3}} (?![-/.]?\d)                                   # an IP address
    | (?P<prefix> (?i:a/c)[-_\#]? | (?i:ticket|order|case|invoice|ref)[ ]\# | [A-Za-z]++ [-_\#]? )?
      (?P<run> \d++ (?:
          (?: [-\u2010-\u2015/.] | [ ][-\u2010-\u2015][ ] | [ \u00a0](?!{_DATE_OR_AMOUNT}) ) \d++
      )*+ )
    | [A-Za-z]++
    """,
    re.VERBOSE,
)
# Digits that follow one of these are an account, however they are joined to it.
_is_account_prefix = re.compile(
    rf"(?:acc|acct|account|ac|a/c|no|tel|phone|{BANKS})[-_#]?",
    re.IGNORECASE,
).fullmatch
_ends_in_sequence_word = re.compile(r"(?:seq(?:uence)?s?|ลำดับ(?:ที่)?)[:. ]*\Z", re.IGNORECASE).search
_STATUSES = {str(status.value) for status in HTTPStatus}
_groups = re.compile(r"\d+").findall


def redact_reference(text: str) -> str:
    """Redacts a ticket, reference or id field. Digits are never masked."""
    return shapes.hide_matches(_SECRET, _NAMED_VALUE.sub(_hide_named_value, storable(text)))


def redact_prose(text: str) -> str:
    """Redacts a note or a reason, and masks possible account numbers."""
    return _NUMBER.sub(_hide_account, redact_reference(text))


def _hide_named_value(match: re.Match[str]) -> str:
    value = match["value"]
    if _is_readable(value) and not match["in_json"]:
        return match[0]
    # A key with a shape of its own may run on past a space, and is taken whole afterwards.
    if _SECRET.match(match.string, match.start("value")):
        return match[0]
    return match["name"] + REDACTED + value[len(value.rstrip(".,;\\")) :]


def _hide_account(match: re.Match[str]) -> str:
    prefix, run = match["prefix"] or "", match["run"] or ""
    kept = ""
    if prefix and not _is_account_prefix(prefix):
        # The prefix makes a reference of the digits that are joined to it, up to the first space.
        reference, space, run = run.partition(" ")
        kept = reference + space
    groups = _groups(run)
    if sum(map(len, groups)) < MIN_ACCOUNT_DIGITS:
        return match[0]
    if _are_statuses_or_amounts(run.split(" ")):
        return match[0]
    words_before = match.string[max(match.start() - 20, 0) : match.start()]
    if _are_sequences(groups, is_named=bool(_ends_in_sequence_word(words_before))):
        return match[0]
    return prefix + kept + keep_last_four(run)


def _are_statuses_or_amounts(words: list[str]) -> bool:
    """Whether the words are a list such as 502 502 503 504, or 500 1000 1500."""
    if all(word in _STATUSES for word in words):
        return True
    return all(re.fullmatch(r"[1-9]\d{0,4}[05]0", word) for word in words)


def _are_sequences(groups: list[str], *, is_named: bool) -> bool:
    """Whether the numbers are a range or a list of sequences, such as 104233-104890."""
    if any(len(group) >= MIN_ACCOUNT_DIGITS or group.startswith("0") for group in groups):
        return False
    numbers = [int(group) for group in groups]
    if not all(one < other for one, other in pairwise(numbers)):
        return False
    are_close = numbers[0] >= 10_000 and numbers[-1] < 2 * numbers[0]
    return is_named or are_close
