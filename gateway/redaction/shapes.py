"""Secrets that are known by their own shape, or by the text that always stands round them.

In each pattern the secret is the group that matched, or the whole match if there is no group.
Each alternative starts with a literal, which lets `re` skip most of a text.
"""

import re

from gateway.redaction.marks import LINE_BREAK, QUOTE, REDACTED, SPACE, hide_spans, unmasked

_PEM_END = r"-----END[ A-Z]{0,30}-----"
_PEM_BODY = rf"(?:{LINE_BREAK}|[\w+/=\s]|\\{{1,8}}/|\[redacted\]|[:,]|-(?!----))*+"
_AFTER_SCHEME = r":(?:\\{0,8}/){2}"
_USER = r"""[^\s:/\\"'<>\[]{0,128}+"""
_NOT_A_PORT = r"(?!\d{1,5}(?:[/?,;)\\&]|[.:]?(?:\s|\Z)|\.\.\.|…))"
_IN_URL = r"""[^\s"'<>]"""

# Keys that are secret in any context. They are removed even from text that people type.
KEYS = rf"""
      sk_(?:live|test)_[\w+/=-]+ | rk_(?:live|test)_[\w+/=-]+ | whsec_[\w+/=-]+
    | skey_(?:live|test)_\w+ | skey_[0-9a-z]{{15,}} | sk-(?:proj|ant)-[\w-]{{20,}}
    | A[KS]IA[0-9A-Z]{{16}}(?![0-9A-Z])(?<![0-9A-Z]{{21}}) | AIza[\w-]{{35}}
    | gh[pousr]_[0-9A-Za-z]{{30,}} | github_pat_\w{{30,}} | glpat-[\w-]{{20,}}
    | xox[abprs]-[\w-]{{10,}} | SG\.[\w-]{{16,32}}\.[\w-]{{16,}}
    | base64:[0-9A-Za-z+/\\]{{16,}}=* | django-insecure-[^\s"'<]+
    | -----BEGIN[ A-Z]{{0,20}}PRIVATE[ ]KEY(?:[ ]BLOCK)?----- {_PEM_BODY} (?:{_PEM_END})?
    | {_AFTER_SCHEME} {_USER} : {_NOT_A_PORT} ({_IN_URL}{{1,256}}) @
    | :(?<!https:)(?<!http:)(?<!mailto:) ([^\s/:@]{{1,200}}+)                 # with no scheme
      @(?:[\w.-]{{1,255}}+(?::\d|/)|tcp\()
"""

# Secrets that the gateway issues. An id that contains one is unusable.
GATEWAY_SECRETS = r"""
      0(?:0020101021|(?<![0-9A-Za-z]0)00201\d)[^"<\r\n\\]*+                    # PromptPay
    | sk_(?:live|test)_[\w-]*
    | eyJ[\w-]{8,}+[\w.-]*                                                     # a JWT
    | v1(?:,|%2C)[ ]?(?:kid|t|s)(?:=|%3D)(?:[^\s"'<\\]|\\{1,8}/|(?<=,)[ ])*+       # a signature
"""

_NOT_A_WORD = r"(?![A-Z]?[a-z]{1,14}(?:[_-][a-z]{1,14}){0,3}(?:[.=]?(?![\w+/=-])))"
_SPACE = r"(?:[ ]|%20)"
_CREDENTIAL = rf"{_NOT_A_WORD}(?:[\w.~+/=-]|\\{{1,8}}/|%[23][BDFbdf]){{8,}}"
_SHAPES = re.compile(
    rf"""
      {KEYS} | {GATEWAY_SECRETS}
    | B(?i:earer){_SPACE}{_CREDENTIAL} | bearer{_SPACE}{_CREDENTIAL}
    | B(?i:asic){_SPACE}({_CREDENTIAL}) | basic{_SPACE}({_CREDENTIAL})
    | \$(?:2[abxy]|argon2(?:id|i|d))\$[\w$./+=,\\-]+ | pbkdf2_sha\d+\$[\w$./+=\\-]+   # hashes
      # An address: cut off before its @, encoded inside another, or with a key for its user.
    | {_AFTER_SCHEME} {_USER} : {_NOT_A_PORT} ([^\s"'<>@/]{{1,256}}?) (?:\Z|\.\.\.|…)
    | %3A(?:%2F|/){{2}} [\w.-]{{0,128}}+ %3A {_NOT_A_PORT} ([\w.%~-]{{1,256}}) (?:%40|\Z)
    | {_AFTER_SCHEME} ([\w-]{{20,256}}+) @
    | jdbc:oracle:\w{{1,8}}:\w{{1,128}}\\?/ ([^\s@]{{1,256}}+) (?:@|\Z)
    | hooks\.slack\.com\\?/services\\?/ ([\w/\\]*\w) | /bot\d{{6,12}}: ([\w-]{{30,}})
    | ->auth\(\\?['"] ([^'"\\]+) | -&gt;auth\(&\#?\w{{2,5}}; ([^&]+)                 # Redis
    | auth{QUOTE}, {SPACE}{{0,32}}+ {QUOTE}?args{QUOTE}?:[ ]? \[ {SPACE}{{0,32}}+     # ioredis
      {QUOTE} ((?s:.)+?) (?:{QUOTE}{SPACE}{{0,32}}+\]|\Z)
    | hmac\.(?:new|digest)\( (?:key=)? b?{QUOTE} (?!{QUOTE}) ((?s:.)+?) (?:{QUOTE}[,.)]|\Z)
    | discord(?:app)?\.com\\?/api\\?/(?:v\d\d?\\?/)?webhooks\\?/\d{{1,24}}\\?/ ([\w-]+)
      # A command line.
    | -(?<!\S-)(?:u|-user)[ ]['"]?[\w.@-]{{1,128}}+: ([^\s"'<]+)
    | mysql(?:dump|admin)?[ ][^\r\n]{{0,120}}?[ ]-p['"]? ([^\s"'<]+)
    | redis-cli[ ](?:[^\r\n]{{0,120}}?[ ])?-a[ ]['"]? ([^\s"'<]+)
    """,
    re.VERBOSE | re.ASCII,
)
# The lines of a private key whose first line is gone.
_KEY_LINE = r"(?=[^a-z]{0,63}[a-z])(?=[^A-Z]{0,63}[A-Z])(?:[0-9A-Za-z+]|\\{0,8}/){64,76}+"
_HEADLESS_KEY = re.compile(
    rf"""
    \[redacted\] {LINE_BREAK}{{1,3}} [ ]{{0,16}} {_KEY_LINE} {_PEM_BODY} (?:{_PEM_END})?
    """,
    re.VERBOSE | re.ASCII,
)
# A stack trace shows a call's arguments, and those of these calls include a password or a key.
_CALL = re.compile(
    rf"""
    (?: PDO(?:Connection)?(?:(?:-(?:>|&gt;|\\u003[eE])|::)(?:__construct|connect))?
      | createPdoConnection | mysqli?(?:_real|_p)?_?connect | mysqli(?:-(?:>|&gt;)|::)\w{{1,16}}
      | new[ ]mysqli | getConnection | hash_hmac | hash_equals | createHmac | ldap_bind | ftp_login
    )
    \( (?:Object\(mysqli\),[ ])?
    (?P<quote>{QUOTE}) .{{0,300}}? (?P=quote) ,[ ]?
    (?P<rest> (?: (?P=quote) .*? (?:(?P=quote)(?=[,)])|$) | (?!{LINE_BREAK}|(?P=quote))[^)<] )++ )
    """,
    re.VERBOSE | re.MULTILINE,
)


def hide(text: str) -> str:
    if REDACTED in text:
        text = hide_matches(_HEADLESS_KEY, text)
    if "(" in text:
        text = hide_matches(_CALL, text)
    return hide_matches(_SHAPES, text)


def hide_matches(pattern: re.Pattern[str], text: str) -> str:
    spans = [match.span(match.lastindex or 0) for match in pattern.finditer(unmasked(text))]
    return hide_spans(text, spans) if spans else text
