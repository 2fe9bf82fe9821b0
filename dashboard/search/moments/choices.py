"""A reading of a sentence, as it is named on a page and in a link."""

from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone
from django.utils.dates import WEEKDAYS

from dashboard.ui import times


@dataclass(frozen=True)
class Choice:
    """One minute, or a longer period. It includes its last minute."""

    first: datetime
    last: datetime

    @property
    def is_minute(self) -> bool:
        return self.first == self.last

    @property
    def weekday(self) -> str:
        return str(WEEKDAYS[timezone.localtime(self.first).weekday()])

    @property
    def label(self) -> str:
        """`Sunday 3 Jan 2027 14:30`, in the site's time zone."""
        first = f"{self.weekday} {times.moment(self.first, with_year=True)}"
        if self.is_minute:
            return first
        last = timezone.localtime(self.last)
        is_same_day = last.date() == timezone.localdate(self.first)
        return f"{first} – {f'{last:%H:%M}' if is_same_day else times.moment(last)}"

    @property
    def in_its_zone(self) -> str:
        return f"{self.first:%H:%M} {self.first.tzinfo}"

    @property
    def query(self) -> str:
        """In a spelling that the search box and the date fields can read in only one way."""
        return f"{timezone.localtime(self.first):%Y-%m-%d %H:%M}"

    @property
    def last_query(self) -> str:
        return f"{timezone.localtime(self.last):%Y-%m-%d %H:%M}"
