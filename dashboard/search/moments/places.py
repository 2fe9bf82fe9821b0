"""Places whose clocks a customer may have read: `in London`, `(Tokyo)`, `เวลาพม่า`."""

from datetime import datetime, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.utils import timezone

from dashboard.search.moments.sentence import USED, WORD, WORD_END, Sentence, pattern

# The time zone database names cities. These are countries, and Thai names.
_OTHER_NAMES = {
    "Asia/Yangon": "myanmar burma พม่า เมียนมา",
    "Asia/Kolkata": "india delhi mumbai อินเดีย",
    "Asia/Dubai": "uae ดูไบ",
    "Asia/Tokyo": "japan osaka ญี่ปุ่น โตเกียว",
    "Asia/Seoul": "korea เกาหลี",
    "Asia/Shanghai": "china beijing จีน",
    "Asia/Taipei": "taiwan ไต้หวัน",
    "Asia/Hong_Kong": "ฮ่องกง",
    "Asia/Singapore": "สิงคโปร์",
    "Asia/Kuala_Lumpur": "malaysia มาเล",
    "Asia/Manila": "philippines ฟิลิปปินส์",
    "Asia/Jerusalem": "israel อิสราเอล",
    "Asia/Vientiane": "laos ลาว",
    "Europe/London": "uk england อังกฤษ ลอนดอน",
    "Europe/Berlin": "germany europe เยอรมัน ยุโรป",
    "Europe/Paris": "france ฝรั่งเศส",
    "Australia/Sydney": "australia ออสเตรเลีย",
    "America/New_York": "usa america อเมริกา",
}
_THAI = "|".join(n for names in _OTHER_NAMES.values() for n in names.split() if not n.isascii())
# The names are in lookaheads, so that a word that is not a place can't hide the next word.
_PLACE = pattern(
    rf"""
      (?:เวลา|อยู่|ที่|จาก|{USED}[ (]*)(?:ของ|ประเทศ)?(?=(?P<thai>{_THAI}))
    | (?:{WORD}(?:in|from)[ ](?:the[ ])?|{USED}[ ,(]+)
      (?=(?P<two_words>(?P<word>[a-z]+)(?:[ ][a-z]+)?){WORD_END})
    """
)


def take_foreign_zones(sentence: Sentence, now: datetime) -> list[tzinfo]:
    """Returns the zones of named places whose time is not ours, and marks them unclear."""
    found: list[tzinfo] = []
    ours = now.astimezone(timezone.get_default_timezone()).utcoffset()
    for match in _PLACE.finditer(sentence.rest):
        for group in ("thai", "two_words", "word"):
            key = _zones().get((match[group] or "").lower())
            if key and now.astimezone(ZoneInfo(key)).utcoffset() != ours:
                sentence.unclear.append(sentence.text[slice(*match.span(group))])
                found.append(ZoneInfo(key))
                break
    return found


@cache
def _zones() -> dict[str, str]:
    keys = sorted(key for key in available_timezones() if "/" in key and key[:4] != "Etc/")
    cities = {key.rpartition("/")[2].replace("_", " ").lower(): key for key in keys}
    return cities | {name: key for key, names in _OTHER_NAMES.items() for name in names.split()}
