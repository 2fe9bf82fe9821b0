"""How many deliveries a list holds in each status."""

from collections import Counter
from dataclasses import dataclass

from dashboard.forms.filters import DeliveryFilter
from deliveries.models import Delivery, Status, Tally

TALLIED = {"status", "endpoint", "event_type"}
COUNTED_UP_TO = 1000


@dataclass(frozen=True)
class Count:
    number: int
    is_capped: bool = False

    def __str__(self) -> str:
        return f"{self.number:,}{'+' if self.is_capped else ''}"


def by_status(form: DeliveryFilter) -> dict[str, Count]:
    """With the total under "". Exact from the tallies; under other filters, counted to a limit."""
    if not form.is_valid():
        return {}
    if form.chosen.keys() <= TALLIED:
        totals: Counter[str] = Counter()
        tallies = form.select(Tally.objects.all(), ignoring="status")
        for status, number in tallies.values_list("status", "deliveries"):
            totals[status] += number
        counts = {status: Count(totals[status]) for status in Status.values}
    else:
        rows = form.select(Delivery.objects.all(), ignoring="status")
        found = {s: rows.filter(status=s)[: COUNTED_UP_TO + 1].count() for s in Status.values}
        counts = {s: Count(min(n, COUNTED_UP_TO), n > COUNTED_UP_TO) for s, n in found.items()}
    total = Count(sum(c.number for c in counts.values()), any(c.is_capped for c in counts.values()))
    return {"": total, **counts}
