"""Appending to the audit trail."""

import hashlib
from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts.models import Person, System
from auditlog.models import Entry, Head, Source
from gateway.redaction import redact, redact_text
from gateway.schemas import canonical


def record(
    actor: Person | System, action: str, target: str = "", *, request_id: str = "", **data: Any
) -> None:
    """Call this last in the action's transaction: the trail stays locked until that commits."""
    entry = Entry(
        source=Source.WAYBILL,
        occurred_at=timezone.now(),
        actor_id=actor.subject,
        actor_name=redact_text(str(actor)),
        action=action,
        target=target,
        request_id=request_id,
        body=canonical(redact(data)),
    )
    append([entry])


@transaction.atomic
def append(entries: Sequence[Entry]) -> None:
    if not entries:
        return
    head, _ = Head.objects.select_for_update().get_or_create(pk=1)
    for entry in entries:
        head.number += 1
        entry.number = head.number
        entry.recorded_at = timezone.now()
        entry.digest = digest(entry.body)
    Entry.objects.bulk_create(entries)
    head.save()


def digest(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()
