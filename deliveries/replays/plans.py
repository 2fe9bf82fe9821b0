"""What a replay would send, worked out from the mirror: for a recovery, or for a chosen window."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from heapq import merge
from operator import attrgetter
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import OuterRef, Subquery
from django.utils.translation import gettext as _

from db.bulk import BATCH
from deliveries.health import disabled_periods
from deliveries.models import Endpoint, Status
from deliveries.periods import Window, edge
from deliveries.replays import planning
from deliveries.replays.known_events import KnownEvents
from deliveries.replays.planning import Loss, PlannedSlice
from gateway.models import Feed


@dataclass(frozen=True)
class Plan:
    periods: disabled_periods.Periods
    windows: list[Window]
    event_types: list[str]

    @property
    def endpoint(self) -> Endpoint:
        return self.periods.endpoint

    @cached_property
    def known(self) -> KnownEvents:
        return KnownEvents(self.endpoint, self.windows, self.event_types)

    @cached_property
    def slices(self) -> list[PlannedSlice]:
        peak = disabled_periods.peak_per_hour(self.endpoint, self.periods.now)
        times = self.known.times()
        return [
            part
            for window in self.windows
            for part in planning.slices(window, window.among(times), self.periods.every, peak)
        ]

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
    disabled_too_old_until: datetime | None
    undated: int  # known only from resends, so that no window can be drawn around them


def body(window: Window, event_types: Sequence[str]) -> dict[str, Any]:
    return planning.body(window, event_types or settings.GATEWAY_EVENT_TYPES)


def require_whole_mirror(endpoint: Endpoint) -> None:
    """Refuses a recovery during the backfill, since its plan would miss the older losses."""
    if not Feed.objects.filter(pk=endpoint.feed_key).exclude(complete_since=None).exists():
        raise ValidationError(
            _("The mirror of this endpoint is incomplete, so a plan would be too.")
        )


def for_recovery(endpoint: Endpoint, now: datetime) -> Plan:
    """Plans the replay of every undelivered event and disabled period of the last 30 days."""
    periods = disabled_periods.Periods(endpoint, now)
    losses = merge(_lost_events(endpoint, now), _lost_periods(periods), key=attrgetter("start"))
    return Plan(periods, planning.windows(losses, now), [])


def for_windows(
    endpoint: Endpoint, windows: list[Window], event_types: Sequence[str], now: datetime
) -> Plan:
    return Plan(disabled_periods.Periods(endpoint, now), windows, sorted(event_types))


def unseen_types(plan: Plan) -> list[str]:
    """Returns the plan's types that the endpoint has never had, which are likely misspelt."""
    seen = set(plan.endpoint.tallies.values_list("event_type", flat=True))
    return [name for name in plan.event_types if name not in seen]


def uncovered(plan: Plan) -> Uncovered:
    endpoint = plan.endpoint
    earliest, undelivered = edge(plan.periods.now), endpoint.undelivered.unhandled()
    has_old_period = any(period.start < earliest for period in plan.periods.every)
    undated = undelivered.filter(since__gt=earliest, is_dated=False)
    found_by_us = endpoint.replays.filter(events__found_by__isnull=False).values("events__event_id")
    return Uncovered(
        too_old=undelivered.filter(since__lte=earliest).count(),
        disabled_too_old_until=earliest if has_old_period else None,
        undated=undated.exclude(event_id__in=found_by_us).count(),
    )


def _lost_events(endpoint: Endpoint, now: datetime) -> Iterator[Loss]:
    before_it = endpoint.deliveries.originals().filter(created_at__lt=OuterRef("since"))
    lost = (
        endpoint.undelivered.unhandled()
        .filter(is_dated=True, since__gt=edge(now))
        # Its first attempt is about to be made, so nothing is lost yet.
        .exclude(status=Status.PENDING, delivery__last_attempt_at=None)
        .annotate(previous_at=Subquery(before_it.order_by("-created_at").values("created_at")[:1]))
    )
    rows = lost.order_by("since").values_list("since", "previous_at", "status")
    for since, previous_at, status in rows.iterator(BATCH):
        yield Loss(since, since, previous_at, is_failed=status == Status.FAILED)


def _lost_periods(periods: disabled_periods.Periods) -> list[Loss]:
    originals = periods.endpoint.deliveries.originals()
    return [
        Loss(
            period.start,
            period.end or periods.now,
            originals.filter(created_at__lte=period.start).bound("created_at", latest=True),
            is_disabled_period=True,
        )
        for period in periods.unreplayed
    ]
