"""Receivers for signals from `accounts` and `gateway`, which can't import this app."""

from typing import Any

from django.dispatch import receiver

from accounts.models import Person, System
from accounts.signals import acted
from auditlog.models import Request, Source
from auditlog.trail import trail
from db import bulk
from gateway.client import Call, called
from gateway.schemas import canonical


@receiver(acted)
def record_account_action(
    *,
    actor: Person | System,
    action: str,
    person: Person | None = None,
    data: dict[str, Any] | None = None,
    **kwargs: Any,
) -> None:
    about = {"person": str(person)} if person else {}
    trail.record(actor, action, person.subject if person else "", **about, **(data or {}))


@receiver(called)
def store_calls(*, calls: list[Call], **kwargs: Any) -> None:
    bulk.insert(Request, [_request(call) for call in calls])


def _request(call: Call) -> Request:
    body = {
        "duration_ms": call.duration_ms,
        "sent": call.sent,
        "received": call.received,
        "failure": call.failure and call.failure.as_json(),
    }
    return Request(
        source=Source.WAYBILL,
        request_id=call.request_id,
        created_at=call.at,
        method=call.method,
        path=call.path,
        status=call.status,
        error_code=call.failure.code if call.failure else "",
        is_routine=call.is_routine,
        body=canonical({name: value for name, value in body.items() if value}),
    )
