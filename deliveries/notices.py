"""Creating each notice once. The alert outbox receives it in the same transaction."""

from typing import Any

import msgspec
from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from deliveries.models import Endpoint, Incident, Notice

# Sent with `notice`.
noticed = Signal()


@transaction.atomic
def give(
    kind: Notice.Kind,
    occasion: object,
    *,
    endpoint: Endpoint | None = None,
    incident: Incident | None = None,
    **data: Any,
) -> Notice:
    """Creates a notice, or returns the one that this kind already has for this occasion."""
    notice, is_new = Notice.objects.get_or_create(
        key=f"{kind}:{occasion}",
        defaults={
            "kind": kind,
            "endpoint": endpoint,
            "incident": incident,
            "at": timezone.now(),
            "data": msgspec.to_builtins(data),
        },
    )
    if is_new:
        noticed.send(Notice, notice=notice)
    return notice


def was_given(kind: Notice.Kind, occasion: object) -> bool:
    return Notice.objects.filter(key=f"{kind}:{occasion}").exists()
