"""Generates a long history of deliveries directly, which is faster than running the engine."""

from itertools import accumulate

from sandbox.clock import DAY, MINUTE, Instant
from sandbox.gateway.deliveries import DELAYS, JITTER, Delivery, Outcome, Status
from sandbox.gateway.endpoints import Endpoint
from sandbox.gateway.events import SETTLED
from sandbox.gateway.state import Gateway
from sandbox.merchant.error_pages import proxy_page
from sandbox.webhooks.couriers import notice_of
from sandbox.world import World

OFFSETS = (0, *accumulate(DELAYS))
MAX_PENDING = OFFSETS[-1] * (1 + JITTER) - MINUTE
SUCCESS = Outcome(200, "ok", 120)
FAILURE = Outcome(502, proxy_page(502), 35)
ATTEMPTS_NEEDED = (1,) * 47 + (2, 2, 3)


def spread(count: int, length: float, end: Instant) -> list[Instant]:
    """Returns evenly spaced instants, oldest first, strictly inside the period."""
    return [end - round(length * (count - place - 0.5) / count) for place in range(count)]


def load(
    world: World, endpoint: Endpoint, delivered: int, days: float, pending: int, pending_days: float
) -> None:
    gateway, ledger = world.gateway, world.handlers[endpoint.id].ledger
    pending_length = min(pending_days * DAY, MAX_PENDING)
    plan = [(at, False) for at in spread(delivered, days * DAY, gateway.now)]
    plan += [(at, True) for at in spread(pending, pending_length, gateway.now)]
    for at, is_pending in sorted(plan):
        event = gateway.new_event(SETTLED, at)
        delivery = Delivery(gateway.new_id("whd", at), endpoint.id, event, False, at, at, None)
        if is_pending:
            _leave_pending(gateway, delivery)
        else:
            delivered_at = _deliver(gateway, delivery)
            ledger.apply(notice_of(event), delivered_at)
            endpoint.last_success_at = max(endpoint.last_success_at or 0, delivered_at)
        endpoint.feed.put(delivery)
    # Sort the feed now, so that the first page served costs no more than later pages.
    endpoint.feed.positions(gateway.switches.order, None, gateway.now)


def _deliver(gateway: Gateway, delivery: Delivery) -> Instant:
    attempts = gateway.chance.choice(ATTEMPTS_NEEDED)
    if delivery.created_at + OFFSETS[attempts - 1] > gateway.now:
        attempts = 1
    delivery.status, delivery.attempts_made, delivery.outcome = Status.DELIVERED, attempts, SUCCESS
    delivery.last_attempt_at = delivery.created_at + OFFSETS[attempts - 1]
    return delivery.last_attempt_at


def _leave_pending(gateway: Gateway, delivery: Delivery) -> None:
    # The oldest rows are pending only if their jitter ran long.
    min_stretch = (gateway.now + MINUTE - delivery.created_at) / OFFSETS[-1]
    stretch = max(gateway.chance.uniform(1 - JITTER, 1 + JITTER), min_stretch)
    times = [delivery.created_at + round(offset * stretch) for offset in OFFSETS]
    made = sum(at <= gateway.now for at in times)
    delivery.attempts_made, delivery.outcome = made, FAILURE
    delivery.last_attempt_at, delivery.next_retry_at = times[made - 1], times[made]
    gateway.agenda.add(times[made], delivery)
