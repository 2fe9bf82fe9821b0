"""Days: `30/12/69`, `30 ธันวา`, `the 30th`, `เมื่อวานซืน`, `Saturday` and `3 days ago`."""

import re
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from dashboard.forms.dates import MONTH_NAMES, YEARS, common_year, month_named
from dashboard.search.moments import clocks
from dashboard.search.moments.clocks import DAWN, HOUR_UNIT, DayPart
from dashboard.search.moments.sentence import (
    END,
    NUMBER,
    START,
    USED,
    WORD,
    WORD_END,
    Sentence,
    number,
    pattern,
)

DAY, WEEK = timedelta(days=1), timedelta(days=7)
# A date with no year that comes out older than this is more likely a typing mistake.
MAX_AGE_WITHOUT_YEAR = timedelta(days=305)
# A number further than this from the present year is more likely an amount.
MAX_YEARS_AWAY = 3


@dataclass(frozen=True)
class Day:
    dates: list[date]  # equally likely
    other_dates: list[date] = field(default_factory=list)  # less likely, and worth offering
    part: DayPart | None = None  # "last night" runs on into the next date
    is_weekday: bool = False  # next to a date, a weekday may be in any week
    is_doubtful: bool = False


WEEKDAY_NAMES = [
    ("monday", "mon", "จันทร์", "จ"),
    ("tuesday", "tues?", "อังคาร", "อ"),
    ("wednesday", "weds?", "พุธ", "พ"),
    ("thursday", "thu(?:rs?)?", "พฤหัส(?:บดี|ฯ)?", "พฤ"),
    ("friday", "fri", "ศุกร์", "ศ"),
    ("saturday", "sat", "เสาร์", "ส"),
    # Without วัน, อาทิตย์ is also "week".
    ("sunday", "sun", "(?<=วัน)อาทิตย์", "อา"),
]
# An abbreviation is also a word, as in "I sat down".
_BESIDE_A_TIME = rf"(?=[ ,.]*(?:{USED}|\d|at[ ]|the[ ]|night|morning|afternoon|evening|$))"
_WEEKDAYS = [
    pattern(
        rf"""
        (?P<last>{WORD}last[ ])?
        (?: {WORD}{full}{WORD_END} | (?:วัน)?{thai}
          | (?:{WORD}{short}{WORD_END}|(?<![ก-๙.]){initial}\.) {_BESIDE_A_TIME} )
        (?P<last_in_thai>~(?:ที่แล้ว|ที่ผ่านมา|ก่อน(?!~(?:เที่ยง|{USED})))|นี้)?
        """
    )
    for full, short, thai, initial in WEEKDAY_NAMES
]


def _month_source(name: str) -> str:
    if name.isascii():
        return rf"{WORD}{name}{WORD_END}\.?"
    if "." not in name:
        return name
    # With no dots, an abbreviation could be the start of any word.
    return rf"{re.escape(name[:-1])}\.?|{name.replace('.', '')}(?:\.|(?![ก-๙])|(?=เวลา|ตอน))"


_MONTH = "(?P<name>{})".format("|".join(_month_source(n) for names in MONTH_NAMES for n in names))
_THE_DAY = rf"(?:วันที่~|{WORD}the[ ])?"
_ORDINAL = rf"(?:st|nd|rd|th){WORD_END}"
_YEAR = rf"""
    (?: ,?[-/ ]? (?:(?:ปี|[พค]\.?ศ\.?)~){{0,2}} '?
        (?P<year>(?:19|2[05])\d\d|\d\d) (?!\d|[.,]\d) (?!{HOUR_UNIT}|~(?:วัน(?!ที่)|days?)) )?
"""
NUMERIC = [
    pattern(rf"{START}(?P<year>\d{{4}})([-/. ])(?P<month>\d\d?)\2(?P<day>\d\d?)(?!\d)"),
    pattern(rf"{START}(?P<year>2[05]\d\d)(?P<month>0\d|1[0-2])(?P<day>[0-3]\d){END}"),
    pattern(
        rf"""(?<!เวลา)(?<!เวลา[ ]) {_THE_DAY}{START}(?P<day>\d\d?)([-/.])(?P<month>\d\d?)\2
        (?P<year>\d{{4}}|\d\d) (?!\d|\.\d) (?!{HOUR_UNIT})"""
    ),
    pattern(rf"{_THE_DAY}{START}(?P<day>\d\d?)[ ](?P<month>\d\d?)[ ](?P<year>2[05]\d\d){END}"),
    pattern(rf"{_THE_DAY}{START}(?<![a-z/])(?P<day>\d\d?)/(?P<month>\d\d?){END}"),
    pattern(rf"วันที่~(?P<day>\d\d?)(?:[-.]|~เดือน~)(?P<month>\d\d?){END}"),
]
_NAMED = [
    pattern(
        rf"{_THE_DAY}(?P<day>{NUMBER})(?:{_ORDINAL})?(?:[ ]of[ ]|~เดือน~|[-/ ]?){_MONTH}{_YEAR}"
    ),
    pattern(rf"{_MONTH}[- ]?{_THE_DAY}(?P<day>{NUMBER})(?!{HOUR_UNIT})(?:{_ORDINAL})?{_YEAR}"),
]
_DAY_OF_MONTH = [
    pattern(rf"วันที่~(?P<day>{NUMBER})"),
    pattern(rf"(?:(?<=[รย]์)|(?<=คาร|พุธ|หัส|บดี))ที่~(?P<day>{NUMBER})"),  # after a weekday
    pattern(
        rf"{START}(?P<day>\d\d?){_ORDINAL}(?![ ](?:time|try|attempt|deposit|payment|transfer))"
    ),
]

_AGO = r"~(?:ที่แล้ว|ที่ผ่านมา|ก่อน(?:หน้านี้|หน้า)?|ago|back|earlier)"
_DAYS_AGO = pattern(rf"(?P<count>{NUMBER}|{WORD}a)~(?:วัน|days?|d){_AGO}")
_AND = r",?~(?:(?:and|กับ|และ)~)?"
_MINUTES = rf"(?P<minutes>{NUMBER}|{WORD}a)~(?:นาที|minutes?|mins?|m)"
_TIME_AGO = [
    pattern(rf"(?P<half>ครึ่ง~(?:ชั่วโมง|ชม\.?)|{WORD}half[ ]an[ ]hour){_AGO}"),
    pattern(
        rf"""
        (?: (?P<days>{NUMBER}|{WORD}a)~(?:วัน|days?|d){_AND} )?
        (?: (?P<hours>{NUMBER}|{WORD}an)~ )? (?P<hour>ชั่วโมง|ชม\.?|(?(hours)(?:hours?|hrs?|h)|(?!)))
        (?: (?P<half>~ครึ่ง|[ ]and[ ]a[ ]half) | {_AND}{_MINUTES} )? {_AGO}
        """
    ),
    pattern(rf"{_MINUTES}{_AGO}"),
]

# In เมื่อคืนวันเสาร์, the night is Saturday night and not "last night".
_NO_DAY_AFTER = r"(?!วัน(?!นี้))"
# Each phrase, how many days ago it means, and which part of that day. Longer phrases come first.
_RELATIVE = [
    (rf"(?:เมื่อ)?วานซืน | {WORD}day[ ]before[ ]yesterday", 2, None),
    (rf"{WORD}night[ ]before[ ]last", 2, clocks.NIGHT),
    (rf"(?:เมื่อ|เมือ|มะ)คืน(?:นี้|ที่ผ่านมา)?{_NO_DAY_AFTER}", 1, clocks.NIGHT),
    (rf"คืนที่(?:แล้ว|ผ่านมา) | {WORD}(?:last|yesterday)~ni(?:ght|te)", 1, clocks.NIGHT),
    (rf"(?:เมื่อ|เมือ|มะ)วาน(?:นี้)? | วานนี้ | {WORD}(?:yesterday|y'?day|ytd){WORD_END}", 1, None),
    (rf"{WORD}last[ ]evening", 1, clocks.EVENING),
    (rf"(?:เมื่อ|มะ)(?:ตอน)?เช้า(?!มืด)(?:นี้)?{_NO_DAY_AFTER}", 0, clocks.MORNING),
    (rf"เช้านี้ | {WORD}this[ ]morning", 0, clocks.MORNING),
    (rf"บ่ายนี้ | {WORD}this[ ]afternoon", 0, clocks.AFTERNOON),
    (rf"เย็นนี้ | ค่ำนี้ | {WORD}this[ ]evening", 0, clocks.EVENING),
    (rf"วันนี้ | {WORD}today", 0, None),
    (rf"มะรืน(?:นี้)? | {WORD}day[ ]after[ ]tomorrow", -2, None),
    (rf"(?:วัน)?พรุ่งนี้ | {WORD}tomorrow", -1, None),
]
_RELATIVE_DAYS = [(pattern(source), ago, part) for source, ago, part in _RELATIVE]
_TONIGHT = pattern(rf"คืนนี้ | {WORD}toni(?:ght|te)")


def take_named(sentence: Sentence, today: date) -> list[Day]:
    """Takes the dates with a month's name, and then the days of the month with no month."""
    found = take_dates(sentence, _NAMED, today)
    for phrase in _DAY_OF_MONTH:
        for match in sentence.take(phrase):
            recent = (today - back * DAY for back in range(62))
            if latest := next((each for each in recent if each.day == number(match["day"])), None):
                found.append(Day([latest]))
            else:
                sentence.mark_unclear(match)
    return found


def take_days_ago(sentence: Sentence, today: date) -> list[Day]:
    return [Day([today - _count(match["count"]) * DAY]) for match in sentence.take(_DAYS_AGO)]


def take_time_ago(sentence: Sentence) -> list[timedelta]:
    found = []
    for phrase in _TIME_AGO:
        for match in sentence.take(phrase):
            said = match.groupdict()
            days = _count(said.get("days") or "0")
            hours = _count(said["hours"] or "1") if said.get("hour") else 0
            minutes = 30 if said.get("half") else _count(said.get("minutes") or "0")
            found.append(timedelta(days=days, hours=hours, minutes=minutes))
    return found


def take_relative(sentence: Sentence, now: datetime) -> list[Day]:
    today = now.date()
    found = [
        Day([today - ago * DAY], part=part)
        for phrase, ago, part in _RELATIVE_DAYS
        for _match in sentence.take(phrase)
    ]
    if sentence.take(_TONIGHT):
        found.append(Day([today - DAY if now.hour < DAWN else today], part=clocks.NIGHT))
    return found


def take_weekdays(sentence: Sentence, today: date) -> list[Day]:
    found = []
    for weekday, phrase in enumerate(_WEEKDAYS):
        latest = today - (today.weekday() - weekday) % 7 * DAY
        for match in sentence.take(phrase):
            is_last = match["last"] or match["last_in_thai"] not in (None, "นี้")
            if latest != today:
                found.append(Day([latest], [latest - WEEK] if is_last else [], is_weekday=True))
            else:
                dates = [today - WEEK] if is_last else [today, today - WEEK]
                found.append(Day(dates, is_weekday=True))
    return found


def _count(text: str) -> int:
    return 1 if text.lower() in ("a", "an") else number(text)


def take_dates(sentence: Sentence, phrases: list[re.Pattern[str]], today: date) -> list[Day]:
    found = []
    for phrase in phrases:
        for match in sentence.take(phrase):
            if day := _day_of(match, today):
                found.append(day)
            else:
                sentence.mark_unclear(match)
    return found


def _day_of(match: re.Match[str], today: date) -> Day | None:
    """Reads the day before the month. If that date is unlikely, also offers the other order."""
    name, year, day = match.groupdict().get("name"), match.groupdict().get("year"), match["day"]
    month = month_named(name) if name else int(match["month"])
    is_year_first = bool(year) and match.start("year") < match.start("day")
    meant = _date(number(day), month, year, today)
    swapped = None if name or is_year_first else _date(month, number(day), year, today)
    if swapped and (swapped > today or (meant and swapped <= meant <= today)):
        swapped = None
    if meant is None:
        return Day([swapped], is_doubtful=True) if swapped else None
    if year and (name or len(year) == 2) and abs(meant.year - today.year) > MAX_YEARS_AWAY:
        without_year = _date(number(day), month, None, today)
        return Day([each for each in (without_year, meant) if each], is_doubtful=True)
    others = [swapped] if swapped else []
    if (not year and today - meant > MAX_AGE_WITHOUT_YEAR) or (meant > today and swapped):
        return Day([*others, meant], is_doubtful=True)
    return Day([meant], others)


def _date(day: int, month: int, year: str | None, today: date) -> date | None:
    """Returns the date, or with no year the latest one. A two-digit year takes the nearer era."""
    if not year:
        full = today.year if (month, day) <= (today.month, today.day) else today.year - 1
    elif len(year) == 2:
        either_era = [common_year(century + int(year)) for century in (2000, 2500)]
        full = min(either_era, key=lambda each: abs(each - today.year))
    else:
        full = common_year(int(year))
    try:
        return date(full, month, day) if full in YEARS else None
    except ValueError:
        return None
