"""The rest of a sentence: text that only looks like a time, and time words that were not read."""

import difflib
from datetime import date

from dashboard.forms.dates import MONTH_NAMES, common_year
from dashboard.search.moments.days import WEEKDAY_NAMES
from dashboard.search.moments.sentence import (
    END,
    FOREIGN,
    NUMBER,
    SKIPPED,
    START,
    THAI_HUNDREDS,
    THAI_NUMBER,
    USED,
    WORD,
    WORD_END,
    Sentence,
    pattern,
)

_AMOUNT = rf"{START}\d+(?:,\d{{3}})*(?:\.\d\d?)?"
_COUNTED = "ครั้ง|รอบ|รายการ|บิล|สลิป|times|deposits|payments|transfers|attempts"
NOT_TIMES = pattern(
    rf"""
      https?://[!-\x7e]+ | {WORD}[a-z][\w.+-]{{0,63}}@[a-z][a-z0-9.-]*\.[a-z]+
    | {WORD}[a-z]{{2,}}\.[a-z]{{1,4}}:\d+(?::\d+)?  # a line of a program
    | {START}\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?::\d+)?  # a server's address
    | {START}(?:\+66[- ]?|0)[1-9]\d?[- ]?\d{{3}}[- ]?\d{{4}}{END}  # a telephone number
    | {START}0[689]-\d{{4}}-\d{{4}}{END} | {START}\d{{3}}-\d-\d{{5}}-\d{END}  # or an account number
    | (?:{_AMOUNT}|{THAI_HUNDREDS}|{NUMBER}) ~ (?:บาท|บ\.|฿|\.-(?!\d)|(?:baht|thb){WORD_END})
    | (?:฿|\$|{WORD}thb)~{_AMOUNT}
    | (?<!วันที่)(?<!วันที่[ ]){NUMBER}~(?:{_COUNTED}) | (?:ครั้ง|รอบ|รายการ)ที่~{NUMBER}
    | {WORD}good[ ](?:morning|afternoon|evening|night|day)
    | {WORD}(?:last|first)[ ](?:name|\d[ ]digits)
    | สวัสดี(?:ตอน|ยาม)(?:เช้า|บ่าย|เย็น|ค่ำ) | สวัสดีปีใหม่ | {WORD}happy[ ]new[ ]year | 24/7
    | ใจเย็น | เงินเดือน | ล่วงหน้า | ขอบคุณก่อน | เมื่อไห?ร่?
    """
)
# A number after one of these words is money, unless an earlier phrase has taken it.
_PAID = pattern(
    rf"""
      (?:ยอด(?:เงิน|โอน)?|จำนวน(?:เงิน)?|{WORD}(?:paid|sent|deposited|transferred|amount))~:?~
      (?P<amount>{_AMOUNT})
    | (?:โอน|ฝาก|เติม|จ่าย)(?:เงิน|ไป|มา){{0,2}}~(?P<whole_amount>\d+){END}(?!-)
    """
)
ROUGHLY = pattern(
    rf"""
    (?:ประมาณ|ราว~ๆ?|เกือบ~ๆ?|{WORD}(?:around|about|approx[a-z]*\.?|almost|nearly))
    (?=~{USED}) | (?<={USED})~(?:กว่า(?:~ๆ)?|ๆ|-?ish{WORD_END}|or[ ]so{WORD_END})
    """
)
JUST_NOW = pattern(
    rf"(?:เมื่อ|มะ|ตะ)(?:ตะ)?กี้(?:นี้)? | เมื่อ(?:สัก|ซัก)?ครู่(?:นี้)? | {WORD}(?:just[ ]now|a[ ]moment[ ]ago)"
)
_DURATION = pattern(
    rf"""
    (?:{NUMBER}|{WORD}an?|ครึ่ง|หลาย)~
    (?:นาที|ชั่วโมง|ชม\.?|วัน|(?:min(?:ute)?s?|hours?|hrs?|days?){WORD_END})
    | {WORD}all[ ]day{WORD_END} | ทั้งวัน
    """
)

_MONTHS = [name for names in MONTH_NAMES for name in names if name not in ("may", "mar")]
_THAI_MONTHS = "|".join(name.replace(".", r"\.") for name in _MONTHS if not name.isascii())
_ENGLISH_MONTHS = "|".join(name for name in _MONTHS if name.isascii())
_OF_THE_DEPOSIT = "(?:ที่)?(?:โอน|ฝาก|ทำ)|ประมาณ|ราว|ตอน|ช่วง|(?:ใน|ตาม|บน)?สลิป|นี้|เดียว"
_ABOUT_TIME = pattern(
    rf"""
      (?:เมื่อ(?!เวลา|ตอน|ช่วง|ประมาณ|ราว)[ก-๙]|วัน(?!ที่~:|เวลา|ที่โอน|ที่ทำ)|วาน|ซืน|เดือน|ปี|สัปดาห์|อาทิตย์|วีค
        |ที่แล้ว|ที่ผ่านมา|ก่อน|โมง|ทุ่ม|นาที|ครึ่ง|ยาม|ย่ำ|คริสต์มาส|สงกรานต์|ลอยกระทง|ตรุษจีน|เคา[ทน]\S*ดาวน์
        |เวลา(?:ท้องถิ่น|สากล|ประเทศ|ออส)|(?:คืน|เช้า|เย็น|ตอน)นั้น|(?<={USED})นั้น
        |{_THAI_MONTHS}) [ก-๙]{{0,12}}
    | (?<![ก-๙])(?:จ|อ|พ|พฤ|ศ|ส|อา)\.(?![ก-๙])
    | {WORD}(?:(?:last|next|previous|other|few|this|that)[ ])?
      (?:(?:days?|nights?|weeks?|weekends?|wk|months?|years?|fortnight|hours?|minutes?|ago|eve
        |christmas|xmas|nye|songkran|holiday|payday|tmrw?|yest|ystd|dinner|breakfast|half|quarter
        |o'?clock|{_ENGLISH_MONTHS}){WORD_END}~)+
    | {WORD}(?:last|next|previous|before|after|past)(?=[ ]{USED}|\W*$) | หลัง(?:จาก)?(?=~{USED})
    | {WORD}that(?=[ ]{USED}+[ ](?:at|around){WORD_END})
    | (?<={USED})[ (]*(?:ตาม)?เวลา(?!{_OF_THE_DEPOSIT})[ก-๙]{{1,12}}  # the time of some place
    | {WORD}(?:in|of)[ ]may{WORD_END}
    | {WORD}(?:[ecmp][sd]?t|[bi]st|[cew]es?t|a[ecw][sd]t|nz[sd]t|msk|wib|pht){WORD_END}
    | (?<={USED}[ ])\(?[a-z]+(?:[ ][a-z]+)?[ ]time{WORD_END} | {WORD}p\.?m{WORD_END}
    # A number that is tied to a time, as in 9-10pm or สองสามวันก่อน.
    | {NUMBER}(?=~(?:-|\x7e|to|or|and|ถึง|หรือ)~{USED}) | {THAI_NUMBER}(?={USED})
    | (?<={USED})~(?:[-+\x7e]|to|or|ถึง|หรือ)~(?:{NUMBER}|0\d{{3}}){END}
    | {START}\d\d?(?:[-/]\d{{1,4}}){{1,2}}{END}(?!-) | {START}\d{{4}}[-/]\d\d?{END}(?!-)
    """
)
_NOT_A_DAY = """(?:app|site|web[a-z]*|phone|mobile|line|slip|receipt|statement|screen[a-z]*|account
    |wallet|balance|card|side|end|system|page|it|this|time|hold|deposit|payment|transfer|one|order
    |[a-z]*bank[a-z]*|scb|ktb|kasikorn|krung[a-z]+|k[ ]?plus|promptpay|truemoney)"""
# If no day was read, any of these may be the day.
_MAY_BE_A_DAY = pattern(
    rf"""
      {START}(?<![a-z=_\#-])(?:0?[1-9]|[12]\d|3[01])(?:\.(?:0?[1-9]|1[0-2]))?{END}(?![a-z%-])
    | {WORD}(?:the[ ][a-z-]+(?:first|second|third|th)|the[ ](?:first|second|third)|earlier[ ]this)
      {WORD_END}(?![ ](?:time|try|attempt))
    | {FOREIGN}+
    | {WORD}(?:on|last)[ ](?:(?:the|my|your|our|a)[ ])?+(?!{_NOT_A_DAY}{WORD_END})[a-z']+
    """
)
_DIGIT_RUN = pattern(
    rf"{START}(?<![a-z=_\#-])(?<!ref[ ])(?:\d{{8}}|\d{{6}}|0\d{{3}}){END}(?![a-z-])"
)
_YEAR = pattern(rf"{START}2[05]\d\d{END}")
_ENGLISH_WORD = pattern(rf"{WORD}[a-z]{{5,12}}{WORD_END}")
_OFTEN_MISSPELT = [
    *("yesterday", "tomorrow", "tonight", "morning", "afternoon", "evening", "midnight"),
    *(full for full, *_others in WEEKDAY_NAMES),
    *(names[0] for names in MONTH_NAMES if len(names[0]) > 5),
]


def skip_amounts(sentence: Sentence) -> None:
    """Skips each amount. The word for paying stays, since it shows what its clause is about."""
    for match in _PAID.finditer(sentence.rest):
        sentence.cover(*match.span("amount" if match["amount"] else "whole_amount"), SKIPPED)


def mark_unclear_words(sentence: Sentence, dates: list[date], today: date) -> None:
    """Marks each unread word that could change the time. `dates` are the days that were read."""
    if dates:
        sentence.skip(_DURATION)  # how long they have waited
    for phrase in [_DURATION, _ABOUT_TIME]:
        for match in phrase.finditer(sentence.rest):
            sentence.mark_unclear(match)
    for match in _ENGLISH_WORD.finditer(sentence.rest):
        if difflib.get_close_matches(match[0].lower(), _OFTEN_MISSPELT, n=1, cutoff=0.8):
            sentence.mark_unclear(match)
    if USED not in sentence.rest:
        return
    if not dates:
        for match in _MAY_BE_A_DAY.finditer(sentence.rest):
            sentence.mark_unclear(match)
        for match in _DIGIT_RUN.finditer(sentence.rest):
            if _could_be_a_date(match[0]):
                sentence.mark_unclear(match)
    for match in _YEAR.finditer(sentence.rest):
        year = common_year(int(match[0]))
        if today.year - 10 <= year <= today.year + 1 and all(day.year != year for day in dates):
            sentence.mark_unclear(match)


def _could_be_a_date(digits: str) -> bool:
    """Allows the year first, last or absent, and the day and the month in either order."""
    pairs = [sorted([int(four[:2]), int(four[2:])]) for four in (digits[:4], digits[-4:])]
    return any(1 <= month <= 12 and day <= 31 for month, day in pairs)
