"""What a replay would send, worked out from the mirror: for a recovery, or for a window by hand."""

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
from deliveries import periods
from deliveries.health import disabled_periods
from deliveries.models import Endpoint, Status
from deliveries.periods import Window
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
        gaps, peak = (
            self.periods.every,
            disabled_periods.peak_per_hour(self.endpoint, self.periods.now),
        )
        times = self.known.times()
        return [
            part
            for window in self.windows
            for part in planning.slices(window, window.among(times), gaps, peak)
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
    periods = disabled_periods.Periods(endpoint, now)
    losses = merge(_lost_events(endpoint, now), _blind_periods(periods), key=attrgetter("start"))
    return Plan(periods, planning.windows(losses, now), [])


def for_windows(
    endpoint: Endpoint, windows: list[Window], event_types: Sequence[str], now: datetime
) -> Plan:
    return Plan(disabled_periods.Periods(endpoint, now), windows, sorted(event_types))


def unseen_types(plan: Plan) -> list[str]:
    """Most likely misspelt, since the endpoint has never had an event of them."""
    seen = set(plan.endpoint.tallies.values_list("event_type", flat=True))
    return [name for name in plan.event_types if name not in seen]


def uncovered(plan: Plan) -> Uncovered:
    endpoint = plan.endpoint
    edge, waiting = periods.edge(plan.periods.now), endpoint.waiting.unhandled()
    old_gaps = [gap for gap in plan.periods.every if gap.start < edge]
    found_by_us = endpoint.replays.filter(events__found_by__isnull=False).values("events__event_id")
    return Uncovered(
        too_old=waiting.filter(since__lte=edge).count(),
        blind_too_old_until=edge if old_gaps else None,
        undated=waiting.filter(since__gt=edge, is_dated=False)
        .exclude(event_id__in=found_by_us)
        .count(),
    )


def _lost_events(endpoint: Endpoint, now: datetime) -> Iterator[Loss]:
    before_it = endpoint.deliveries.originals().filter(created_at__lt=OuterRef("since"))
    lost = (
        endpoint.waiting.unhandled()
        .filter(is_dated=True, since__gt=periods.edge(now))
        # Its first attempt is about to be made, so nothing is lost yet.
        .exclude(status=Status.PENDING, delivery__last_attempt_at=None)
        .annotate(previous_at=Subquery(before_it.order_by("-created_at").values("created_at")[:1]))
    )
    rows = lost.order_by("since").values_list("since", "previous_at", "status")
    for since, previous_at, status in rows.iterator(BATCH):
        yield Loss(since, since, previous_at, is_failed=status == Status.FAILED)


def _blind_periods(periods: disabled_periods.Periods) -> list[Loss]:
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
