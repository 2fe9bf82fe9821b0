"""The small pieces that every page is made of.

Each row of a list has several, so they are cached or escape by themselves: `format_html` would be a
third of the page's time. Those that take a `language` do so to be cached by it.
"""

import html
from datetime import UTC, datetime
from functools import cache, lru_cache

from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from auditlog.models import Source
from dashboard.ui.times import Clock
from deliveries.models import Status
from deliveries.schedule import ATTEMPTS

NOTHING = SafeString("—")

# Each state has a shape as well as a colour.
LOOKS = {
    "good": ["healthy", "delivered", "accepted", "finished", "done", "closed", "success"],
    "wait": ["pending", "queued", "sending", "running", "sent", "requested"],
    "warn": ["degraded", "parked", "paused", "recovered"],
    "bad": ["down", "gone", "failed", "refused", "rejected", "open", "error"],
    "halt": ["disabled"],
    "off": ["canceled", "stopped", "withdrawn", "expired", "split", "waiting"],
    "unknown": ["unknown"],
}
_LOOK_OF = {state: look for look, states in LOOKS.items() for state in states}


def look(state: str) -> str:
    return _LOOK_OF.get(state, "unknown")


@cache
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#i-{}"/></svg>', name)


def badge(state: str, label: str) -> SafeString:
    shape = look(state)
    return SafeString(
        f'<span class="badge {shape}">{icon(shape)}{conditional_escape(label)}</span>'
    )


@cache
def status_badge(status: str, language: str | None) -> SafeString:
    return badge(status, str(Status(status).label))


@lru_cache(maxsize=128)
def http_badge(status: int | None, language: str | None) -> SafeString:
    return badge("accepted" if status and status < 300 else "failed", str(status or _("No answer")))


@lru_cache(maxsize=16)
def source_tag(source: str, language: str | None) -> SafeString:
    return format_html('<span class="tag">{}</span>', dict(Source.choices).get(source, source))


def clip(text: str, length: int) -> str:
    """`truncatechars`, without its walk through a text that is short enough."""
    return text if len(text) <= length else Truncator(text).chars(length)


def last_answer(error: str, status: int | None) -> str:
    return error or str(status or NOTHING)


def ident(value: str, language: str | None, href: str = "") -> SafeString:
    """An id, with a button that copies it."""
    if not value:
        return NOTHING
    code = f"<code>{html.escape(value)}</code>"
    if href:
        code = f'<a href="{html.escape(href)}">{code}</a>'
    return SafeString(f'<span class="id">{code}{_copy_button(language)}</span>')


@cache
def _copy_button(language: str | None) -> SafeString:
    return format_html(
        '<button type="button" data-copy aria-label="{}">{}</button>', _("Copy"), icon("copy")
    )


def at(time: datetime | None, clock: Clock, precision: str = "") -> SafeString:
    if not time:
        return NOTHING
    in_utc = utc(time)
    text = clock.moment(
        time, seconds=precision in ("seconds", "full"), with_year=precision in ("year", "full")
    )
    return SafeString(f'<time datetime="{in_utc}Z" title="{in_utc} UTC">{text}</time>')


def when(time: datetime | None, clock: Clock, precision: str = "") -> SafeString:
    """A time, with its age beside it."""
    if not time:
        return NOTHING
    return SafeString(f'{at(time, clock, precision)} <span class="age">{clock.age(time)}</span>')


def utc(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(" ", "seconds").removesuffix("+00:00")


@lru_cache(maxsize=128)
def track(attempts_made: int, status: str) -> SafeString:
    """The retry chart, small enough for a row of a list.

    Failures are bars, a success is a dot, and tries to come are specks. Each takes 6 units.
    """
    made = min(attempts_made, ATTEMPTS)
    failed = made - (status == Status.DELIVERED and made > 0)
    paths = {
        "failed": "".join(f"M{6 * n + 3} 2v8" for n in range(failed)),
        "won": f"M{6 * failed + 3} 6h0" if status == Status.DELIVERED else "",
        "ahead": "".join(f"M{6 * n + 3} 6h0" for n in range(made, ATTEMPTS))
        if status == Status.PENDING
        else "",
    }
    drawn = "".join(f'<path class="{name}" d="{path}"/>' for name, path in paths.items() if path)
    chart = f'<svg viewBox="0 0 66 12" aria-hidden="true">{drawn}</svg>'
    return SafeString(f'<span class="track">{chart}{made}/{ATTEMPTS}</span>')
