"""Generates the demo's 30 days of history, with the same engine that runs its live traffic."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

from sandbox.clock import DAY, HOUR, MINUTE, Instant
from sandbox.demo import office
from sandbox.gateway import commands, engine
from sandbox.gateway.events import REVERSED, SETTLED
from sandbox.gateway.logs import log_request
from sandbox.gateway.state import Gateway
from sandbox.merchant.handler import Mode
from sandbox.webhooks import couriers
from sandbox.world import World

ScheduledJob: TypeAlias = tuple[Instant, Callable[[], object]]

WALLET = "whep_01K2A9CDEF3G"
ORDERS = "whep_01K2A9HJKM4N"
ACCOUNTING = "whep_01K2A9PQRS5T"
PAYOUTS = "whep_01K2A9VWXY6Z"
NAMES = {WALLET: "Wallet", ORDERS: "Orders", ACCOUNTING: "Accounting", PAYOUTS: "Payouts"}

LENGTH = 30 * DAY
TYPES: dict[str, float] = {
    SETTLED: 64,
    "deposit.expired": 10,
    "deposit.under_review": 5,
    REVERSED: 2,
    "withdrawal.approved": 8,
    "withdrawal.completed": 9,
    "withdrawal.rejected": 2,
}
BANGKOK = 7 * HOUR
EVENTS_BY_HOUR = (2, 1, 1, 1, 1, 1, 2, 3, 4, 4, 4, 5, 6, 5, 4, 4, 4, 5, 5, 6, 6, 5, 3, 2)
ACTIONS_PER_EVENT = 0.15
# Deposits that failed on Wallet: days ago, and the handler's failure mode.
LOST: dict[float, Mode] = {
    27.6: 500,
    23.2: 502,
    19.4: 500,
    16.1: 503,
    12.3: 422,
    8.7: 500,
    5.4: 502,
}
# Failed deposits that someone later resent from the gateway's own back office.
RECOVERED: dict[float, Mode] = {25.5: 500, 14.6: 503, 9.8: 500}
# Events that Orders keeps failing on, so that it has retries under way whenever the demo starts.
STUCK: dict[float, Mode] = {2.6: "timeout", 1.2: 500, 0.5: "timeout", 0.2: 503, 0.05: 429}
RECOVERY_AFTER = 4.4 * DAY


def make(now: Instant) -> World:
    world = World.begin(now - LENGTH, NAMES)
    handlers = world.handlers
    handlers[WALLET].behave(502, 503, failure_rate=0.004)
    handlers[ORDERS].behave(500, 502, 503, 503, 429, "timeout", failure_rate=0.35)
    jobs: list[ScheduledJob] = [
        (now - 34 * HOUR, partial(_break, world, PAYOUTS, 502)),
        (now - 13 * HOUR - 10 * MINUTE, partial(_break, world, ACCOUNTING, 301)),
    ]
    for days, mode in (LOST | RECOVERED).items():
        jobs.append((now - round(days * DAY), partial(_lose, world, mode, days in RECOVERED)))
    for days, mode in STUCK.items():
        jobs.append((now - round(days * DAY), partial(_stick, world, mode)))
    for at, job in jobs:
        world.gateway.agenda.add(at, job)
    catch_up(world, now)
    handlers[WALLET].mend()
    return world


def catch_up(world: World, now: Instant) -> None:
    """Simulates the time since the world last ran, with traffic for the last 30 days at most."""
    gateway, courier = world.gateway, partial(couriers.in_process, world)
    for at in _event_times(gateway, max(gateway.now, now - LENGTH), now):
        engine.run_until(gateway, at, courier)
        do_business(gateway)
    engine.run_until(gateway, now, courier)


def do_business(gateway: Gateway) -> None:
    """Emits one event, with the API calls and staff actions that go with it."""
    gateway.emit(gateway.draw(TYPES))
    office.merchant_request(gateway, gateway.now)
    if gateway.chance.random() < ACTIONS_PER_EVENT:
        actor, action, target_id = office.staff_action(gateway, gateway.now)
        path = f"/v1/bo/{action.partition('.')[0].removesuffix('s')}s/{target_id}"
        request_id, reply = str(actor.request_id), {"id": target_id}
        log_request(
            gateway, request_id, "POST", path, 200, request={"action": action}, response=reply
        )


def _event_times(gateway: Gateway, start: Instant, end: Instant) -> Iterator[Instant]:
    at = start
    while True:
        per_hour = EVENTS_BY_HOUR[(at + BANGKOK) % DAY // HOUR]
        at += round(HOUR / per_hour * gateway.chance.uniform(0.4, 1.6))
        if at >= end:
            return
        yield at


def _break(world: World, endpoint_id: str, mode: Mode) -> None:
    """Starts an outage: one last success, then a failure two minutes later."""
    gateway = world.gateway
    gateway.emit(SETTLED)
    gateway.agenda.add(gateway.now + 1, partial(world.handlers[endpoint_id].behave, mode))
    gateway.agenda.add(gateway.now + 2 * MINUTE, partial(gateway.emit, SETTLED))


def _stick(world: World, mode: Mode) -> None:
    world.handlers[ORDERS].poisoned[world.gateway.emit(SETTLED).id] = mode


def _lose(world: World, mode: Mode, is_recovered: bool) -> None:
    gateway = world.gateway
    event = gateway.emit(SETTLED)
    # Never reverse this deposit, or resending it would credit nothing.
    gateway.reversible.pop()
    world.handlers[WALLET].poisoned[event.id] = mode
    if is_recovered:
        gateway.agenda.add(gateway.now + round(RECOVERY_AFTER), partial(_recover, world, event.id))


def _recover(world: World, event_id: str) -> None:
    gateway, wallet = world.gateway, world.gateway.endpoints[WALLET]
    del world.handlers[WALLET].poisoned[event_id]
    [failed] = wallet.deliveries_by_event()[event_id]
    actor = office.caller(gateway, gateway.chance.choice(office.STAFF), gateway.now)
    reply = commands.resend(gateway, actor, wallet, failed.id)
    path = f"/v1/bo/webhooks/{WALLET}/deliveries/{failed.id}/resend"
    log_request(gateway, str(actor.request_id), "POST", path, 200, request=None, response=reply)
