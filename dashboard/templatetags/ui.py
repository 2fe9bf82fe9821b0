"""The tags and filters that every template has."""

import json
import shlex
from datetime import datetime
from typing import Any

from django import template
from django.db.models import Model
from django.urls import reverse
from django.utils.safestring import SafeString
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from dashboard.sentences import audit, health, notices, plans, verdicts
from dashboard.ui import markup, times
from deliveries.commands import resends
from deliveries.health.rules import Health
from deliveries.models import Delivery, Endpoint, FailedAttempt
from deliveries.models.health import State
from gateway import truncation

MAX_RECORD_SHOWN = 100_000

register = template.Library()


@register.filter
def state_badge(item: Model | Health) -> SafeString:
    if isinstance(item, Health):
        if item.is_unproven:
            return markup.badge(State.UNKNOWN, _("No success yet"))
        return markup.badge(item.state, str(State(item.state).label))
    if hasattr(item, "status"):
        return markup.status_badge(item.status, get_language())
    return markup.badge(item.state, item.get_state_display())  # type: ignore[attr-defined]


@register.filter
def http_badge(status: int | None) -> SafeString:
    return markup.http_badge(status, get_language())


@register.simple_tag
def ident(value: str, href: str = "") -> SafeString:
    return markup.ident(value, get_language(), href)


@register.filter
def at(time: datetime | None, precision: str = "") -> SafeString:
    return markup.at(time, times.Clock(), precision)


@register.filter
def when(time: datetime | None, precision: str = "") -> SafeString:
    return markup.when(time, times.Clock(), precision)


@register.filter
def age(time: datetime) -> str:
    return times.Clock().age(time)


@register.filter
def number(value: int) -> str:
    return f"{value:,}"


@register.filter
def pretty(value: Any) -> str:
    return truncation.cut(json.dumps(value, ensure_ascii=False, indent=2), MAX_RECORD_SHOWN)


@register.filter
def excerpt(row: Delivery | FailedAttempt) -> str:
    """Cut here too, since 1.0.0 stored excerpts of any length."""
    return truncation.cut(row.response_body_excerpt)


@register.filter
def track(row: Delivery) -> SafeString:
    return markup.track(row.attempts_made, row.status)


@register.filter
def feed_name(key: str) -> str:
    logs = {"actions": _("Action log"), "requests": _("Request log")}
    return logs.get(key) or Endpoint.name_of(key.partition(":")[2])


@register.filter
def search_url(text: str) -> str:
    return reverse("search", query={"q": text})


register.simple_tag(markup.icon)
register.simple_tag(markup.badge)
register.filter("look", markup.look)
register.filter("last_answer", markup.last_answer)
register.filter("utc", markup.utc)
register.filter("span", times.span)
register.filter("shell_word", shlex.quote)
register.filter("spoken", times.spoken)
register.filter("endpoint_name", Endpoint.name_of)
register.filter("sentence", audit.sentence)
register.filter("describe", notices.describe)
register.filter("mark_warning", resends.mark_warning)
register.filter("outcome", verdicts.outcome)
register.filter("state_sentence", health.state)
register.filter("disable_clock", health.disable_clock)
register.filter("failing", health.failing)
register.filter("never_sent", health.never_sent)
register.filter("rung", health.rung)
register.filter("plan_size", plans.size)
register.filter("why_flag", plans.why_flag)
register.filter("uncovered", plans.uncovered)
