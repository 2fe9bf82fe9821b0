"""Dates as people in Thailand type them: either era, either script's digits, day before month."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from dashboard.forms.zones import NAMED_ZONE, OFFSET, zone_named
from dashboard.ui.times import BUDDHIST_ERA

YEARS = range(1970, 2400)  # a later year is in the Buddhist era

# Each month in English, and in Thai as it is written, spoken and abbreviated.
MONTH_NAMES = [
    ("january", "jan", "มกราคม", "มกรา", "ม.ค."),
    ("february", "feb", "กุมภาพันธ์", "กุมภา", "ก.พ."),
    ("march", "mar", "มีนาคม", "มีนา", "มี.ค."),
    ("april", "apr", "เมษายน", "เมษา", "เม.ย."),
    ("may", "พฤษภาคม", "พฤษภา", "พ.ค."),
    ("june", "jun", "มิถุนายน", "มิถุนา", "มิ.ย."),
    ("july", "jul", "กรกฎาคม", "กรกฏาคม", "กรกฎา", "กรกฏา", "ก.ค."),
    ("august", "aug", "สิงหาคม", "สิงหา", "ส.ค."),
    ("september", "sept", "sep", "กันยายน", "กันยา", "ก.ย."),
    ("october", "oct", "ตุลาคม", "ตุลา", "ต.ค."),
    ("november", "nov", "พฤศจิกายน", "พฤศจิกา", "พ.ย."),
    ("december", "dec", "ธันวาคม", "ธันวา", "ธ.ค."),
]
_MONTHS = {
    name.replace(".", ""): number
    for number, names in enumerate(MONTH_NAMES, start=1)
    for name in names
}

_DATE = re.compile(
    rf"""
    (?: (?P<year_first>\d{{4}}) [-/. ] (?P<month_second>\d\d?) [-/. ] (?P<day_third>\d\d?)
      | (?P<day>\d\d?) (?: [-/. ](?P<month>\d\d?)[-/. ] | [- ]?(?P<name>[^\d, -]+),?[- ]? )
        (?:[พค]\.?ศ\.?[ ]?)? (?P<year>\d{{4}})
    )
    (?: (?:T|,?[ ](?:เวลา[ ])?) (?P<hour>\d\d?) [:.] (?P<minute>\d\d)
        (?: :(?P<second>\d\d) (?:[.,]\d+)? )? (?:[ ]?น\.?)? )?
    (?: [ ]? \(? (?P<zone> {NAMED_ZONE} | (?(hour) (?:Z|{OFFSET}) | (?!) ) ) \)? )?
    """,
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Period:
    """The day, minute or second that was typed: from `start` up to, not including, `end`."""

    start: datetime
    end: datetime


def parse(text: str, zone: tzinfo) -> Period:
    match = _DATE.fullmatch(" ".join(text.split()))
    if match is None:
        raise ValidationError(
            _("Type a date with a four-digit year, like 2026-08-21 or 21/08/2569 11:12.")
        )
    typed_zone = zone_named(match["zone"]) if match["zone"] else zone
    if typed_zone is None:
        raise ValidationError(_("There is no such time zone. Type one like UTC or +07:00."))
    year = common_year(int(match["year_first"] or match["year"]))
    month = int(match["month_second"] or match["month"] or month_named(match["name"]))
    day = int(match["day_third"] or match["day"])
    hour, minute, second = (int(match[name] or 0) for name in ("hour", "minute", "second"))
    try:
        start = datetime(year, month, day, hour, minute, second, tzinfo=typed_zone)
    except ValueError:
        raise ValidationError(_("There is no such date. The day comes before the month.")) from None
    if start.year not in YEARS:
        raise ValidationError(_("That year is out of range."))
    if match["second"]:
        return Period(start, start + timedelta(seconds=1))
    return Period(start, start + (timedelta(minutes=1) if match["hour"] else timedelta(days=1)))


class PeriodField(forms.CharField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.widget.attrs |= {"placeholder": "yyyy-mm-dd hh:mm", "autocomplete": "off"}

    def clean(self, value: Any) -> Period | None:
        text = super().clean(value)
        return parse(text, timezone.get_default_timezone()) if text else None


def common_year(year: int) -> int:
    """Converts a four-digit year of either era to the common era."""
    return year - BUDDHIST_ERA if year >= YEARS.stop else year


def month_named(name: str) -> int:
    """Returns the month's number, or 0 if no month has that name."""
    return _MONTHS.get(name.replace(".", "").lower(), 0)
