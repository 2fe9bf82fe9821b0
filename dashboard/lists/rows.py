"""The rows of the four lists, from the columns that each reads to cells that are ready to print.

A template's filters would look up the language and the time again for each of 500 cells.
"""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from django.urls import reverse
from django.utils.safestring import SafeString

from auditlog.trail import history
from dashboard.sentences.audit import sentence
from dashboard.ui import markup
from dashboard.ui.times import Clock
from deliveries.models import Endpoint
from deliveries.models.mirror import attempts_made
from deliveries.schedule import RESEND_WINDOW

Cells = list[dict[str, Any]]

DELIVERY = (
    *("pk", "endpoint_id", "event_id", "event_type", "status", "attempt", "resend"),
    *("created_at", "last_attempt_at", "response_status", "error"),
)
WAITING = (
    *("pk", "endpoint_id", "event_id", "event_type", "status"),
    *("since", "is_dated", "delivery_id"),
)
ENTRY = (
    *("pk", "source", "occurred_at", "actor_id", "actor_name", "action", "target"),
    *("revises", "is_reread", "body"),
)
REQUEST = ("pk", "source", "request_id", "created_at", "method", "path", "status", "error_code")


def deliveries(rows: Sequence[Any]) -> Cells:
    clock, page = Clock(), _Pages("delivery")
    return [
        {
            "id": row.pk,
            "url": page.of(row.pk),
            "title": row.event_type or row.pk,
            "status": markup.status_badge(row.status, clock.language),
            "is_resend": row.resend,
            "event_id": row.event_id,
            "event": markup.ident(row.event_id, clock.language),
            "endpoint": Endpoint.name_of(row.endpoint_id),
            "attempts": markup.track(
                attempts_made(row.status, row.attempt, row.last_attempt_at), row.status
            ),
            "answer": markup.last_answer(row.error, row.response_status),
            "created": markup.when(row.created_at, clock),
        }
        for row in rows
    ]


def waiting_events(rows: Sequence[Any]) -> Cells:
    clock, page = Clock(), _Pages("event")
    return [
        {
            "id": row.pk,
            "url": page.of(row.event_id),
            "title": row.event_type or row.event_id,
            "status": markup.status_badge(row.status, clock.language),
            "delivery_id": row.delivery_id,
            "event_id": row.event_id,
            "event": markup.ident(row.event_id, clock.language),
            "endpoint": Endpoint.name_of(row.endpoint_id),
            "created": markup.at(row.since, clock),
            "expires": row.is_dated and markup.when(row.since + RESEND_WINDOW, clock),
        }
        for row in rows
    ]


def entries(rows: Sequence[Any]) -> Cells:
    clock, page = Clock(), _Pages("entry")
    return [
        {
            "number": row.pk,
            "url": page.of(str(row.pk)),
            "time": markup.when(row.occurred_at, clock, "seconds"),
            "source": markup.source_tag(row.source, clock.language),
            "sentence": markup.clip(sentence(row), 200),
            "flags": flags,
            "action": row.action,
        }
        for row, flags in history.flagged(rows)
    ]


def requests(rows: Sequence[Any]) -> Cells:
    clock, page = Clock(), _Pages("request")
    return [
        {
            "id": row.pk,
            "url": page.of(str(row.pk)),
            "title": f"{row.method} {markup.clip(row.path or row.request_id, 70)}",
            "status": markup.http_badge(row.status, clock.language),
            "error_code": row.error_code,
            "request_id": markup.ident(row.request_id, clock.language),
            "source": markup.source_tag(row.source, clock.language),
            "time": markup.when(row.created_at, clock, "seconds"),
        }
        for row in rows
    ]


class _Pages:
    """The addresses of one route, which `reverse` is too slow to make for every row."""

    def __init__(self, route: str) -> None:
        self.start = reverse(route, args=[0]).removesuffix("0/")

    def of(self, key: str) -> SafeString:
        is_plain = key.isascii() and key.replace("_", "").isalnum()
        return SafeString(f"{self.start}{key if is_plain else quote(key)}/")
