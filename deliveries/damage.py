"""What an endpoint's trouble amounts to: the events that wait, and why their attempts fail."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Max, Min, Q

from deliveries.causes import FIXES, Cause
from deliveries.models import Endpoint, Status

CAUSES_LOOKBACK = timedelta(hours=24)


@dataclass(frozen=True)
class Backlog:
    events: int
    retrying: int
    failed: int
    canceled: int
    reversals: int
    oldest: datetime | None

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


def backlog(endpoint: Endpoint, now: datetime) -> Backlog:
    return Backlog(
        **endpoint.waiting.backlog(now).aggregate(
            events=Count("pk"),
            retrying=Count("pk", filter=Q(status=Status.PENDING)),
            failed=Count("pk", filter=Q(status=Status.FAILED)),
            canceled=Count("pk", filter=Q(status=Status.CANCELED)),
            reversals=Count("pk", filter=Q(event_type__endswith=".reversed")),
            oldest=Min("since", filter=Q(is_dated=True)),
        )
    )


def causes(endpoint: Endpoint, since: datetime) -> list[CauseCount]:
    """Undelivered rows by why their last attempt failed, the commonest first."""
    groups = (
        endpoint.deliveries.undelivered()
        .filter(last_attempt_at__gte=since)
        .values_list("cause")
        .annotate(count=Count("pk"), low=Min("response_status"), high=Max("response_status"))
        .order_by("-count", "cause")
    )
    return [
        CauseCount(Cause(cause), count, low if low == high else None)
        for cause, count, low, high in groups
    ]
