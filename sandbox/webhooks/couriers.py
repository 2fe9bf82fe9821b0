"""The two ways in which an attempt reaches the merchant: in process, or over HTTP."""

from collections.abc import Callable
from functools import partial

from sandbox.clock import span
from sandbox.gateway.deliveries import Delivery, Outcome
from sandbox.gateway.events import Event
from sandbox.keys import Keys
from sandbox.merchant.handler import Mode
from sandbox.merchant.ledger import Notice
from sandbox.webhooks import signatures, wire
from sandbox.world import World

# A server on loopback can't fail in these ways, so they are simulated even over HTTP.
NETWORK_FAILURES: dict[Mode, Outcome] = {
    "connect_timeout": Outcome(None, None, span(wire.CONNECT_TIMEOUT) + 1, "connect_timeout"),
    "tls": Outcome(None, None, 48, "tls_error"),
    "dns": Outcome(None, None, 12, "dns_error"),
    "refused": Outcome(None, None, 3, "connection_refused"),
}


def in_process(world: World, delivery: Delivery) -> Outcome:
    mode = _mode(world, delivery)
    if mode in NETWORK_FAILURES:
        return NETWORK_FAILURES[mode]
    handler = world.handlers[delivery.endpoint_id]
    answer = handler.receive(notice_of(delivery.event), mode, world.gateway.now)
    if answer.is_late:
        return wire.timed_out(span(wire.TOTAL_TIMEOUT) + 2)
    duration_ms = 40 + round(world.gateway.chance.expovariate(1 / 120))
    return Outcome(answer.status, wire.excerpt(answer.body), duration_ms)


def prepare_post(
    world: World, delivery: Delivery, sandbox_url: str, keys: Keys
) -> Callable[[], Outcome]:
    """Returns a function that sends the signed attempt. Call it without holding the lock."""
    mode = _mode(world, delivery)
    if mode in NETWORK_FAILURES:
        return lambda: NETWORK_FAILURES[mode]
    body = delivery.event.body()
    signature = signatures.sign(keys, world.gateway.key_id, body, world.gateway.now)
    headers = wire.headers(delivery, signature)
    return partial(wire.post, f"{sandbox_url}/merchant/{delivery.endpoint_id}", headers, body)


def notice_of(event: Event) -> Notice:
    """Returns the fields that the handler reads from an event, without building its body."""
    subject = (event.object_id, event.version, event.amount, event.reference)
    return Notice(event.id, event.type, event.sequence, *subject)


def _mode(world: World, delivery: Delivery) -> Mode:
    handler = world.handlers[delivery.endpoint_id]
    return handler.mode_for(delivery.event.id, delivery.id, delivery.next_attempt)
