"""How many deliveries a list holds in each status. A count is exact, or it is not shown."""

from collections import Counter
from typing import Any

from django.db.models import Count, Q, QuerySet, Sum

from dashboard.lists.filters import DeliveryFilter
from dashboard.lists.paging import Page
from deliveries.models import Delivery, Hour, Status, Tally

TALLIED_FILTERS = {"status", "endpoint", "event_type"}
PERIOD_FILTERS = {"since", "until"}
MAX_COUNTED = 20_000  # for filters that no rollup covers


def by_status(form: DeliveryFilter, page: Page[Any]) -> dict[str, str]:
    """Returns each status's count, formatted, with the total under the key ""."""
    counts = _count(form, page) if form.is_valid() else None
    if counts is None:
        return {}
    return {"": f"{counts.total():,}"} | {status: f"{counts[status]:,}" for status in Status.values}


def _count(form: DeliveryFilter, page: Page[Any]) -> Counter[str] | None:
    chosen = form.chosen.keys()
    if chosen <= TALLIED_FILTERS:
        return _from_tallies(form)
    if page.is_whole and "status" not in chosen:
        return Counter(row.status for row in page.rows)
    if chosen <= TALLIED_FILTERS | PERIOD_FILTERS:
        return _in_period(form)
    if "q" in chosen and not form.named_events:
        return None  # counting would repeat the whole search
    rows = form.select(Delivery.objects.all(), ignoring={"status"})
    return None if rows[MAX_COUNTED:].exists() else _from_rows(rows)


def _from_tallies(form: DeliveryFilter) -> Counter[str]:
    counts: Counter[str] = Counter()
    tallies = form.select(Tally.objects.all(), ignoring={"status", *PERIOD_FILTERS})
    for status, number in tallies.values_list("status", "deliveries"):
        counts[status] += number
    return counts


def _in_period(form: DeliveryFilter) -> Counter[str]:
    """Counts the period's rows, or subtracts the other rows from the tallies if they are fewer."""
    since, until = form.chosen.get("since"), form.chosen.get("until")
    inside = Q(start__gte=since.start) if since else Q()
    inside &= Q(start__lt=until.end) if until else Q()
    events = Hour.objects.aggregate(
        inside=Sum("events", filter=inside, default=0), ever=Sum("events", default=0)
    )
    if events["inside"] <= max(events["ever"] / 2, MAX_COUNTED):
        return _from_rows(form.select(Delivery.objects.all(), ignoring={"status"}))
    rows = form.select(Delivery.objects.all(), ignoring={"status", *PERIOD_FILTERS})
    counts = _from_tallies(form)
    if since:
        counts -= _from_rows(rows.filter(created_at__lt=since.start))
    if until:
        counts -= _from_rows(rows.filter(created_at__gte=until.end))
    return counts


def _from_rows(rows: QuerySet[Delivery]) -> Counter[str]:
    # Naming every status lets the index on status and time answer without the table.
    by_status = rows.filter(status__in=Status.values).values_list("status")
    return Counter(dict(by_status.annotate(rows=Count("*"))))
