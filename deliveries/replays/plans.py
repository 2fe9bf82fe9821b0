"""What a replay would send, worked out from the mirror: for a recovery, or for a window by hand."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.utils.translation import gettext as _

from deliveries.models import Delivery, Endpoint, Status
from deliveries.replays import blind, planning
from deliveries.replays.planning import Loss, PlannedSlice, Window
from gateway.models import Feed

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
    periods: blind.Periods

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


def require_whole_mirror(endpoint: Endpoint) -> None:
    """A recovery that was planned on part of the history would leave the older losses out."""
    if not Feed.objects.filter(pk=endpoint.feed_key).exclude(complete_since=None).exists():
        raise ValidationError(
            _("The mirror of this endpoint is incomplete, so a plan would be too.")
        )


def for_recovery(endpoint: Endpoint, now: datetime) -> Plan:
    periods = blind.Periods(endpoint, now)
    windows = planning.windows(_lost_events(endpoint, now) + _blind_periods(periods), now)
    return _plan(periods, windows, [])


def for_windows(
    endpoint: Endpoint, windows: list[Window], event_types: Sequence[str], now: datetime
) -> Plan:
    return _plan(blind.Periods(endpoint, now), windows, event_types)


def _plan(periods: blind.Periods, windows: list[Window], event_types: Sequence[str]) -> Plan:
    endpoint = periods.endpoint
    peak = blind.peak_per_hour(endpoint, periods.now)
    known = known_events(endpoint, windows, event_types)
    times = [event.at for event in known]
    slices = [
        part
        for window in windows
        for part in planning.slices(window, window.among(times), periods.every, peak)
    ]
    return Plan(endpoint, windows, sorted(event_types), slices, known, periods)


def known_events(
    endpoint: Endpoint, windows: Sequence[Window], event_types: Sequence[str]
) -> list[KnownEvent]:
    """What the mirror knows the windows to hold, by their original deliveries, oldest first."""
    same_event = Q(event_id=OuterRef("event_id"))
    rows, is_waiting = Delivery.objects.originals(), Exists(endpoint.waiting.filter(same_event))
    if event_types:
        rows = rows.filter(event_type__in=event_types)

    def within(
        rows: QuerySet[Delivery], spans: Iterable[tuple[datetime, datetime]]
    ) -> list[KnownEvent]:
        # With the endpoint in each span, SQLite looks each one up instead of reading all of them.
        inside = (
            Q(endpoint=endpoint.pk, created_at__gt=after, created_at__lt=before)
            for after, before in spans
        )
        found = rows.filter(Q(*inside, _connector=Q.OR))
        return list(map(KnownEvent._make, found.values_list("created_at", "event_id", is_waiting)))

    known = []
    whole = [(window.after, window.before) for window in windows if not window.only_failed]
    for start in range(0, len(whole), WINDOWS_PER_QUERY):
        known += within(rows, whole[start : start + WINDOWS_PER_QUERY])
    # Failed rows are few, so one query takes them for all their windows and what lies between.
    if strict := [window for window in windows if window.only_failed]:
        has_failed = Exists(endpoint.deliveries.filter(same_event, status=Status.FAILED))
        span = min(window.after for window in strict), max(window.before for window in strict)
        failed = sorted(within(rows.undelivered().filter(has_failed), [span]))
        times = [event.at for event in failed]
        known += [event for window in strict for event in failed[window.place_in(times)]]
    return sorted(known)


def unseen_types(plan: Plan) -> list[str]:
    """Most likely misspelt, since the endpoint has never had an event of them."""
    seen = set(plan.endpoint.tallies.values_list("event_type", flat=True))
    return [name for name in plan.event_types if name not in seen]


def uncovered(plan: Plan) -> Uncovered:
    endpoint = plan.endpoint
    edge, waiting = planning.edge(plan.periods.now), endpoint.waiting.unhandled()
    old_gaps = [gap for gap in plan.periods.every if gap.start < edge]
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


def _blind_periods(periods: blind.Periods) -> list[Loss]:
    originals = periods.endpoint.deliveries.originals()
    return [
        Loss(
            gap.start,
            gap.end or periods.now,
            originals.filter(created_at__lte=gap.start).bound("created_at", latest=True),
            is_blind=True,
        )
        for gap in periods.unreplayed
    ]
