"""The small pieces that every page is made of.

Those that run for each row of a list are cached, or escape by themselves: `format_html` would be a
third of the page's time.
"""

import html
import json
import shlex
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote

from django import template
from django.db.models import Model
from django.urls import reverse
from django.utils import timezone
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString
from django.utils.text import Truncator
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from auditlog.models import Source
from dashboard import times
from dashboard.sentences import audit, health, notices, plans, verdicts
from deliveries.health import Health, State
from deliveries.models import Delivery, Endpoint, Status
from deliveries.schedule import ATTEMPTS

register = template.Library()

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


@register.filter
def look(state: str) -> str:
    return _LOOK_OF.get(state, "unknown")


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#i-{}"/></svg>', name)


@register.simple_tag
def badge(state: str, label: str) -> SafeString:
    shape = look(state)
    return SafeString(
        f'<span class="badge {shape}">{icon(shape)}{conditional_escape(label)}</span>'
    )


@register.filter
def state_badge(item: Model | Health) -> SafeString:
    if isinstance(item, Health):
        return badge(item.state, str(State(item.state).label))
    if hasattr(item, "status"):
        return _status_badge(item.status, get_language())
    return badge(item.state, item.get_state_display())  # type: ignore[attr-defined]


@cache
def _status_badge(status: str, language: str) -> SafeString:
    return badge(status, str(Status(status).label))


@register.filter
def http_badge(status: int | None) -> SafeString:
    return badge("accepted" if status and status < 300 else "failed", str(status or _("No answer")))


@register.filter
def source_tag(source: str) -> SafeString:
    return _source_tag(source, get_language())


@lru_cache(maxsize=16)
def _source_tag(source: str, language: str) -> SafeString:
    return format_html('<span class="tag">{}</span>', dict(Source.choices).get(source, source))


@register.filter
def clip(text: str, length: int) -> str:
    """`truncatechars`, without its walk through a text that is short enough."""
    return text if len(text) <= length else Truncator(text).chars(length)


@register.filter
def segment(text: str) -> SafeString:
    """An id as part of an address, which `{% url %}` is too slow to make for every row."""
    return SafeString(text if text.isascii() and text.isidentifier() else quote(text))


@register.simple_tag
def ident(value: str, href: str = "") -> SafeString:
    """An id, with a button that copies it."""
    if not value:
        return SafeString("—")
    code = f"<code>{html.escape(value)}</code>"
    if href:
        code = f'<a href="{html.escape(href)}">{code}</a>'
    return SafeString(f'<span class="id">{code}{_copy_button(get_language())}</span>')


@cache
def _copy_button(language: str) -> SafeString:
    return format_html(
        '<button type="button" data-copy aria-label="{}">{}</button>', _("Copy"), icon("copy")
    )


@register.filter
def at(time: datetime | None, precision: str = "") -> SafeString:
    if not time:
        return SafeString("—")
    in_utc = utc(time)
    text = times.moment(
        time, seconds=precision in ("seconds", "full"), with_year=precision in ("year", "full")
    )
    return SafeString(f'<time datetime="{in_utc}Z" title="{in_utc} UTC">{text}</time>')


@register.filter
def when(time: datetime | None, precision: str = "") -> SafeString:
    """A time, with its age beside it."""
    if not time:
        return SafeString("—")
    return SafeString(f'{at(time, precision)} <span class="age">{age(time)}</span>')


@register.filter
def age(time: datetime) -> str:
    return times.age(time, timezone.now())


@register.filter
def span(length: timedelta) -> str:
    return times.span(length)


@register.filter
def utc(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(" ", "seconds").removesuffix("+00:00")


@register.filter
def number(value: int) -> str:
    return f"{value:,}"


@register.filter
def pretty(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


@register.filter
def track(row: Delivery) -> SafeString:
    """The retry chart, small enough for a row of a list."""
    return _track(min(row.attempts_made, ATTEMPTS), row.status)


@cache
def _track(made: int, status: str) -> SafeString:
    """Failures are bars, a success is a dot, and tries to come are specks. Each takes 6 units."""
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


@register.filter
def feed_name(key: str) -> str:
    logs = {"actions": _("Action log"), "requests": _("Request log")}
    return logs.get(key) or Endpoint.name_of(key.partition(":")[2])


@register.filter
def search_url(text: str) -> str:
    return reverse("search", query={"q": text})


register.filter("shell_word", shlex.quote)
register.filter("spoken", times.spoken)
register.filter("endpoint_name", Endpoint.name_of)
register.filter("sentence", audit.sentence)
register.filter("describe", notices.describe)
register.filter("outcome", verdicts.outcome)
register.filter("state_sentence", health.state)
register.filter("disable_clock", health.disable_clock)
register.filter("failing", health.failing)
register.filter("never_sent", health.never_sent)
register.filter("rung", health.rung)
register.filter("plan_size", plans.size)
register.filter("why_flag", plans.why_flag)
register.filter("uncovered", plans.uncovered)
