"""The Jinja2 environment: the functions and filters that every template has."""

import json
import shlex
from functools import cache, partial
from typing import Any
from urllib.parse import quote

from django.template import defaultfilters
from django.templatetags.static import static
from django.urls import reverse
from django.utils import timezone, translation
from django.utils.text import Truncator, slugify
from django_htmx.jinja import htmx_script
from jinja2 import Environment, StrictUndefined, pass_context
from jinja2.runtime import Context

from auditlog.models import Source
from dashboard.sentences import audit, health, notices, plans, proof, redaction, verdicts
from dashboard.ui import looks, times
from deliveries import schedule
from deliveries.commands import resends
from deliveries.models import Delivery, Endpoint, FailedAttempt, Status
from deliveries.models.mirror import attempts_made
from gateway import truncation

MAX_RECORD_LENGTH = 100_000


def url(route: str, *args: str | int) -> str:
    """Returns what `reverse` would. A list links 50 rows, so each route is reversed only once."""
    quoted = [quote(str(arg), safe="/~:@!$&'()*+,;=") for arg in args]
    return _path_format(route, len(args)).format(*quoted)


@cache
def _path_format(route: str, count: int) -> str:
    placeholder = "1234567890"  # which every converter accepts
    return reverse(route, args=[placeholder] * count).replace(placeholder, "{}")


@pass_context
def querystring(context: Context, **changes: Any) -> str:
    """Returns the request's query string with some parameters changed. None removes one."""
    query = context["request"].GET.copy()
    for name, value in changes.items():
        if value is None:
            query.pop(name, None)
        else:
            query.setlist(name, value if isinstance(value, list) else [value])
    return f"?{query.urlencode()}" if query else ""


def search_url(text: str) -> str:
    return reverse("search", query={"q": text})


def truncatechars(text: str, length: int) -> str:
    """Django's filter, without its slow walk through a text that is already short enough."""
    return text if len(text) <= length else Truncator(text).chars(length)


def pretty(value: Any) -> str:
    return truncation.cut(json.dumps(value, ensure_ascii=False, indent=2), MAX_RECORD_LENGTH)


def excerpt(row: Delivery | FailedAttempt) -> str:
    """Returns a response's excerpt, cut again because 1.0.0 stored excerpts of any length."""
    return truncation.cut(row.response_body_excerpt)


_with_year = partial(times.moment, with_year=True)

GLOBALS = {
    "ATTEMPTS": schedule.ATTEMPTS,
    "NEVER_SENT": verdicts.NEVER_SENT,
    "RESEND_WINDOW": schedule.RESEND_WINDOW,
    "SOURCE_LABELS": dict(Source.choices),
    "STATUS_LABELS": dict(Status.choices),
    "attempts_made": attempts_made,
    "get_language": translation.get_language,
    "htmx_script": htmx_script,
    "memoize": cache,  # a list wraps the macros that its rows call with the same few values
    "querystring": querystring,
    "static": cache(static),
    "url": url,
}

FILTERS = {
    "date": defaultfilters.date,
    "endpoint_name": Endpoint.name_of,
    "excerpt": excerpt,
    "feed_name": health.feed_name,
    "localtime": timezone.localtime,
    "look": looks.look,
    "number": "{:,}".format,
    "pretty": pretty,
    "search_url": search_url,
    "shell_word": shlex.quote,
    "slugify": slugify,
    "span": times.span,
    "spoken": times.spoken,
    "truncatechars": truncatechars,
    "utc": times.utc,
    # Sentences
    "copies_left": redaction.copies_left,
    "coverage_notes": lambda coverage: proof.coverage_notes(coverage, _with_year),
    "describe": notices.describe,
    "disable_clock": health.disable_clock,
    "doubt": verdicts.doubt,
    "entries_left": redaction.entries_left,
    "explain": verdicts.explain,
    "failing": health.failing,
    "findings": proof.findings,
    "follow_up": audit.follow_up,
    "mark_warning": resends.mark_warning,
    "never_sent": health.never_sent,
    "outcome": verdicts.outcome,
    "plan_size": plans.size,
    "redaction_outcome": redaction.outcome,
    "sentence": audit.sentence,
    "state_sentence": health.state,
    "ticket_notes": verdicts.ticket_notes,
    "uncovered": plans.uncovered,
    "unread_period": lambda period: proof.unread_period(period, _with_year),
    "only_failed_reason": plans.only_failed_reason,
}


def environment(**options: Any) -> Environment:
    """Builds the environment for Django's backend, which turns autoescaping on."""
    options |= {"undefined": StrictUndefined, "extensions": ["jinja2.ext.i18n"]}
    env = Environment(**options)  # noqa: S701
    env.install_gettext_translations(translation, newstyle=True)  # type: ignore[attr-defined]
    env.globals.update(GLOBALS)
    env.filters.update(FILTERS)
    return env
