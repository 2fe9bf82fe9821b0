"""Verbs that drive the clock, the traffic, the handlers, the switches and the faults."""

from typing import Annotated, Any, TypeVar

import msgspec

from sandbox import clock
from sandbox.control.lookups import (
    ControlError,
    Count,
    Moment,
    Quantity,
    find_endpoint,
    find_handler,
    find_person,
    world,
)
from sandbox.faults import Fault, Faults
from sandbox.gateway import outages, replays
from sandbox.gateway.events import SETTLED
from sandbox.gateway.logs import Caller
from sandbox.gateway.traffic import Traffic
from sandbox.merchant.handler import Mode
from sandbox.runtime import DEFAULT_ENDPOINT, BareRuntime, Runtime, StillRuntime
from sandbox.world import World

R = TypeVar("R", bound=Runtime)


def reset(
    now: Moment, endpoints: tuple[str, ...] = (DEFAULT_ENDPOINT,), seed: int = 0, wire: bool = False
) -> None:
    fresh = World.begin(clock.instant(now), {name: name for name in endpoints}, seed)
    fresh.is_wired = wire
    _runtime(BareRuntime).replace_world(fresh)


def advance(delta: Quantity) -> str | None:
    _runtime(StillRuntime).advance(clock.span(delta))
    return clock.iso(clock.now())


def traffic(per_minute: Quantity, types: dict[str, Quantity] | None = None) -> None:
    if types and not any(types.values()):
        raise ControlError("At least one type needs a weight above zero.")
    state = world()
    if state.traffic:
        state.traffic.is_stopped = True
    if per_minute:
        state.traffic = Traffic(state.gateway, per_minute, types or {SETTLED: 1}, state.gateway.now)
        state.traffic.plan_next()


def emit(count: Count = 1, type: str = SETTLED, poison: Mode | None = None) -> list[str]:  # noqa: A002
    event_ids = [world().gateway.emit(type).id for _ in range(count)]
    for event_id in event_ids:
        _poison(event_id, poison)
    Runtime.current.run_due()
    return event_ids


def handler(
    endpoint: str = DEFAULT_ENDPOINT,
    mode: Mode = "ok",
    failure_rate: Annotated[float, msgspec.Meta(ge=0, le=1)] = 1.0,
    body: str | None = None,
) -> None:
    find_handler(endpoint).behave(mode, failure_rate=failure_rate, body=body)


def poison(event_id: str, mode: Mode | None = 500) -> None:
    _poison(event_id, mode)


def dedupe(endpoint: str = DEFAULT_ENDPOINT, on: bool = True) -> None:
    find_handler(endpoint).ledger.deduplicates = on


def disable(endpoint: str = DEFAULT_ENDPOINT) -> None:
    outages.disable(world().gateway, find_endpoint(endpoint), _administrator())


def delete(endpoint: str = DEFAULT_ENDPOINT) -> None:
    outages.delete(world().gateway, find_endpoint(endpoint), _administrator())


def enable(endpoint: str = DEFAULT_ENDPOINT, resend_failed: bool = False) -> None:
    gateway, target = world().gateway, find_endpoint(endpoint)
    outages.enable(gateway, target, _administrator())
    if resend_failed and target.is_enabled:
        replays.resend_recent_failures(gateway, _administrator(), target)


def rotate_key(key_id: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9_]+\Z")]) -> None:
    world().gateway.key_id = key_id


def behave(**switches: Any) -> None:
    state = world()
    state.gateway.switches = state.switches.changed(switches)
    if "clock_skew" in switches:
        Runtime.current.run_due()


def fault(lasts: Quantity | None = None, **description: Any) -> None:
    until = None if lasts is None else clock.now() + clock.span(lasts)
    world().faults.queue.append(msgspec.convert(description | {"until": until}, Fault))


def clear_faults() -> None:
    world().faults = Faults()


def release_hung() -> None:
    Runtime.current.hung.release()


def _runtime(kind: type[R]) -> R:
    if not isinstance(Runtime.current, kind):
        raise ControlError("This sandbox runs in real time.")
    return Runtime.current


def _poison(event_id: str, mode: Mode | None) -> None:
    for each in world().handlers.values():
        if mode is None:
            each.poisoned.pop(event_id, None)
        else:
            each.poisoned[event_id] = mode


def _administrator() -> Caller:
    person = find_person("admin")
    return Caller(person.subject, person.email, world().gateway.new_id("req"))
