"""Replaying a window of events, and the back office's 72-hour button."""

from functools import partial
from typing import Annotated, Any

import msgspec

from sandbox.clock import HOUR, SECOND, parse
from sandbox.gateway import commands
from sandbox.gateway.deliveries import Delivery, Status
from sandbox.gateway.endpoints import Endpoint
from sandbox.gateway.errors import ApiError
from sandbox.gateway.events import RETENTION, Event
from sandbox.gateway.logs import Caller, log_action
from sandbox.gateway.state import Gateway
from sandbox.switches import Switches

MAX_REPLAY_EVENTS = 10_000
RELEASES_PER_SECOND = 50
RECENT_FAILURE_HOURS = 72


class ReplayRequest(msgspec.Struct, forbid_unknown_fields=True):
    created_after: str
    created_before: str
    event_types: Annotated[list[str], msgspec.Meta(min_length=1)] | msgspec.UnsetType = (
        msgspec.UNSET
    )
    only_failed: bool = False


def replay(gateway: Gateway, caller: Caller, endpoint: Endpoint, body: Any) -> dict[str, Any]:
    try:
        request = msgspec.convert(body, ReplayRequest)
    except msgspec.ValidationError as error:
        raise ApiError("invalid_request", reason=str(error)) from None
    if gateway.switches.event_types_required and not request.event_types:
        raise ApiError("invalid_parameter", parameter="event_types")
    window = _window(gateway, request)
    commands.require_enabled(endpoint)
    events = _capped(_select(gateway, endpoint, request, window), gateway.switches)
    _release(gateway, endpoint, events)
    log_action(gateway, caller, "webhook.endpoint.replay", endpoint.id, details=body)
    commands.note(gateway, caller, "replay", endpoint, events, body=body)
    return {"id": gateway.new_id("whr"), "object": "webhook_replay", "status": "accepted"}


def resend_recent_failures(gateway: Gateway, caller: Caller, endpoint: Endpoint) -> None:
    """Does what the button offered on re-enabling does. Skips events with no delivery."""
    since = gateway.now - RECENT_FAILURE_HOURS * HOUR
    events = [
        deliveries[0].event
        for deliveries in endpoint.deliveries_by_event().values()
        if all(each.status in (Status.FAILED, Status.CANCELED) for each in deliveries)
        and any((each.last_attempt_at or each.created_at) >= since for each in deliveries)
        and deliveries[0].event.is_kept(gateway.now)
    ]
    _release(gateway, endpoint, events)
    details = {"failed_within_hours": RECENT_FAILURE_HOURS}
    log_action(gateway, caller, "webhook.endpoint.replay", endpoint.id, details=details)


def _window(gateway: Gateway, request: ReplayRequest) -> range:
    after, before = parse(request.created_after), parse(request.created_before)
    if after is None:
        raise ApiError("invalid_parameter", parameter="created_after")
    if before is None or before < after:
        raise ApiError("invalid_parameter", parameter="created_before")
    if after < gateway.now - RETENTION and gateway.switches.old_window == "refuse":
        raise ApiError("window_too_old")
    is_inclusive = gateway.switches.bounds == "inclusive"
    return range(after, before + 1) if is_inclusive else range(after + 1, before)


def _select(
    gateway: Gateway, endpoint: Endpoint, request: ReplayRequest, window: range
) -> list[Event]:
    deliveries = endpoint.deliveries_by_event()
    events = [
        event
        for event in gateway.events
        if event.created_at in window
        and event.is_kept(gateway.now)
        # An endpoint never receives the event that says it was disabled.
        and event.object_id != endpoint.id
        and (not request.event_types or event.type in request.event_types)
        and _is_covered(deliveries[event.id], request.only_failed, gateway.switches)
    ]
    return sorted(events, key=lambda event: event.created_at)


def _is_covered(deliveries: list[Delivery], only_failed: bool, switches: Switches) -> bool:
    statuses = {delivery.status for delivery in deliveries}
    if not only_failed:
        return bool(statuses) or switches.replay_reaches_undelivered
    if switches.only_failed_covers == "failed":
        return Status.FAILED in statuses
    return bool(statuses) and Status.DELIVERED not in statuses


def _capped(events: list[Event], switches: Switches) -> list[Event]:
    if len(events) > MAX_REPLAY_EVENTS and switches.over_cap == "refuse":
        raise ApiError("too_many_events")
    if switches.over_cap == "truncate_oldest":
        return events[-MAX_REPLAY_EVENTS:]
    return events[:MAX_REPLAY_EVENTS]


def _release(gateway: Gateway, endpoint: Endpoint, events: list[Event]) -> None:
    for place, event in enumerate(events):
        due = gateway.now + place * SECOND // RELEASES_PER_SECOND
        gateway.agenda.add(due, partial(_release_one, gateway, endpoint, event))


def _release_one(gateway: Gateway, endpoint: Endpoint, event: Event) -> None:
    if endpoint.is_enabled:
        gateway.enqueue(endpoint, event, is_resend=True)
