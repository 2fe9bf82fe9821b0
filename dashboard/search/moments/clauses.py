"""Tells a complaint's phrases about the deposit from those about waiting, calls or deadlines.

A day, or a part of a day, counts only if known words join it to the time or to a word for paying.
Any other is a "stray". So a word that these lists lack leads to a question, not a wrong answer.
"""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

from dashboard.search.moments.sentence import (
    SKIPPED,
    USED,
    WORD,
    WORD_END,
    Kind,
    Sentence,
    Span,
    pattern,
)

MAX_DISTANCE = 80  # characters between a phrase and a word that affects its meaning


class Topic(Enum):
    REQUEST = auto()  # "please fix it by Friday"
    AFTERMATH = auto()  # waiting, an earlier contact, or what did not happen
    UNKNOWN = auto()


@dataclass(frozen=True)
class Stray:
    spans: list[Span]
    topic: Topic


def _words(english: str, thai: str) -> str:
    return rf"(?:{WORD}(?:{english}){WORD_END}|{thai})"


_PAY = _words(
    r"""pay|paid|payment|sent|send|deposit(?:ed)?|transfer(?:red)?|top(?:ped)?[- ]?up""",
    "โอน|ฝาก|เติม(?!ให้)|จ่าย|ชำระ|ทำรายการ",
)
_SLIP = _words("slip|receipt", "สลิป")
_REQUEST = _words(
    r"need|must|please|pls|fix|sort|refund|due|deadline|want",
    "ต้อง|ช่วย|รบกวน|ขอ(?![งบ])|ภายใน|กำหนด|จะ",
)
_LIMIT = _words(r"until|till?|by|before|all|as[ ]of", "จน|ถึง|ก่อน(?!หน้า)|ทั้ง|ข้าม")
_AFTERMATH = _words(
    r"""wait(?:ed|ing)?|call(?:ed)?|rang|phoned|e-?mailed|messaged|texted|wrote|chat(?:ted)?|spoke
    |contacted|asked|told|promised|replied|complained|reported|checked|looked|noticed|now|already
    |still|(?:not|(?:is|was|did|has|have)n'?t)(?:[ ]pay)?""",
    "รอ(?!บ)|ทัก|โทร|แจ้ง|ติดต่อ|(?<!สอบ)ถาม|คุย|แชท|บอก|ตอบ|(?<!ช่วย|.กวน)เช็[คก]|ตอนนี้|ป่านนี้|ไม่ใช่|ไม่ได้โอน",
)
_ASIDE = rf"(?:{_REQUEST}|{_LIMIT}|{_AFTERMATH})"
_LINK = _words(
    r"at|on|in|the|of|around|about|since|from|time|date|it|was|is|'s|that|this|early|late|exactly",
    "เวลา|ตอน|ช่วง|ประมาณ|ราว|เมื่อ|ตั้งแต่|ของ|วันที่|ที่|(?<!ตอน)นี้|ๆ|นะ|ค่ะ|คะ|ครับ|คับ|จ้า",
)
_JOINT = rf"(?:{_LINK}|[ ,:@()\[\]|/{USED}-])"
_PARTY = _words(
    r"i|we|he|she|you|your|my|a|an|to|with|have|had|just|made|customer|support|agent|admin|again",
    "ผม|หนู|ฉัน|เรา|ลูกค้า|แอดมิน|แอด|ได้|ไป|มา|เข้า|แล้ว|ก็|อีก|ทำการ|กด",
)
_MONEY = _words(
    r"money|amount|via|by[ ](?:qr|bank(?:[ ]transfer)?)|bank|account|app|kbank|scb|promptpay",
    "เงิน|ยอด|จำนวน|จาก|ผ่าน|บัญชี|แอป|ธนาคาร|กสิกร|กรุงไทย|ไทยพาณิชย์|พร้อมเพย์",
)
_DETAIL = rf"(?:{_LINK}|{_PARTY}|{_MONEY}|[ \d{USED}{SKIPPED}]|(?<=\d)[.,](?=\d))"

_JOINED = pattern(rf"(?:{_JOINT}|{_MONEY}|[\d{SKIPPED}])*+")
_DETAILS = pattern(rf"{_DETAIL}*+")
_RANGE = pattern(rf"~{_LIMIT}~")
_AFTER_AN_ASIDE = pattern(rf"{_ASIDE}(?:{_LINK}|{_PARTY}|[ {USED}])*+$")
_HAS_OWN_VERB = pattern(
    rf"""(?:ก็)?(?:{_ASIDE}|แล้ว) | [ ](?:is|will){WORD_END}
    | [ ](?:i|we|you|it)(?:'s|[ ]is|[ ]was)?[ ]{_ASIDE}"""
)
_RUNS_ON_IN_ENGLISH = pattern(
    rf"'s | [ ](?!(?:and|but|at|around|about|in|via|from|please){WORD_END})[a-z]"
)
_RUNS_ON_IN_THAI = pattern(rf"(?!{_LINK}|{_MONEY}|เอง|เลย|แต่|และ|ค่า|ค้า)[ก-๙]")
_THEN_I = pattern(rf"[ ](?:i|we)[ ]{_AFTERMATH}")
_BREAK = pattern(rf"[,.;!?](?!\d) | {_words('and|but|so', 'แต่(?<!ตั้งแต่)|และ')}")
_ABOUT_THE_SLIP = pattern(rf"{_SLIP} | ^[ ]*(?:{_LINK}|{USED}){_JOINT}*+$")
_NOT_YET = pattern("(?:ก็|แล้ว)?ยัง")
_STILL_MISSING = pattern(rf"~{_NOT_YET.pattern} | {_DETAIL}*+{_ASIDE} | [ ]it's[ ]{_ASIDE}")
_AFTER_PAYING = pattern(rf"(?:{_PAY}|{_SLIP}){_DETAIL}*+$")
_BEFORE_PAYING = pattern(rf"(?P<pause>,|[ ](?=[ก-๙]))?{_DETAIL}*+{_PAY}")
_OPENS_A_CLAUSE = pattern(rf"(?:^|[.,!?]|[ก-๙][ ]){_JOINT}*+$")
_PAYING = pattern(rf"{_PAY}(?:{_DETAIL}*+{_PAY})?")
_ANOTHER = pattern(_words("now|again|then|another|one|this[ ]time", "ตอนนี้|รอบนี้|ครั้งนี้|อีก|ล่าสุด"))
_TOPIC = pattern(rf"(?P<request>{_REQUEST})|(?P<aftermath>{_AFTERMATH})|{_PAY}|{_SLIP}")


def strays_in(sentence: Sentence) -> list[Stray]:
    """Returns the phrases that may not be about the deposit, if the sentence has a time of day."""
    text = sentence.rest
    spans = sorted(span for span in sentence.spans if span.kind is not Kind.ZONE)
    kinds = {span.kind for span in spans}
    time_kind = Kind.TIME if Kind.TIME in kinds else Kind.NOON_OR_MIDNIGHT
    if time_kind not in kinds:
        return []
    groups = _groups(text, spans, time_kind)
    timed = [group for group in groups if any(span.kind is time_kind for span in group)]
    relevant = [group for group in timed if not _is_about_something_else(text, group)]
    if relevant:
        # Only the first time matters here: with several times, Waybill asks which was meant.
        untimed = [group for group in groups if group not in timed]
        relevant += [group for group in untimed if _is_about_the_payment(text, group, relevant[0])]
    return [Stray(group, _topic(text, group)) for group in groups if group not in relevant]


def _groups(text: str, spans: list[Span], time_kind: Kind) -> list[list[Span]]:
    """Groups the phrases that stand together, as in "Saturday evening at 7:05"."""
    groups = [[spans[0]]]
    for index, (last, span) in enumerate(pairwise(spans), start=1):
        between = text[last.end : span.start]
        is_range = last.kind is span.kind is time_kind and _RANGE.fullmatch(between)
        is_apart = span.kind is not time_kind and _starts_a_clause(text, span, spans[:index])
        if is_range or (_JOINED.fullmatch(between) and not is_apart):
            groups[-1].append(span)
        else:
            groups.append([span])
    return groups


def _starts_a_clause(text: str, span: Span, earlier: list[Span]) -> bool:
    """Whether a phrase goes with the words after it, as in "11:12, Friday is my deadline"."""
    between = text[earlier[-1].end : span.start]
    if not between:
        return False
    if _NOT_YET.match(text, span.end):
        # "11:12 yesterday, not in yet", unless the deposit has a day already.
        return span.kind is not Kind.DAY or any(each.kind is Kind.DAY for each in earlier)
    if "," in between and _RUNS_ON_IN_ENGLISH.match(text, span.end):
        return True
    return bool(_HAS_OWN_VERB.match(text, span.end) or _RUNS_ON_IN_THAI.match(text, span.end))


def _is_about_something_else(text: str, group: list[Span]) -> bool:
    """Whether another verb claims the phrases, as in "called at 11:12" or "at 11:12 I called"."""
    return bool(_AFTER_AN_ASIDE.search(_before(text, group)) or _THEN_I.match(text, group[-1].end))


def _is_about_the_payment(text: str, group: list[Span], time: list[Span]) -> bool:
    """Whether a day goes with the time, as in "Yesterday I paid from my account at 11:12"."""
    if _is_about_something_else(text, group):
        return False
    if group[0] > time[0]:
        between = text[time[-1].end : group[0].start]
        is_day = any(span.kind is Kind.DAY for span in group)
        is_detail = bool(_DETAILS.fullmatch(between) and not _JOINED.fullmatch(between))
        return is_day and is_detail and not _starts_a_clause(text, group[-1], time)

    before, between = _before(text, group), text[group[-1].end : time[0].start]
    if paid := _AFTER_PAYING.search(before):
        between = paid[0] + between
    else:
        paid = _BEFORE_PAYING.match(between)
        if not paid or (paid["pause"] and not _OPENS_A_CLAUSE.search(before)):
            return False
        between = between.removeprefix(",")
    *earlier_clauses, last_clause = _BREAK.split(between)
    if earlier_clauses and not _ABOUT_THE_SLIP.search(last_clause):
        return False
    return len(_PAYING.findall(between)) <= 1 and not _ANOTHER.search(between)


def _topic(text: str, group: list[Span]) -> Topic:
    """Judges by the word right after the phrases, or else by the last word before them."""
    before, end = _before(text, group), group[-1].end
    clause = before.rpartition(USED)[2]
    word = _TOPIC.match(text, end) or next(reversed([*_TOPIC.finditer(clause)]), None)
    if word and word["request"]:
        return Topic.REQUEST
    if (
        (word and word["aftermath"])
        or _AFTER_AN_ASIDE.search(before)
        or _STILL_MISSING.match(text, end)
    ):
        return Topic.AFTERMATH
    return Topic.UNKNOWN


def _before(text: str, group: list[Span]) -> str:
    return text[max(0, group[0].start - MAX_DISTANCE) : group[0].start]
