"""Tracking the events that an endpoint has not accepted.

A resend is a new delivery, so an event is undelivered only if all of its deliveries are.
"""

from collections import defaultdict
from collections.abc import Sequence

from db.bulk import Among
from deliveries.models import Delivery, Status, WaitingEvent


def apply(endpoint_id: str, changed: Sequence[Delivery]) -> None:
    """Updates the endpoint's undelivered events for deliveries that have changed."""
    delivered = {row.event_id for row in changed if row.status == Status.DELIVERED}
    if delivered:
        WaitingEvent.objects.filter(Among("event_id", delivered), endpoint=endpoint_id).delete()

    by_event: dict[str, list[Delivery]] = defaultdict(list)
    in_question = {row.event_id for row in changed} - delivered
    for row in Delivery.objects.filter(event_id__in=in_question).defer("response_body_excerpt"):
        if row.endpoint_id == endpoint_id:
            by_event[row.event_id].append(row)
    WaitingEvent.objects.bulk_create(
        [
            _summarise(rows)
            for rows in by_event.values()
            if all(row.status != Status.DELIVERED for row in rows)
        ],
        update_conflicts=True,
        unique_fields=["endpoint", "event_id"],
        update_fields=["event_type", "since", "is_dated", "delivery", "status"],
    )


def live_delivery(rows: Sequence[Delivery]) -> Delivery:
    """Returns the event's delivery that is still retrying, or else its latest one."""
    return max(rows, key=lambda row: (row.status == Status.PENDING, row.created_at, row.resend))


def _summarise(rows: list[Delivery]) -> WaitingEvent:
    first = min(rows, key=lambda row: (row.resend, row.created_at))
    live = live_delivery(rows)
    return WaitingEvent(
        endpoint_id=first.endpoint_id,
        event_id=first.event_id,
        event_type=first.event_type,
        since=first.created_at,
        is_dated=not first.resend,
        delivery=live,
        status=live.status,
    )
