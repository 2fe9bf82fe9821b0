"""One reading of a sentence, with its label for a page and its query for a link."""

from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone
from django.utils.formats import date_format

from dashboard.ui import times


@dataclass(frozen=True)
class Choice:
    """One minute, or a longer period that includes its `last` minute."""

    first: datetime
    last: datetime

    @property
    def is_minute(self) -> bool:
        return self.first == self.last

    @property
    def weekday(self) -> str:
        return date_format(timezone.localtime(self.first), "l")

    @property
    def label(self) -> str:
        """`Sunday 3 Jan 2027 14:30`, in the site's time zone."""
        first = f"{self.weekday} {times.moment(self.first, with_year=True)}"
        if self.is_minute:
            return first
        last = timezone.localtime(self.last)
        if last.date() == timezone.localdate(self.first):
            return f"{first} – {last:%H:%M}"
        return f"{first} – {times.moment(last)}"

    @property
    def time_in_typed_zone(self) -> str:
        return f"{self.first:%H:%M} {self.first.tzinfo}"

    @property
    def query(self) -> str:
        """The first minute, in a format that the search box and date fields can't misread."""
        return f"{timezone.localtime(self.first):%Y-%m-%d %H:%M}"

    @property
    def last_query(self) -> str:
        return f"{timezone.localtime(self.last):%Y-%m-%d %H:%M}"
