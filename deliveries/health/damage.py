"""The damage of an endpoint's trouble: its undelivered events, and why their attempts fail.

In an outage this counts thousands of rows, so the monitor does it and stores the result.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec
from django.db.models import Count, Exists, Max, Min, OuterRef, Q

from deliveries import schedule
from deliveries.causes import FIXES, Cause
from deliveries.health import disabled_periods
from deliveries.health.rules import assess
from deliveries.models import Endpoint, Status
from deliveries.models.mirror import attempts_made

CAUSES_LOOKBACK = timedelta(hours=24)


@dataclass(frozen=True)
class Backlog:
    """The undelivered events that can still be resent and were not credited by hand."""

    events: int = 0
    retrying: int = 0
    failed: int = 0
    canceled: int = 0
    reversals: int = 0
    oldest: datetime | None = None

    @property
    def stopped(self) -> int:
        return self.failed + self.canceled


@dataclass(frozen=True)
class CauseCount:
    cause: Cause
    deliveries: int
    status: int | None  # if they all gave the same one

    @property
    def fix(self) -> str:
        return str(FIXES[self.cause])


class Retries(msgspec.Struct, frozen=True):
    # How many deliveries have each of the 11 attempts as their next one.
    by_next_attempt: list[int] = msgspec.field(default_factory=list, name="waiting_for")
    next_at: datetime | None = None
    all_by: datetime | None = None
    first_runs_out_at: datetime | None = None
    unscheduled: int = 0  # the gateway gives no time for their next attempt


class Damage(msgspec.Struct, frozen=True):
    """Stored as JSON in `Endpoint.damage` and in notices, under each field's `name`."""

    backlog: Backlog = Backlog()
    causes: list[CauseCount] = []
    retries: Retries = Retries()
    # The start of the disabled periods that no replay has covered, and their estimated events.
    disabled_since: datetime | None = msgspec.field(default=None, name="blind_since")
    never_sent: int = msgspec.field(default=0, name="invisible")

    @property
    def needs_recovery(self) -> bool:
        return bool(self.backlog.stopped or self.disabled_since)


def last_counted(endpoint: Endpoint) -> Damage:
    return msgspec.convert(endpoint.damage, Damage)


def recount(endpoint: Endpoint, now: datetime) -> Damage:
    """Counts the damage afresh, and stores it on the endpoint."""
    present = now + endpoint.facts.clock_lead
    since = assess(endpoint.facts, now).down_since or present - CAUSES_LOOKBACK
    disabled = disabled_periods.Periods(endpoint, now).open
    damage = Damage(
        backlog=backlog(endpoint, now),
        causes=_causes(endpoint, since),
        retries=_retries(endpoint),
        disabled_since=disabled[0].start if disabled else None,
        never_sent=disabled_periods.estimate(endpoint, disabled, now),
    )
    endpoint.damage = msgspec.to_builtins(damage)
    endpoint.save(update_fields=["damage"])
    return damage


def backlog(endpoint: Endpoint, now: datetime) -> Backlog:
    return Backlog(
        **endpoint.undelivered.backlog(now).aggregate(
            events=Count("pk"),
            retrying=Count("pk", filter=Q(status=Status.PENDING)),
            failed=Count("pk", filter=Q(status=Status.FAILED)),
            canceled=Count("pk", filter=Q(status=Status.CANCELED)),
            reversals=Count("pk", filter=Q(event_type__endswith=".reversed")),
            oldest=Min("since", filter=Q(is_dated=True)),
        )
    )


def _causes(endpoint: Endpoint, since: datetime) -> list[CauseCount]:
    """Counts the deliveries of undelivered events by cause, the commonest first."""
    groups = (
        endpoint.deliveries.undelivered()
        .filter(last_attempt_at__gte=since)
        .filter(Exists(endpoint.undelivered.filter(event_id=OuterRef("event_id"))))
        .values_list("cause")
        .annotate(
            count=Count("pk"),
            answered=Count("response_status"),
            low=Min("response_status"),
            high=Max("response_status"),
        )
        .order_by("-count", "cause")
    )
    return [
        CauseCount(Cause(cause), count, low if low == high and answered == count else None)
        for cause, count, answered, low, high in groups
    ]


def _retries(endpoint: Endpoint) -> Retries:
    """Summarises when the pending deliveries will next be tried."""
    pending = endpoint.deliveries.filter(status=Status.PENDING, is_unlisted=False)
    groups = pending.values_list("attempt").annotate(
        Count("pk"),
        Count("last_attempt_at"),
        Count("next_retry_at"),
        Min("last_attempt_at"),
        Min("next_retry_at"),
        Max("next_retry_at"),
    )
    counts: Counter[int] = Counter()
    retries, ends, unscheduled = [], [], 0
    for attempt, rows, tried, scheduled, last_at, soonest, latest in groups:
        unscheduled += rows - scheduled
        made = min(attempts_made(Status.PENDING, attempt, last_at), schedule.ATTEMPTS - 1)
        counts[made] += tried
        counts[0] += rows - tried
        if soonest:
            retries += [soonest, latest]
            ends.append(soonest + schedule.wait_between(made + 1, schedule.ATTEMPTS))
    return Retries(
        by_next_attempt=[counts[made] for made in range(schedule.ATTEMPTS)],
        next_at=min(retries, default=None),
        all_by=max(retries, default=None),
        first_runs_out_at=min(ends, default=None),
        unscheduled=unscheduled,
    )
