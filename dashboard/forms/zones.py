"""Time zones as they are written after a time: `UTC`, `+00`, `GMT+7`, `ICT` or `Asia/Bangkok`."""

import re
from datetime import timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

# No place is further from UTC, and PostgreSQL refuses an offset of 16 hours.
MAX_OFFSET = timedelta(hours=14)

# Hours from UTC. An abbreviation that several places share, such as CST or IST, is left out.
_HOURS = {"z": 0, "utc": 0, "gmt": 0, "ict": 7, "sgt": 8, "myt": 8, "hkt": 8, "jst": 9, "kst": 9}
_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-])(\d{1,2}?):?([0-5]\d)?")

NAMED_ZONE = r"""
    (?: (?:utc|gmt) (?:[ ]?[+-]\d{1,4}(?::\d\d)?)? | ict | sgt | myt | hkt | jst | kst
      | (?:africa|america|asia|australia|europe|pacific) (?:/[a-z_]+){1,2} )
"""
OFFSET = r"[+-]\d{1,4}(?::\d\d)?"


def zone_named(text: str) -> tzinfo | None:
    """Returns the zone that the text names, or None if there is no such zone."""
    text = text.lower()
    if text in _HOURS:
        return timezone(timedelta(hours=_HOURS[text]))
    if match := _OFFSET.fullmatch(text):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        if offset > MAX_OFFSET:
            return None
        return timezone(-offset if match[1] == "-" else offset)
    key = _zone_keys().get(text)
    return ZoneInfo(key) if key else None


@cache
def _zone_keys() -> dict[str, str]:
    return {key.lower(): key for key in available_timezones()}
