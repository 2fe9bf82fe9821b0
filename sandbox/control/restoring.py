"""The `restore` verb, which loads the output of the `events` and `deliveries` verbs."""

from typing import Any

from sandbox import clock
from sandbox.control.lookups import find_endpoint, find_handler, world
from sandbox.gateway.deliveries import Delivery, Outcome, Status
from sandbox.gateway.events import Event
from sandbox.webhooks.couriers import notice_of


def restore(events: list[dict[str, Any]], deliveries: list[dict[str, Any]]) -> None:
    """Loads a history after a `reset`, and applies each delivered event to its ledger."""
    gateway = world().gateway
    gateway.chance.seed(gateway.now)  # so that new ids differ from the restored ids
    gateway.events = [_event(record) for record in events]
    by_id = {event.id: event for event in gateway.events}
    for record in sorted(deliveries, key=lambda record: record["created_at"]):
        delivery = _delivery(record, by_id[record["event_id"]])
        endpoint = find_endpoint(delivery.endpoint_id)
        endpoint.feed.put(delivery)
        if delivery.next_retry_at:
            gateway.agenda.add(delivery.next_retry_at, delivery)
        if delivery.status is Status.DELIVERED and (at := delivery.last_attempt_at):
            find_handler(endpoint.id).ledger.apply(notice_of(delivery.event), at)
            endpoint.last_success_at = max(endpoint.last_success_at or 0, at)


def _event(record: dict[str, Any]) -> Event:
    subject = record["data"]["object"]
    return Event(
        id=record["id"],
        type=record["type"],
        sequence=record["sequence"],
        created_at=clock.parse(record["created_at"]) or 0,
        object_id=subject["id"],
        version=subject["version"],
        amount=subject.get("amount", 0),
    )


def _delivery(record: dict[str, Any], event: Event) -> Delivery:
    created_at = clock.parse(record["created_at"]) or 0
    return Delivery(
        id=record["id"],
        endpoint_id=record["endpoint_id"],
        event=event,
        is_resend=record["resend"],
        created_at=created_at,
        publish_at=created_at,
        next_retry_at=clock.parse(record["next_retry_at"]),
        status=Status(record["status"]),
        attempts_made=record["attempt"] if record["last_attempt_at"] else 0,
        last_attempt_at=clock.parse(record["last_attempt_at"]),
        outcome=Outcome(
            status=record["response_status"],
            excerpt=record["response_body_excerpt"],
            duration_ms=record["duration_ms"],
            error=record["error"],
        ),
    )
