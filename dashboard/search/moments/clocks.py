"""Times of day: `11:12`, `9pm`, `half past two`, `บ่าย 2 โมงครึ่ง`, and parts of a day."""

import re
from dataclasses import dataclass, field, replace

from dashboard.forms.zones import OFFSET
from dashboard.search.moments.sentence import (
    END,
    NUMBER,
    START,
    USED,
    WORD,
    WORD_END,
    Kind,
    Sentence,
    number,
    pattern,
)

DAWN = 6  # people count the hours before this as part of the previous night


@dataclass(frozen=True)
class Clock:
    """A time of day as it was typed, which may stand for more than one hour."""

    hours: list[int]  # equally likely
    minute: int = 0
    other_hours: list[int] = field(
        default_factory=list
    )  # used only if a word such as "evening" fits
    is_24_hour: bool = True  # the way it was written rules out a 12-hour clock
    is_midnight: bool = False
    is_whole_hour: bool = False  # "some time after eight"
    may_be_amount: bool = False
    has_seconds: bool = False
    has_leading_zero: bool = False
    zone: str = ""


@dataclass(frozen=True)
class DayPart:
    """A part of the day. A night's `end` is past 24."""

    start: int
    end: int
    hour: int | None = None  # the hour that it means when no time is given

    def holds(self, hour: int) -> bool:
        return self.start <= hour < self.end or hour + 24 < self.end


MORNING, AFTERNOON, EVENING = DayPart(0, 12), DayPart(12, 19), DayPart(15, 24)
NIGHT, NOON, MIDNIGHT = DayPart(18, 24 + DAWN), DayPart(11, 14, hour=12), DayPart(23, 26, hour=0)

_PARTS = [
    (pattern(rf"เที่ยงคืน | {WORD}midnight"), MIDNIGHT),
    (pattern(rf"เที่ยง(?:วัน(?!ที่|นี้|ก่อน)|ตรง)? | {WORD}(?:noon|midday){WORD_END}"), NOON),
    (pattern(rf"เช้ามืด | เช้าตรู่ | รุ่งเช้า | รุ่งสาง | {WORD}dawn{WORD_END}"), DayPart(2, 8)),
    (pattern(rf"เช้า | {WORD}morning"), MORNING),
    (pattern(r"(?:ตอน|ช่วง)สาย | สาย~ๆ"), DayPart(8, 12)),
    (pattern(rf"กลางวัน | {WORD}daytime"), DayPart(7, 19)),
    (pattern(rf"{WORD}lunch(?:~time)?"), DayPart(11, 15)),
    (pattern(rf"บ่าย | {WORD}afternoon"), AFTERNOON),
    (pattern(rf"เย็น | (?:หัว)?ค่ำ | {WORD}evening"), EVENING),
    (pattern(rf"(?:กลาง|ตอน|ช่วง)คืน | (?<=ทั้ง|ข้าม)คืน | ดึก | {WORD}(?:over)?night{WORD_END}"), NIGHT),
    (pattern(rf"(?:เมื่อ)?คืน(?=~{USED})"), NIGHT),  # elsewhere, คืน is "to give back"
]

_HALF = rf"(?P<half>[ap])(?:\.~m\.?|m){WORD_END}"
_THAI_MARK = r"(?:นาฬิกา|น\.|น(?![ก-๙])|น(?=ค่ะ|คะ|ครับ))"
_LEAD = rf"(?:เวลา|ตอน|ช่วง|ประมาณ|ราว~ๆ?|เมื่อ|ตั้งแต่|{WORD}(?:at|around|about|since|time)|@)~:?~"
# What follows a number that is an hour, and so is not a year.
HOUR_UNIT = rf"~(?:โมง|ทุ่ม|{_THAI_MARK}|[ap]\.?m{WORD_END}|o'?~clock|in[ ]the|at[ ]night)"

WITH_COLON = pattern(
    rf"""
    (?:(?P<small_hours>ตี)~|(?<=\d)T)? (?:{START}|(?<=/\d{{4}}:)|(?<=\d{{4}},))
    (?P<hour>\d\d?) ~:~ (?P<minute>\d\d) (?: :(?P<second>\d\d) (?:[.,]\d+(?![\d/]))? )? (?!\d|:\d)
    (?: ~{_HALF} | ~(?P<mark>{_THAI_MARK}|(?:hrs?|h){WORD_END}) )?
    # Without seconds, a dash is more likely a range than an offset.
    (?: ~(?P<zone>Z{WORD_END} | (?(second)|(?!-)) {OFFSET}{END}) )?
    """
)
_DOTTED = rf"{START}(?<![a-z/])(?P<hour>\d\d?)\.(?P<minute>\d\d)(?:\.(?P<second>[0-5]\d))?{END}"
# Numbers that would be amounts without a word such as น. or "at".
MARKED = [
    pattern(rf"(?P<small_hours>ตี)~{_DOTTED}(?:~{_THAI_MARK})?"),
    pattern(rf"{_DOTTED} ~ (?:{_HALF}|(?P<mark>{_THAI_MARK}))"),
    pattern(rf"{_LEAD}{_DOTTED}"),
    pattern(rf"{START}(?P<hour>\d\d?)(?P<minute>\d\d) ~ (?:{_HALF}|(?P<mark>{_THAI_MARK}|hrs))"),
    pattern(rf"(?<![a-z]){START}(?P<hour>\d\d?)(?P<mark>h)(?P<minute>\d\d){END}{WORD_END}"),
    pattern(rf"(?:เวลา|{WORD}(?:at|time))~(?P<hour>[01]\d|2[0-3])(?P<minute>[0-5]\d){END}"),
]

_THAI_HALF = "ค[รล]?ึ่?ง"  # ครึ่ง, as it is also typed
_THAI_MINUTES = rf"""
    (?: ~(?P<and_half>{_THAI_HALF}) | ~ตรง | ~(?P<or_so>กว่า(?:~ๆ)?)
      | ~(?P<minute>{NUMBER}) (?!~(?:โมง|ทุ่ม|วัน(?!ที่|นี้)|ชั่วโมง|ชม)) (?:~นาที)? )?
"""
# Each way of telling the time in Thai, with the hours that its number can mean.
_THAI = [
    (rf"ตี~(?P<hour>{NUMBER})", {n: [n] for n in range(1, 7)}),
    (rf"บ่าย~(?P<hour>{NUMBER})(?:~โมง(?:เย็น)?)?", {n: [n + 12] for n in range(1, 7)}),
    (r"บ่ายโมง(?P<hour>)", {1: [13]}),
    (rf"(?P<hour>{NUMBER})~ทุ่ม", {n: [n + 18] for n in range(1, 7)}),
    (r"ทุ่ม(?P<hour>)(?:~(?:นึง|หนึ่ง)|(?!เท))", {1: [19]}),
    (rf"(?P<hour>{NUMBER})~โมง~เช้า", {n: [n if n > 5 else n + 6] for n in range(1, 12)}),
    (rf"(?P<hour>{NUMBER})~โมง~เย็น", {n: [n + 12] for n in range(1, 8)}),
    (
        rf"(?P<hour>{NUMBER})~โมง",
        {n: [n + 12, n + 6] for n in range(1, 6)} | {6: [6, 18]} | {n: [n] for n in range(7, 19)},
    ),
    (rf"(?P<hour>{NUMBER})~{_THAI_MARK}", {n: [n] for n in range(25)}),
    (rf"เที่ยงคืน(?P<hour>)(?=~(?:{_THAI_HALF}|กว่า|{NUMBER}))", {1: [24]}),
    (rf"เที่ยง(?P<hour>)(?=~(?:{_THAI_HALF}|กว่า|{NUMBER}))", {1: [12]}),
]
_THAI_CLOCKS = [(pattern(source + _THAI_MINUTES), hours) for source, hours in _THAI]

_PAST_OR_TO = pattern(
    rf"""
    (?: (?P<fraction>{WORD}(?:half|quarter)) | (?P<minutes>{NUMBER})(?P<unit>[ ]min(?:ute)?s?)? )
    [ ](?P<way>past|to)[ ] (?P<hour>{NUMBER}|noon|midnight) (?:~{_HALF})?
    """
)
_SPOKEN = rf"(?P<hour>{NUMBER})(?:(?:[ ]|-(?=[a-z]))(?:oh[ ])?(?P<minute>{NUMBER}))?"
_ENGLISH = [
    pattern(rf"{_SPOKEN} ~ (?:o'?~clock(?=~[ap]\.?m)~)? {_HALF}"),
    pattern(rf"(?P<hour>{NUMBER}) ~ o'?~clock"),
]
# An hour with no unit: "at 9", or "9 in the evening".
BARE = [
    pattern(rf"{_SPOKEN}(?=[ ](?:in[ ]the|at)[ ]{USED})"),
    pattern(rf"(?:เวลา|ตอน|{WORD}(?:at|around))~{_SPOKEN}(?![a-z%-])"),
]
_LOOSE = pattern(rf"{_DOTTED}(?![a-z%])")
_ENDS_IN_USED, _STARTS_WITH_USED = pattern(rf"{USED}[ ,]*$"), pattern(rf"[ ,]*{USED}")


def take_spoken(sentence: Sentence) -> list[Clock]:
    found = []
    for phrase, hours in _THAI_CLOCKS:
        for match in sentence.take(phrase):
            meant = hours.get(number(match["hour"] or "1"))
            minute = 30 if match["and_half"] else number(match["minute"] or "0")
            if meant is None or minute > 59:
                sentence.mark_unclear(match)
                continue
            found.append(
                Clock(
                    [hour % 24 for hour in meant],
                    minute,
                    is_midnight=meant == [24],
                    is_whole_hour=bool(match["or_so"]),
                )
            )
    for match in sentence.take(_PAST_OR_TO):
        if clock := _past_or_to(match):
            found.append(clock)
        else:
            sentence.mark_unclear(match)
    return found + take(sentence, *_ENGLISH)


def take_loose(sentence: Sentence) -> list[Clock]:
    """Takes `11.12` with no mark: a time if alone or beside a day, or else perhaps an amount."""
    found, rest = [], sentence.rest
    for match in _LOOSE.finditer(rest):
        before, after = rest[: match.start()], rest[match.end() :]
        is_time = _ENDS_IN_USED.search(before) or _STARTS_WITH_USED.match(after)
        if clock := _clock_of(match, may_be_amount=not is_time and bool(before or after)):
            sentence.mark(match, USED)
            found.append(clock)
    return found


def take_parts(sentence: Sentence) -> list[DayPart]:
    found = []
    for phrase, part in _PARTS:
        found += [part for _match in sentence.take(phrase)]
        sentence.label(Kind.PART if part.hour is None else Kind.NOON_OR_MIDNIGHT)
    return found


def take(sentence: Sentence, *phrases: re.Pattern[str]) -> list[Clock]:
    found = []
    for phrase in phrases:
        for match in sentence.take(phrase):
            if clock := _clock_of(match):
                found.append(clock)
            else:
                sentence.mark_unclear(match)
    return found


def _clock_of(match: re.Match[str], *, may_be_amount: bool = False) -> Clock | None:
    parts = {name: text or "" for name, text in match.groupdict().items()}
    hour, minute = number(parts["hour"]), number(parts.get("minute") or "0")
    half = "a" if parts.get("small_hours") else parts.get("half", "").lower()
    if hour > 24 or minute > 59 or (half == "a" and hour > 12) or (half == "p" and hour in (0, 24)):
        return None
    clock = Clock(
        [hour % 24],
        minute,
        may_be_amount=may_be_amount,
        has_seconds=bool(parts.get("second")),
        has_leading_zero=parts["hour"][0] == "0",
        zone=parts.get("zone", ""),
    )
    if half:
        return replace(clock, hours=[hour % 12 + (12 if half == "p" else 0)])
    if not 1 <= hour <= 12:
        return replace(clock, is_midnight=hour == 24)
    other_half = (hour + 12) % 24
    if clock.has_leading_zero or clock.has_seconds or clock.zone or parts.get("mark"):
        return replace(clock, other_hours=[other_half])
    # Few people pay at 2:30 at night, and a 24-hour clock is not read as "at 9".
    if hour <= DAWN or (hour < 12 and not parts.get("minute")):
        return replace(clock, hours=[hour, other_half], is_24_hour=False)
    return replace(clock, other_hours=[other_half], is_24_hour=False)


def _past_or_to(match: re.Match[str]) -> Clock | None:
    fraction, name = (match["fraction"] or "").lower(), match["hour"].lower()
    minutes = {"half": 30, "quarter": 15}.get(fraction) or number(match["minutes"])
    is_to = match["way"].lower() == "to"
    if is_to and not fraction and not match["unit"]:
        return None  # "9 to 10" may be a range
    if name in ("noon", "midnight"):
        hours = [12 if name == "noon" else 0]
    elif match["half"]:
        hours = [number(name) % 12 + (12 if match["half"].lower() == "p" else 0)]
    else:
        hours = [number(name) % 12, number(name) % 12 + 12]
    if not 0 < minutes < 60 or (name not in ("noon", "midnight") and number(name) > 12):
        return None
    if is_to:
        return Clock([(hour - 1) % 24 for hour in hours], 60 - minutes)
    return Clock(hours, minutes, is_midnight=name == "midnight")
