"""Times and spans as people say them, in the site's time zone and the reader's language."""

from datetime import datetime, timedelta

from django.utils import timezone
from django.utils.dates import MONTHS_3
from django.utils.translation import get_language
from django.utils.translation import gettext as _

BUDDHIST_ERA = 543


def day(time: datetime, *, with_year: bool = False) -> str:
    local = timezone.localtime(time)
    text = f"{local.day} {str(MONTHS_3[local.month]).capitalize()}"
    if with_year or abs(timezone.now() - time) > timedelta(days=180):
        text += f" {local.year + (BUDDHIST_ERA if get_language() == 'th' else 0)}"
    return text


def moment(time: datetime, *, seconds: bool = False, with_year: bool = False) -> str:
    clock = timezone.localtime(time).strftime("%H:%M:%S" if seconds else "%H:%M")
    return f"{day(time, with_year=with_year)} {clock}"


def spoken(time: datetime, now: datetime) -> str:
    """`02:46`, `tomorrow 02:46` or `21 Aug 02:46`."""
    local = timezone.localtime(time)
    clock = local.strftime("%H:%M")
    match (local.date() - timezone.localdate(now)).days:
        case 0:
            return clock
        case 1:
            return _("tomorrow %s") % clock
        case -1:
            return _("yesterday %s") % clock
        case _:
            return moment(time)


def span(length: timedelta) -> str:
    """Rounded down, so that "at least" stays true."""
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


def age(time: datetime, now: datetime) -> str:
    length = abs(now - time)
    if length >= timedelta(hours=10):
        length -= length % timedelta(hours=1)
    return (_("%s ago") if time <= now else _("in %s")) % span(length)
