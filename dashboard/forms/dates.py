"""Dates as people in Thailand type them: either era, either script's digits, day before month."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone, translation
from django.utils.dates import MONTHS, MONTHS_3
from django.utils.translation import gettext as _

from dashboard.times import BUDDHIST_ERA

DATE = re.compile(
    r"""
    (?: (?P<year_first>\d{4}) [-/. ] (?P<month_second>\d{1,2}) [-/. ] (?P<day_third>\d{1,2})
      | (?P<day>\d{1,2}) (?: [-/. ](?P<month>\d{1,2})[-/. ] | [- ]?(?P<name>[^\d, -]+),?[- ]? )
        (?:[พค]\.?ศ\.?[ ]?)? (?P<year>\d{4})
    )
    (?: (?:T|,?[ ](?:เวลา[ ])?) (?P<hour>\d{1,2}) [:.] (?P<minute>\d\d)
        (?: :(?P<second>\d\d) (?:\.\d+)? )? [ ]? (?: (?P<zone>Z|[+-]\d\d:?\d\d) | น\.? )? )?
    """,
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Period:
    """The day, minute or second that was typed: from `start` up to, not including, `end`."""

    start: datetime
    end: datetime


def parse(text: str, zone: tzinfo) -> Period:
    match = DATE.fullmatch(" ".join(text.split()))
    if match is None:
        raise ValidationError(
            _("Type a date with a four-digit year, like 2026-08-21 or 21/08/2569 11:12.")
        )
    year = int(match["year_first"] or match["year"])
    try:
        if match["zone"]:
            zone = datetime.strptime(match["zone"].upper(), "%z").tzinfo or zone
        start = datetime(
            year - BUDDHIST_ERA if year >= 2400 else year,
            month_named(match["name"])
            if match["name"]
            else int(match["month_second"] or match["month"]),
            int(match["day_third"] or match["day"]),
            hour=int(match["hour"] or 0),
            minute=int(match["minute"] or 0),
            second=int(match["second"] or 0),
            tzinfo=zone,
        )
    except ValueError:
        raise ValidationError(_("There is no such date. The day comes before the month.")) from None
    if not 1970 <= start.year < 2400:
        raise ValidationError(_("That year is out of range."))
    unit = "seconds" if match["second"] else "minutes" if match["hour"] else "days"
    return Period(start, start + timedelta(**{unit: 1}))


class PeriodField(forms.CharField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.widget.attrs |= {"placeholder": "yyyy-mm-dd hh:mm", "autocomplete": "off"}

    def clean(self, value: Any) -> Period | None:
        text = super().clean(value)
        return parse(text, timezone.get_default_timezone()) if text else None


def month_named(name: str) -> int:
    """0 if no month is."""
    wanted = name.replace(".", "").lower()
    for language in ("en", "th"):
        with translation.override(language):
            for number, full in MONTHS.items():
                spellings = (str(full), str(MONTHS_3[number]), "sept" if number == 9 else "")
                if wanted in (
                    spelling.replace(".", "").lower() for spelling in spellings if spelling
                ):
                    return number
    return 0
