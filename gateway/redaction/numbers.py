"""Masking what may be an account number: any run of ten or more digits.

A Unix time and an order number are such runs too, and their digits can't tell them from an
account's. So a run stays readable only if the words beside it say what it is.
"""

import re

from gateway.redaction.marks import DIGIT, keep_last_four, thai

MIN_ACCOUNT_DIGITS = 10
MAX_CONTEXT = 60

SPELT_ACCOUNT = re.compile(r"(?<!\d)\d{3}([-.])\d\1\d{5}\1\d{1,6}")
BANKS = (
    "promptpay|bank|ktb|scb|bbl|kbank|bay|ttb|tmb|gsb|baac|uob|cimb|kkp|ghb|tisco|kasikorn"
    "|kasikornbank|kplus|krungthai|krungsri|bangkokbank|bualuang|thanachart|truemoney"
)

_SEPARATOR = r"(?:[ ]?[-\u2010-\u2015][ ]?|[/+\u00a0 ]|&nbsp;|%20)"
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
    | (?P<run> {DIGIT}(?:{_SEPARATOR}?{DIGIT}){{9,}}+ )
    """,
    re.VERBOSE,
)
_has_a_run = re.compile(rf"{DIGIT}(?:{_SEPARATOR}?{DIGIT}){{9}}").search
# Three or more groups, but not an IP address or a version such as Chrome/120.0.6099.109.
_DOTTED = re.compile(
    r"(?<![\d/v])(?<!\d\.)(?!\d{1,3}(?:\.\d{1,3}){3}(?!\d)|\d+\.0\.)\d{1,6}(?:\.\d{1,7}){2,4}(?!\d)"
)

# In seconds or milliseconds, from 2017 to 2039.
_TIME = r"(?:1[5-9]|2[01])[0-9]{8}(?:[0-9]{3})?"
_are_times = re.compile(rf"{_TIME}(?:(?: [-+] | )(?:{_TIME}|[0-9]{{1,3}}))*+").fullmatch
_CLUE = re.compile(
    rf"""
      (?P<account> account | acct | payee | beneficiar | recipient | transfer | citizen | phone
        | (?<![a-z])(?:acc|a/c|tel|{BANKS})(?![a-z]) | {thai("บัญชี", "พร้อมเพย์", "โอน", "ธนาคาร")} )
    | time(?!out|d) | epoch | unix | expir | toleran | skew | replay | clock
    | {thai("เวลา", "หมดอายุ")}
    | (?<![a-z])(?:ts|now|exp|iat|nbf|date|stale|too[ ](?:old|new)|future|ago|seconds)(?![a-z])
    | (?<![a-z])(?:t|at|since|until|before|after|created|updated|issued|signed|sent|received|reset)
      \W{{0,12}}\Z
    """,
    re.VERBOSE,
)
_has_a_fraction = re.compile(r"\.\d{3}").match

_ends_in_reference_word = re.compile(
    rf"""
    (?<![a-z])
    (?: (?:ord|inv|txn?|trx|ref|dep|po|so|rcpt|rec|bill|tkt|zd) [-_\#]? (?:[a-z]{{1,4}}[-_])?
      | (?:order|invoice|receipt|ticket|{thai("คำสั่งซื้อ", "ออเดอร์")}) s?
        (?:[ _-]?(?:id|no|number|ref))? (?:\W|&\#?\w{{2,5}};){{0,8}}
    )\Z
    """,
    re.VERBOSE,
).search
_ends_in_prefix = re.compile(r"[a-z][-_#]?\Z").search
_starts_with_a_date = re.compile(r"(?:20[2-3]|25[6-8])\d-?(?:0[1-9]|1[0-2])-?[0-3]\d").match
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")


def mask(text: str) -> str:
    if text.count(".") > 1:
        text = _DOTTED.sub(_mask_dotted, SPELT_ACCOUNT.sub(mask_match, text))
    if not _has_a_run(text):
        return text
    return _NUMBER.sub(_mask_unexplained, SPELT_ACCOUNT.sub(mask_match, text))


def mask_every_run(text: str) -> str:
    """Masks every run, times and order numbers included, as 1.0.0 did to references."""
    text = SPELT_ACCOUNT.sub(mask_match, text)
    return _NUMBER.sub(lambda match: mask_match(match) if match["run"] else match[0], text)


def mask_match(match: re.Match[str]) -> str:
    return keep_last_four(match[0])


def is_explained(run: str, before: str, after: str = "") -> bool:
    """Whether the words around a run of digits make it a Unix time, order number or size."""
    before = _CAMEL_CASE.sub(" ", before).lower()
    clues = list(_CLUE.finditer(before))
    if _are_times(run):
        nearest = clues[-1] if clues else _CLUE.search(after.lower() + "_")
        if nearest:
            return not nearest["account"]
        if _has_a_fraction(after):
            return True
    if " " in run:
        return False
    if _ends_in_reference_word(before) or (run.isdecimal() and after.startswith(" bytes")):
        return True
    is_after_account = bool(clues and clues[-1]["account"] and len(before) - clues[-1].end() < 4)
    return bool(_ends_in_prefix(before) and _starts_with_a_date(run)) and not is_after_account


def _mask_unexplained(match: re.Match[str]) -> str:
    run, text = match["run"], match.string
    if not run:
        return match[0]
    before = text[max(match.start() - MAX_CONTEXT, 0) : match.start()].rpartition("\n")[2]
    after = text[match.end() : match.end() + MAX_CONTEXT // 2].partition("\n")[0]
    if is_explained(run, before, after):
        return run
    # A status or a count may follow an order number.
    first, _, rest = run.partition(" ")
    if 0 < len(rest) <= 3 and len(first) >= MIN_ACCOUNT_DIGITS and is_explained(first, before):
        return run
    return keep_last_four(run)


def _mask_dotted(match: re.Match[str]) -> str:
    is_long = sum(map(str.isdecimal, match[0])) >= MIN_ACCOUNT_DIGITS
    return keep_last_four(match[0]) if is_long else match[0]
