"""How many deliveries a list holds in each status."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from dashboard.forms.filters import DeliveryFilter
from dashboard.paging import Page
from deliveries.models import Delivery, Status, Tally
from deliveries.models.mirror import UNDELIVERED

TALLIED = {"status", "endpoint", "event_type"}
COUNTED_UP_TO = 1000


@dataclass(frozen=True)
class Count:
    number: int
    is_capped: bool = False

    def __str__(self) -> str:
        return f"{self.number:,}{'+' if self.is_capped else ''}"


def by_status(form: DeliveryFilter, page: Page[Any]) -> dict[str, Count]:
    """With the total under "". Exact from the tallies; under other filters, counted to a limit."""
    if not form.is_valid():
        return {}
    if form.chosen.keys() <= TALLIED:
        totals: Counter[str] = Counter()
        tallies = form.select(Tally.objects.all(), ignoring="status")
        for status, number in tallies.values_list("status", "deliveries"):
            totals[status] += number
        counts = {status: Count(totals[status]) for status in Status.values}
    elif page.is_whole and "status" not in form.chosen:
        totals = Counter(row.status for row in page.rows)
        counts = {status: Count(totals[status]) for status in Status.values}
    elif "q" in form.chosen:
        return {}  # counting would be the whole search again, twice
    else:
        rows = form.select(Delivery.objects.all(), ignoring="status")
        counts = _count(rows, [Status.DELIVERED]) | _count(rows, UNDELIVERED)
    total = Count(sum(c.number for c in counts.values()), any(c.is_capped for c in counts.values()))
    return {"": total, **counts}


def _count(rows: QuerySet[Delivery], statuses: Sequence[str]) -> dict[str, Count]:
    found = rows.filter(status__in=statuses).values_list("status", flat=True)[: COUNTED_UP_TO + 1]
    counted = Counter(found[:COUNTED_UP_TO]) if found else Counter[str]()
    return {status: Count(counted[status], len(found) > COUNTED_UP_TO) for status in statuses}
