"""Times and spans as people say them, in the site's time zone and the reader's language."""

from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from django.utils import timezone
from django.utils.dates import MONTHS_3
from django.utils.translation import get_language
from django.utils.translation import gettext as _

BUDDHIST_ERA = 543
YEAR_SHOWN_AFTER = timedelta(days=180)


class Clock:
    """Formats times. It looks up the present and the language once, for a whole page."""

    def __init__(self, now: datetime | None = None) -> None:
        self.now = now or timezone.now()
        self.language = get_language()

    def day(self, time: datetime, *, with_year: bool = False) -> str:
        is_far = abs(self.now - time) > YEAR_SHOWN_AFTER
        return _day(_local(time).date(), with_year or is_far, self.language)

    def moment(self, time: datetime, *, seconds: bool = False, with_year: bool = False) -> str:
        return f"{self.day(time, with_year=with_year)} {_clock(time, seconds=seconds)}"

    def age(self, time: datetime) -> str:
        seconds = int(abs(self.now - time).total_seconds())
        if seconds >= 10 * 3600:
            seconds -= seconds % 3600
        elif seconds >= 60:
            seconds -= seconds % 60
        return _age(seconds, time <= self.now, self.language)


def day(time: datetime, *, with_year: bool = False) -> str:
    return Clock().day(time, with_year=with_year)


def moment(time: datetime, *, seconds: bool = False, with_year: bool = False) -> str:
    return Clock().moment(time, seconds=seconds, with_year=with_year)


def age(time: datetime, now: datetime) -> str:
    return Clock(now).age(time)


def utc(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(" ", "seconds").removesuffix("+00:00")


def spoken(time: datetime, now: datetime) -> str:
    """Returns `02:46`, `tomorrow 02:46` or `21 Aug 02:46`."""
    match (_local(time).date() - _local(now).date()).days:
        case 0:
            return _clock(time)
        case 1:
            return _("tomorrow %s") % _clock(time)
        case -1:
            return _("yesterday %s") % _clock(time)
        case _:
            return Clock(now).moment(time)


def span(length: timedelta) -> str:
    """Returns a duration in words, rounded down so that "at least" stays true."""
    seconds = int(abs(length).total_seconds())
    minutes, hours, days = seconds // 60, seconds // 3600, seconds // 86400
    if seconds < 60:
        return _("%d s") % seconds
    if hours < 1:
        return _("%d min") % minutes
    if days >= 2:
        return _("%d days") % days
    if minutes % 60 == 0:
        return _("%d h") % hours
    return _("%(hours)d h %(minutes)d min") % {"hours": hours, "minutes": minutes % 60}


# A list's rows repeat a few ages and days, so their translations are cached by language.
@lru_cache(maxsize=4096)
def _age(seconds: int, is_past: bool, language: str) -> str:
    return (_("%s ago") if is_past else _("in %s")) % span(timedelta(seconds=seconds))


@lru_cache(maxsize=4096)
def _day(local: date, with_year: bool, language: str) -> str:
    year = f" {local.year + (BUDDHIST_ERA if language == 'th' else 0)}" if with_year else ""
    return f"{local.day} {str(MONTHS_3[local.month]).capitalize()}{year}"


def _local(time: datetime) -> datetime:
    return time.astimezone(timezone.get_default_timezone())


def _clock(time: datetime, *, seconds: bool = False) -> str:
    """Returns the time of day, with its zone if the hour repeats as summer time ends."""
    local = _local(time)
    text = local.time().isoformat("seconds" if seconds else "minutes")
    is_repeated = local.replace(fold=1 - local.fold).utcoffset() != local.utcoffset()
    return f"{text} {local.tzname()}" if is_repeated else text
