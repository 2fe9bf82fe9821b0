"""Moves the gateway through time, making each attempt as it falls due."""

from collections.abc import Callable
from typing import TypeAlias

from sandbox.clock import Instant
from sandbox.gateway import outages
from sandbox.gateway.deliveries import GONE, MAX_ATTEMPTS, Delivery, Outcome, Status, delay_after
from sandbox.gateway.state import Gateway

# Sends one attempt to the merchant. A courier that returns None must call `settle` later.
Courier: TypeAlias = Callable[[Delivery], Outcome | None]


def run_until(gateway: Gateway, end: Instant, courier: Courier) -> None:
    for due, job in gateway.agenda.take_until(end):
        gateway.now = max(gateway.now, due)
        if not isinstance(job, Delivery):
            job()
        elif _is_queued(gateway, job):
            gateway.in_flight.add(job)
            if outcome := courier(job):
                settle(gateway, job, outcome)
    gateway.now = end


def settle(gateway: Gateway, delivery: Delivery, outcome: Outcome) -> None:
    gateway.in_flight.discard(delivery)
    if not _is_queued(gateway, delivery):
        return
    endpoint = gateway.endpoints[delivery.endpoint_id]
    delivery.attempts_made += 1
    delivery.last_attempt_at, delivery.outcome = gateway.now, outcome
    if outcome.is_success:
        delivery.close(Status.DELIVERED)
    elif outcome.status == GONE or delivery.attempts_made == MAX_ATTEMPTS:
        delivery.close(Status.FAILED)
    else:
        due = gateway.now + delay_after(delivery.attempts_made, gateway.chance)
        delivery.next_retry_at = due
        gateway.agenda.add(due, delivery)
    endpoint.feed.put(delivery)
    outages.note_attempt(gateway, endpoint, delivery)


def requeue_in_flight(gateway: Gateway) -> None:
    """Schedules again the attempts that a shutdown interrupted."""
    while gateway.in_flight:
        gateway.agenda.add(gateway.now, gateway.in_flight.pop())


def _is_queued(gateway: Gateway, delivery: Delivery) -> bool:
    """Whether the delivery is still pending, and no verb has removed or replaced its row."""
    row = gateway.endpoints[delivery.endpoint_id].feed.get(delivery.id)
    return row is delivery and delivery.status is Status.PENDING
