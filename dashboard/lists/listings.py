"""The four lists: deliveries, needs action, the audit trail and requests."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from accounts.roles import Ability
from auditlog.models import Entry, Request
from dashboard.forms.audit import AuditFilter
from dashboard.lists.filters import DeliveryFilter, Filter, NeedsActionFilter, RequestFilter
from deliveries.models import Delivery, WaitingEvent


@dataclass(frozen=True)
class Listing:
    """A list's rows, filter form and columns, which its page and its export share."""

    ability: Ability
    form: type[Filter]
    queryset: QuerySet[Any]
    columns: Sequence[str]  # of the export
    page_columns: Sequence[str]
    ascending: bool = False
    is_trail: bool = False

    @cached_property
    def page_queryset(self) -> QuerySet[Any, Any]:
        return self.queryset.values_list(*self.page_columns, named=True)


LISTINGS = {
    "deliveries": Listing(
        Ability.READ,
        DeliveryFilter,
        Delivery.objects.all(),
        (
            *("id", "endpoint_id", "event_id", "event_type", "status", "attempt", "resend"),
            *("created_at", "last_attempt_at", "next_retry_at", "response_status"),
            *("response_body_excerpt", "duration_ms", "error"),
        ),
        (
            *("pk", "endpoint_id", "event_id", "event_type", "status", "attempt", "resend"),
            *("created_at", "last_attempt_at", "response_status", "error"),
        ),
    ),
    "needs-action": Listing(
        Ability.READ,
        NeedsActionFilter,
        WaitingEvent.objects.unhandled().stopped(),
        ("event_id", "endpoint_id", "event_type", "since", "status", "delivery_id"),
        (
            *("pk", "endpoint_id", "event_id", "event_type", "status"),
            *("since", "is_dated", "delivery_id"),
        ),
        ascending=True,
    ),
    "actions": Listing(
        Ability.READ_AUDIT,
        AuditFilter,
        Entry.objects.current().with_follow_ups(),
        (
            *("number", "source", "gateway_id", "occurred_at", "recorded_at", "actor_id"),
            *("actor_name", "action", "target", "request_id", "revises", "hash", "body"),
        ),
        (
            *("pk", "source", "occurred_at", "actor_id", "actor_name", "action", "target"),
            *("revises", "is_reread", "body", "has_follow_ups"),
        ),
        is_trail=True,
    ),
    "requests": Listing(
        Ability.READ,
        RequestFilter,
        Request.objects.all(),
        ("request_id", "source", "created_at", "method", "path", "status", "error_code", "body"),
        ("pk", "source", "request_id", "created_at", "method", "path", "status", "error_code"),
    ),
}
