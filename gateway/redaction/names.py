"""Secrets that are known by the name before them, as in `DB_PASS=…` or `"pin": "…"`.

The same names also start explanations, as in `Invalid signature: timestamp too old`, so a value
is judged by its name, by what joins the two, and by whether it reads as words.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from gateway.redaction import words
from gateway.redaction.marks import (
    ARROW,
    GT,
    KEY_END,
    LINE_BREAK,
    LT,
    QUOTE,
    REDACTED,
    SPACE,
    keep_last_four,
    replace_spans,
    thai,
    unmasked,
)

MAX_NAME_LENGTH = 40

# Thai puts what a thing is for after its name, with no space between.
_THAI_QUALIFIER = r"(?:[\u0e01-\u0e4e]|\\{1,4}u0e[0-4][0-9a-f]){0,40}+"
# Names are matched in lower case. Whatever follows one of these is secret, even plain words.
_PASSWORD = rf"""
    pass(?:word|wd|phrase|code)? | pwd | pw | secret | pin | otp | cv[vc]2? | (?<![a-z])skey
  | (?:{thai("รหัสผ่าน", "รหัสลับ", "คีย์ลับ", "กุญแจลับ")}) {_THAI_QUALIFIER}
  | (?:secret|api|app|private|signing|access|encryption|master|hmac|webhook)[_. -]?key
  | qr[_ -]?(?:payload|code|data|string)
"""
# These hold generated values, so ordinary words after such a name are an explanation.
_TOKEN = rf"""
    signature | token | authorization | cookie | (?:{thai("โทเค็น", "โทเคน")}) {_THAI_QUALIFIER}
"""
# These are just as often the names of harmless things, such as `setting_key`.
_AMBIGUOUS = (
    r"key | auth | credential | salt | iv | hmac | sig | sess(?:ion)?[_-]?id | session | sid"
)
ACCOUNT = rf"""
    (?:account|acct|acc|promptpay)[_ -]?(?:number|num|no|id) | (?:bank|destination|to)[_ -]?account
  | {thai("เลขบัญชี", "เลขที่บัญชี")}
"""
# The names that 1.0.0 knew. It hid the rest of the line after each, whatever that said.
FIRST_NAMES = r"""
    (?: qr[_ -]?(?:payload|code|data|string) | signature | authorization | cookie | password
      | passwd | secret | (?:secret|api|private)[_-]?key | token ) s?
"""
_NAME = rf"""
    (?=[abcdhikmopqstweกครเโ\\])
    (?: (?P<account>{ACCOUNT}) | (?P<password>{_PASSWORD}) | (?P<token>{_TOKEN}) | {_AMBIGUOUS} )
    (?P<ending> s? (?:[_-]?(?:confirm(?:ation)?|hash|digest|base|code|value|live|prod|old|new
                             |v?\d{{1,3}}))? )
"""
# These are also the ends of other words: bypass, spin, monkey.
_SHORT_NAMES = {"pass", "pw", "pin", "otp", "key", "auth", "salt", "iv", "sig", "sid", "session"}
_ends_a_word = re.compile(r"(?:\A|[^a-z]|\\[nrt]|%[0-9a-f]{2}|db|smtp|mail|user)\Z").search
# A key or a session is secret only if it is some service's.
_NEED_AN_OWNER = {"key", "session"}
_is_harmless_owner = re.compile(
    r"""(?: \A | [^a-z_.-] | \\[nrt] | idempotency | primary | foreign | unique | duplicate | public
          | cache | routing | partition | sort | event | object | lock | dump ) [_.-]? \Z""",
    re.VERBOSE,
).search
_starts_a_parameter = re.compile(r"(?:[?&]|&amp;|\\u0026|%3f|%26)\Z").search

_TAG = rf"(?:{LT}(?:(?!{GT})[^<]){{1,120}}+{GT})"
_END_TAG = rf"(?:{LT}\\?/\w{{1,8}}{GT})"
_KEY = rf"{QUOTE} (?:(?!{QUOTE}).){{1,80}}+ {KEY_END}"
_NAMED = re.compile(
    rf"""
    {_NAME}
    (?:
        # A column of an INSERT.
        (?P<row> {QUOTE}? (?:,[ ]?{QUOTE}?\w{{1,64}}+{QUOTE}?){{0,40}}+ \)[ ]?values[ ]?\( )
        # PHP's serialize, an XML element, a table, an attribute, a list of pairs, Spring's report
        # on a property, or a default in source code.
      | (?P<markup>
            {QUOTE} ;s:\d{{1,9}}:
          | {GT} (?:{LT}!\[cdata\[)?
          | (?:{QUOTE}\])? :? {_END_TAG}{{0,2}} {SPACE}{{0,32}}+ {LT}\\?/(?:td|th|dt){GT}
            (?:{SPACE}{{0,32}}+ {_TAG}){{1,4}} {SPACE}{{0,32}}+
          | {QUOTE} [^<>]{{0,80}}? [ ](?:value|content)= (?={QUOTE})
          | {QUOTE} ,[ ]? (?: {QUOTE} value {KEY_END} [ ]? | (?={QUOTE}) (?!{_KEY}) )
          | {SPACE}{{1,32}}+ value:[ ]
          | {QUOTE}? (?: [\])]? [ ]? (?:\|\||\?[?:]) | [\])][ ]or ) {SPACE}{{0,32}}+ (?={QUOTE})
        )
        # JSON, a header, a query, a line of settings, or a dump of PHP's or Ruby's.
      | {_END_TAG}? (?P<closed> {QUOTE}? (?::\S{{0,80}}?(?:private|protected))? \]? )
        [ \t]{{0,32}}+
        (?: (?P<arrow>{ARROW}) {SPACE}{{0,32}}+
          | (?: (?P<colon>:(?!:)|%3a) | =(?!=) | %3d | \\{{1,4}}u003d )
            (?: {SPACE}{{1,32}}+(?={QUOTE}) | (?:[ \t]|%20){{0,32}}+ (?:\r?\n[ \t]{{1,32}}+)? )
        )
        (?:string\(\d{{1,9}}\)[ ]|{LT}\\?/(?:b|strong|label){GT}[ ]?)?
        # An option, a statement or a sentence.
      | (?P<space> (?:[ ]is)?(?:[ \t]|\\{{1,8}}t){{1,32}}+ )
    )
    | identified[ ]by[ ] (?={QUOTE})
      # Stored text may have lost a key and kept its value.
    | \[redacted\] {KEY_END} [ ]?
    """,
    re.VERBOSE,
)
_find_final_name = re.compile(rf"{_NAME}\Z", re.VERBOSE).search

_OPENING = re.compile(rf"(?:[bur](?=['\\&])|\[)?(?P<quote>{QUOTE})(?:(?=\S{{1,9}}span){_TAG})?")
_is_after_closing_bracket = re.compile(rf"{LT}\\?/[\w:.-]*\Z").search
_NOTHING = re.compile(
    r"""(?:null|nil|none|undefined|true|false|\*+|\[filtered\]|\[\]|\{\}|\[redacted\])?""",
    re.IGNORECASE,
)
_STRUCTURE = re.compile(
    r"(?!\[(?:redacted|filtered)?\]|\{\})[\[{]|array\s{0,32}[(:]", re.IGNORECASE
)
# Where a value with no quotes round it has certainly ended.
_END = rf"""
    {LINE_BREAK} | <\\?/?[A-Za-z]{{1,12}}[ >] | \]\]> | &lt;\\?/ | {QUOTE}(?![0-9A-Za-z])
  | (?:&amp;|[&;,])[ ]?[A-Za-z_][\w.\[\] -]{{0,40}}= | ,[ ][\w-]{{1,40}}:
"""
_WORD = re.compile(rf"(?:(?!{_END})\S)*+", re.VERBOSE)
_PHRASE = re.compile(rf"(?:(?!{_END}|[ ][\w.-]{{1,40}}=|[ ]\().)*+", re.VERBOSE)
_LINE = re.compile(rf"""(?:(?!{LINE_BREAK}|\\{{0,15}}+"(?!\w)|&quot;(?!\w))[^<])*+""")
_REST_OF_LINE = re.compile(rf"(?:(?!{LINE_BREAK}).)*+")
_YAML_BLOCK = re.compile(
    rf"""
    (?:\||{GT}) [+\d-]{{0,2}} {LINE_BREAK}++ (?P<indent>[ ]++) {_REST_OF_LINE.pattern}
    (?: {LINE_BREAK}++ (?P=indent) {_REST_OF_LINE.pattern} )*+
    """,
    re.VERBOSE,
)
_are_placeholders = re.compile(r"(?:(?:\?|%s|\$\d{1,2}),?[ ]?)++\)").match
_ACCOUNT_NUMBER = re.compile(r"""[^\s,&<"\\]+(?:[ ][\d•-]+)*+""")
_is_plain_number = re.compile(r"[\d•xX* .-]+").fullmatch
_is_scheme = re.compile(
    r"(?:bearer|basic|token|digest|apikey|key)(?:[ ]|%20)(\S+)", re.IGNORECASE
).match


def is_secret(name: str, value: object) -> bool:
    """Whether a JSON value is secret because of its key."""
    match = _secret_name(name[-MAX_NAME_LENGTH:])
    if match is None:
        return False
    if match["password"] or match["token"]:
        return True
    return isinstance(value, str) and words.is_random(value)


@lru_cache(maxsize=512)
def _secret_name(key: str) -> re.Match[str] | None:
    match = _find_final_name(_lower(key))
    return match if match and not match["account"] and _is_whole_name(match, key) else None


def hide(text: str) -> str:
    return replace_spans(text, _secrets(text))


def _secrets(text: str) -> Iterator[tuple[int, int, str]]:
    # Read masks as digits, so that stored text is split up the same way as its original was.
    masked, text = text, unmasked(text)
    lowered, position = _lower(text), 0
    hidden_to = 0
    while match := _NAMED.search(lowered, position):
        position = max(match.end("ending"), match.start() + 1)
        if not _is_whole_name(match, text) or not _starts_a_value(match, text):
            continue
        start, end = _find_value(match, text)
        # This value may end with the next secret's name, so scan its end again.
        position = max(match.end(), end - MAX_NAME_LENGTH)
        value = masked[start:end]
        if end <= hidden_to or _NOTHING.fullmatch(value):
            continue
        is_account = match["account"] and _is_plain_number(value)
        if start < hidden_to:
            yield hidden_to, end, ""  # the last mark stands for both
        else:
            yield start, end, keep_last_four(value) if is_account else REDACTED
        hidden_to = end


def _lower(text: str) -> str:
    """Lowercases ASCII only, because `str.lower` can change a text's length."""
    return text.encode(errors="surrogatepass").lower().decode(errors="surrogatepass")


def _name(match: re.Match[str]) -> str:
    if match["ending"] is None:
        return ""  # SQL's IDENTIFIED BY, or a key that is gone
    return match.string[match.start() : match.start("ending")]


def _is_whole_name(match: re.Match[str], text: str) -> bool:
    name, start = _name(match), match.start()
    if name not in _SHORT_NAMES:
        return True
    before = match.string[max(start - 16, 0) : start]
    if _starts_a_parameter(before) and match.string.startswith(("=", "%3d"), match.end("ending")):
        return True
    is_camel_case = text[start].isupper() and text[start - 1 : start].islower()
    if name in _NEED_AN_OWNER and _is_harmless_owner(before + "_" * is_camel_case):
        return False
    return is_camel_case or bool(_ends_a_word(before))


def _starts_a_value(match: re.Match[str], text: str) -> bool:
    """Whether a value follows the name. The lookahead is bounded, to keep time linear."""
    before = text[max(match.start() - MAX_NAME_LENGTH, 0) : match.start()]
    after = text[match.end() : match.end() + words.MAX_LOOKAHEAD]
    opening = _OPENING.match(after)
    if match["row"]:
        return bool(match["password"] or match["token"]) and not _are_placeholders(after)
    if match["account"]:
        return match["space"] is None and not words.is_complaint(after)
    if match["markup"] and _is_after_closing_bracket(before):
        return False
    if match["space"]:
        if not match["password"]:
            return False
        if opening:
            quoted = after[opening.end() :]
            return quoted[:1].isalnum() and not words.is_complaint(quoted)
        return bool(re.search(r"--[\w-]*\Z", before) or words.starts_like_a_password(after))
    scheme = _is_scheme(after, opening.end() if opening else 0)
    if scheme and _name(match) == "authorization":
        return not words.is_complaint(scheme[1])
    return bool(_YAML_BLOCK.match(after)) or not _is_explanation(match, after)


def _is_explanation(match: re.Match[str], after: str) -> bool:
    is_in_prose = bool(match["colon"]) and not match["closed"]
    if opening := _OPENING.match(after):
        quoted = after[opening.end() :].partition(opening["quote"])[0]
        if match["password"] or not _name(match):
            return bool(words.is_sentence(quoted) and words.is_complaint(quoted))
        is_harmless = words.is_token_state if match["token"] else words.is_name
        if is_harmless(quoted):
            return True
        return bool(words.is_sentence(quoted) or (is_in_prose and words.is_prose(quoted)))
    if is_in_prose and (match["token"] or _name(match) == "secret") and words.is_failure(after):
        return True
    if match["password"]:
        return is_in_prose and bool(words.is_complaint(after))
    if not match["token"]:
        return bool(words.is_prose(after) or _STRUCTURE.match(after))
    # After a quoted name, JSON would have quoted the value too.
    return bool(match["colon"] and words.is_prose(after))


def _find_value(match: re.Match[str], text: str) -> tuple[int, int]:
    start = match.end()
    if match["row"]:  # Laravel quotes no values, so they can't be told apart
        return start, start + len(_read(_REST_OF_LINE, text, start))
    if block := _YAML_BLOCK.match(text, start):
        return block.span()
    if opening := _OPENING.match(text, start):
        end = _closing(opening["quote"], text, opening.end())
        after_quote = end + len(opening["quote"])
        is_one_of_many = text[start] == "[" and not text.startswith("]", after_quote)
        return (start, len(text)) if is_one_of_many else (opening.end(), end)
    if _STRUCTURE.match(text, start):
        return start, len(text)  # a bracket inside it could be taken for its end
    name = _name(match)
    if match["account"]:
        pattern = _ACCOUNT_NUMBER
    elif name in ("authorization", "cookie") or name.startswith("qr"):
        pattern = _LINE
    elif match["space"]:
        pattern = _WORD
    elif match["arrow"] or match["markup"]:
        pattern = _PHRASE
    else:
        # A passphrase goes on past its first word. A generated value is a single word.
        pattern = _PHRASE if _read(_WORD, text, start).isalpha() else _WORD
    value = _read(pattern, text, start)
    kept = value.rstrip(" ,;)}") if pattern is not _LINE else value
    return start, start + len(kept)


def _read(pattern: re.Pattern[str], text: str, start: int) -> str:
    match = pattern.match(text, start)
    return match[0] if match else ""


def _closing(quote: str, text: str, start: int) -> int:
    """Returns where a quoted value ends: at its closing quote, or else at the end of the text."""
    end = text.find(quote, start)
    while end > start and text[end - 1] == "\\":
        end = text.find(quote, end + 1)
    return len(text) if end < 0 else end
