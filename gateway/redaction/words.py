"""Telling an explanation in words from a generated value or a password."""

import re
from collections.abc import Iterator

from gateway.redaction.marks import hide_spans, thai, unmasked

MAX_LOOKAHEAD = 200
MIN_RANDOM_LENGTH = 16

# Letters that no word has: six consonants in a row, or six that are all hexadecimal.
_PART = r"(?![a-f]{6,18}(?![a-z]))(?![a-z]{0,18}[b-df-hj-np-tv-xz]{6})[A-Z]?[a-z]{1,18}"
_WORD = (
    rf"(?:{_PART}(?:(?:[_.'’-]|&\#?\w{{2,5}};|(?=[A-Z][a-z]{{3}})){_PART}){{0,7}}|[\u0e01-\u0e4e]+)"
)
_STOP = r"(?=[.,;:!?)]*(?:[\s<\"']|\\|&\#?\w{2,5};|%20|…|\Z))"
_ACRONYM = r"(?:[A-Z]{1,8}(?:[_-][A-Z]{2,12}){0,4}-?\d{0,3}|v?\d{1,3}|NaN)"

# Starts with an ordinary word.
is_prose = re.compile(
    rf"""
      \(? (?:{_ACRONYM}[ ]){{0,3}} {_WORD} {_STOP}
    | [A-Z]{{2,12}}(?:_[A-Z]{{2,12}}){{1,4}} {_STOP}              # a code, such as END_OBJECT
    | t=\d{{10}} (?=,?[ ]{_WORD}[ ])
    | \\{{1,4}}u0[eE][0-4] | [\u0e01-\u0e4e]                      # Thai
    | (?:[^\s\[{{]|[^\w\s]{{2,3}}|&\#?\w{{2,5}};) {_STOP} (?!\\?["'])  # a stray character
    | [\[{{] (?:[ ]{_WORD}[ ]|\Z) | <
    """,
    re.VERBOSE,
).match
# One ordinary word, or several joined, as in `webhook_url`.
is_name = re.compile(_WORD).fullmatch
# Two or more ordinary words, and nothing else.
is_sentence = re.compile(
    rf"{_WORD}(?:[,:]?[ ](?:{_WORD}|{_ACRONYM})){{1,40}}[.!]?", re.VERBOSE
).fullmatch
# Starts as a message about a value does: "must be", "is missing".
is_complaint = re.compile(
    rf"""
    (?: (?: is|was|has|must|can(?:not|'t)?|could|should|does|did|may|not?|yes|too|the|this|an?
          | required|missing|invalid|incorrect|wrong|empty|blank|expired|expected|unknown|unset
          | mismatch|malformed|failed|unable|denied|rejected|field|value|authentication|header
          | undefined|permission|access|error
        ) (?=[.,;:)]*(?:[\s<"']|\\|&\#?\w{{2,5}};|\Z))
      | {thai("ไม่", "ต้อง", "กรุณา", "หมดอายุ", "ผิด")}
    )
    """,
    re.VERBOSE | re.IGNORECASE,
).match
# Starts as a program's report of why it could not get a value.
is_failure = re.compile(
    rf"""
      (?:open|read|stat)[ ]\\{{0,8}}/                                     # Go, of a file
    | (?:[a-z]{{2,20}}\.){{0,8}} (?:[A-Z][a-z]{{1,18}}){{1,8}} (?:Exception|Error) {_STOP}
    | (?: [A-Z]{{2,12}}(?:_[A-Z]{{2,12}}){{1,4}} | kid=[\w-]{{1,20}} )
      [ ](?:is[ ]|was[ ])? (?:not|missing|empty|unset|unknown|undefined|required|expired) \b
    """,
    re.VERBOSE,
).match
_STATES = {"expired", "invalid", "missing", "required", "revoked", "malformed", "mismatch"}
starts_like_a_password = re.compile(
    r"(?:\d{4,8}|(?=\S{0,40}\d)(?=\S{0,40}[A-Za-z])(?![a-z]{2,4}_|(?i:sha|utf|aes|rsa|base))"
    r"[\w!@#$%^*+-]{6,})(?=[.,;)]?(?:[\s<\"']|\\|&\#?\w{2,5};|\Z))",
    re.ASCII,
).match

# A message about a signature or a key often quotes it: "expected 5f3a…, got 9bc1…".
_MENTION = re.compile(
    r"(?:[Ss]ignature|SIGNATURE|[Tt]oken|[Ss]ecret|HMAC|[Hh]mac|API[ ]key|[Aa]pi[ ]key|ลายเซ็น)"
    r"[^\r\n]*"
)
_RUN = re.compile(r"(?<![\w+/-])(?:[\w+/-]|\\{1,8}/){16,}+={0,2}", re.ASCII)
_ends_in_harmless_label = re.compile(
    r"(?:(?<![A-Za-z])(?i:id)|Id|(?i:idempotency.key|commit|cursor))\W{1,12}\Z"
).search
_is_id = re.compile(
    r"[a-z]{2,8}_[0-9A-Z]+|(?:evt|whd|whep|req|dep)_\w+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
).fullmatch
_is_hexadecimal = re.compile(r"(?=\d*[a-f])[0-9a-f]+", re.IGNORECASE).fullmatch
_stretches = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+").findall


def is_token_state(text: str) -> bool:
    """Whether the text is a single word that says what is wrong with a token."""
    return text.lower() in _STATES


def is_random(text: str) -> bool:
    """Whether the text looks like a key. Paths and class names have longer runs of letters."""
    if len(text) < MIN_RANDOM_LENGTH or " " in text or _is_id(text):
        return False
    if _is_hexadecimal(text):
        return True
    has_both_cases = not text.islower() and not text.isupper()
    is_one_piece = text.isalnum() and not text.isdecimal()
    return (has_both_cases or is_one_piece) and len(_stretches(text)) * 3 > len(text)


def hide_quoted_keys(text: str) -> str:
    """Hides what looks like a key in the rest of any line that mentions one."""
    return hide_spans(text, _quoted_keys(unmasked(text)))


def _quoted_keys(text: str) -> Iterator[tuple[int, int]]:
    for line in _MENTION.finditer(text):
        for run in _RUN.finditer(text, *line.span()):
            is_labelled = _ends_in_harmless_label(text[max(run.start() - 24, 0) : run.start()])
            if not is_labelled and is_random(run[0].rstrip("=")):
                yield run.span()
