"""The minute that a customer names: `11:12`, `เมื่อวาน 11.12 น.` or `I paid at 9:05 pm on 21/08`."""

import re
from datetime import date, datetime, time, timedelta, tzinfo

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from dashboard.forms.dates import DATE, month_named, parse

# With a full stop it could be an amount, unless it stands alone or is marked as a time.
_CLOCK = re.compile(
    r"""
    (?<![\d:.]) (?P<hour>\d{1,2})
    (?: :(?P<minute>\d\d)(?::\d\d)? | \.(?P<dotted>\d\d)(?=[ ]?(?:น\.?(?![ก-๙])|[ap]m\b)) )
    (?![\d:]) [ ]? (?:(?P<half>[ap])\.?m\b)?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DOTTED_ALONE = re.compile(r"(\d{1,2})\.(\d\d)")
_YESTERDAY = re.compile("yesterday|เมื่อวาน", re.IGNORECASE)
_TODAY = re.compile("today|วันนี้", re.IGNORECASE)
_DAY = re.compile(
    r"""
      (?<!\d) (?P<day>\d{1,2}) (?: /(?P<month>\d{1,2})(?P<more>/\d)? | [ ]?(?P<name>[^\d, /-]+) )
    | (?P<name_first>[A-Za-z]{3,9}) \.?[ ] (?=\d{1,2}\b)
    | (?P<other>\d-\d)
    """,
    re.VERBOSE,
)


def find_minute(text: str, now: datetime) -> datetime | None:
    """With no day, it is the latest such minute. Raises ValidationError if the day is unclear."""
    zone, text = timezone.get_default_timezone(), " ".join(text.split())
    if (whole := DATE.search(text)) and whole["zone"]:
        return parse(whole[0], zone).start.replace(second=0)
    if dotted := _DOTTED_ALONE.fullmatch(text):
        text = ":".join(dotted.groups())
    match = _CLOCK.search(text)
    if match is None or (clock := _read_clock(match)) is None:
        return None
    local = now.astimezone(zone)
    day = _find_day(f"{text[: match.start()]} | {text[match.end() :]}", local.date(), zone)
    day = day or local.date() - timedelta(days=clock > local.time())
    return datetime.combine(day, clock, zone)


def _read_clock(match: re.Match[str]) -> time | None:
    hour, minute = int(match["hour"]), int(match["minute"] or match["dotted"])
    if match["half"] and hour <= 12:
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    return time(hour, minute) if hour < 24 and minute < 60 else None


def _find_day(text: str, today: date, zone: tzinfo) -> date | None:
    for match in DATE.finditer(text):
        if not match["name"] or month_named(match["name"]):
            return parse(match[0], zone).start.date()
    for match in _DAY.finditer(text):
        if match["more"] or match["other"] or month_named(match["name_first"] or ""):
            raise ValidationError(_("Type the day as 21/08/2569, or leave it out for today."))
        if month := match["month"] or month_named(match["name"] or ""):
            has_come = (int(month), int(match["day"])) <= (today.month, today.day)
            return parse(f"{match['day']}/{month}/{today.year - (not has_come)}", zone).start.date()
    if _YESTERDAY.search(text):
        return today - timedelta(days=1)
    return today if _TODAY.search(text) else None
