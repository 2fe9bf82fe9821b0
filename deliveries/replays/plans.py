"""What a replay would send, worked out from the mirror: for a recovery, or for a window by hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, Subquery

from deliveries.models import Endpoint, Status
from deliveries.replays import blind, planning
from deliveries.replays.planning import Loss, PlannedSlice, Window

# A flaky endpoint's plan has a window for each of hundreds of isolated losses.
WINDOWS_PER_QUERY = 200


class KnownEvent(NamedTuple):
    at: datetime
    event_id: str
    is_waiting: bool


@dataclass(frozen=True)
class Plan:
    endpoint: Endpoint
    windows: list[Window]
    event_types: list[str]
    slices: list[PlannedSlice]
    known: list[KnownEvent]

    def as_json(self) -> dict[str, Any]:
        return {
            "commands": [
                {"body": body(part.window, self.event_types), "known_events": part.known_events}
                for part in self.slices
            ]
        }


@dataclass(frozen=True)
class Uncovered:
    """What no recovery plan can reach."""

    too_old: int
    blind_too_old_until: datetime | None
    undated: int  # known only from resends, so that no window can be drawn around them


def body(window: Window, event_types: Sequence[str]) -> dict[str, Any]:
    return planning.body(window, event_types or settings.GATEWAY_EVENT_TYPES)


def for_recovery(endpoint: Endpoint, now: datetime) -> Plan:
    losses = _lost_events(endpoint, now) + _blind_periods(endpoint, now)
    return for_windows(endpoint, planning.windows(losses, now), [], now)


def for_windows(
    endpoint: Endpoint, windows: list[Window], event_types: Sequence[str], now: datetime
) -> Plan:
    gaps, peak = blind.gaps(endpoint, now), blind.peak_per_hour(endpoint, now)
    known = known_events(endpoint, windows, event_types)
    times = [event.at for event in known]
    slices = [
        part
        for window in windows
        for part in planning.slices(window, window.among(times), gaps, peak)
    ]
    return Plan(endpoint, windows, sorted(event_types), slices, known)


def known_events(
    endpoint: Endpoint, windows: Sequence[Window], event_types: Sequence[str]
) -> list[KnownEvent]:
    """What the mirror knows the windows to hold, by their original deliveries, oldest first."""
    same_event = Q(event_id=OuterRef("event_id"))
    rows, is_waiting = endpoint.deliveries.originals(), Exists(endpoint.waiting.filter(same_event))
    if event_types:
        rows = rows.filter(event_type__in=event_types)
    has_failed = Exists(endpoint.deliveries.filter(same_event, status=Status.FAILED))
    found: list[KnownEvent] = []
    for only_failed, reached in [(False, rows), (True, rows.undelivered().filter(has_failed))]:
        spans = [
            Q(created_at__gt=window.after, created_at__lt=window.before)
            for window in windows
            if window.only_failed == only_failed
        ]
        for start in range(0, len(spans), WINDOWS_PER_QUERY):
            inside = reached.filter(Q(*spans[start : start + WINDOWS_PER_QUERY], _connector=Q.OR))
            found += map(KnownEvent._make, inside.values_list("created_at", "event_id", is_waiting))
    return sorted(found)


def unseen_types(plan: Plan) -> list[str]:
    """Most likely misspelt, since the endpoint has never had an event of them."""
    seen = set(plan.endpoint.tallies.values_list("event_type", flat=True))
    return [name for name in plan.event_types if name not in seen]


def uncovered(endpoint: Endpoint, now: datetime) -> Uncovered:
    edge, waiting = planning.edge(now), endpoint.waiting.unhandled()
    old_gaps = [gap for gap in blind.gaps(endpoint, now) if gap.start < edge]
    found_by_us = endpoint.replays.filter(events__found_by__isnull=False).values("events__event_id")
    return Uncovered(
        too_old=waiting.filter(since__lte=edge).count(),
        blind_too_old_until=edge if old_gaps else None,
        undated=waiting.filter(since__gt=edge, is_dated=False)
        .exclude(event_id__in=found_by_us)
        .count(),
    )


def _lost_events(endpoint: Endpoint, now: datetime) -> list[Loss]:
    before_it = endpoint.deliveries.originals().filter(created_at__lt=OuterRef("since"))
    lost = (
        endpoint.waiting.unhandled()
        .filter(is_dated=True, since__gt=planning.edge(now))
        # Its first attempt is about to be made, so nothing is lost yet.
        .exclude(status=Status.PENDING, delivery__last_attempt_at=None)
        .annotate(previous_at=Subquery(before_it.order_by("-created_at").values("created_at")[:1]))
    )
    return [
        Loss(since, since, previous_at, is_failed=status == Status.FAILED)
        for since, previous_at, status in lost.values_list("since", "previous_at", "status")
    ]


def _blind_periods(endpoint: Endpoint, now: datetime) -> list[Loss]:
    originals = endpoint.deliveries.originals()
    return [
        Loss(
            gap.start,
            gap.end or now,
            originals.filter(created_at__lte=gap.start).bound("created_at", latest=True),
            is_blind=True,
        )
        for gap in blind.unreplayed_gaps(endpoint, now)
    ]
