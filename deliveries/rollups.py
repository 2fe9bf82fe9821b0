"""Counts that are kept in step with the mirror, in the transaction that changes it."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from deliveries.models import Delivery, Hour, Status, Tally

Changes = Sequence[tuple[Delivery | None, Delivery]]


def apply(endpoint_id: str, changes: Changes) -> None:
    """Each change is a row as it was, if it was, and as it is. An endpoint has one writer."""
    _apply_to_tallies(endpoint_id, changes)
    _apply_to_hours(endpoint_id, changes)


def hour_of(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


def _apply_to_tallies(endpoint_id: str, changes: Changes) -> None:
    counts = Counter((new.event_type, new.status) for _, new in changes)
    counts.subtract((old.event_type, old.status) for old, _ in changes if old)
    for tally in Tally.objects.filter(endpoint=endpoint_id, event_type__in={t for t, _ in counts}):
        if (tally.event_type, tally.status) in counts:
            counts[tally.event_type, tally.status] += tally.deliveries
    Tally.objects.bulk_create(
        [
            Tally(endpoint_id=endpoint_id, event_type=event_type, status=status, deliveries=count)
            for (event_type, status), count in counts.items()
        ],
        update_conflicts=True,
        unique_fields=["endpoint", "event_type", "status"],
        update_fields=["deliveries"],
    )


def _apply_to_hours(endpoint_id: str, changes: Changes) -> None:
    rows = [row for change in changes for row in change if row]
    starts = {hour_of(at) for row in rows for at in (row.created_at, row.last_attempt_at) if at}
    hours = {start: Hour(endpoint_id=endpoint_id, start=start) for start in starts}
    for hour in Hour.objects.filter(endpoint=endpoint_id, start__in=starts):
        hour.pk = None  # so that the upsert below meets only the constraint that it names
        hours[hour.start] = hour
    for old, new in changes:
        if old is None:
            hours[hour_of(new.created_at)].events += not new.resend
        elif old.last_attempt_at == new.last_attempt_at:
            _count_attempt(hours, old, -1)
        _count_attempt(hours, new, +1)
        # A first attempt that we did not see still failed, and the delivery's own time dates it.
        if new.attempts_made > 1 and not (old and old.attempts_made):
            hours[hour_of(new.created_at)].failed += 1
    Hour.objects.bulk_create(
        hours.values(),
        update_conflicts=True,
        unique_fields=["endpoint", "start"],
        update_fields=["events", "succeeded", "failed", "timed", "total_ms", "slowest_ms"],
    )


def _count_attempt(hours: dict[datetime, Hour], row: Delivery, sign: int) -> None:
    if row.last_attempt_at is None:
        return
    hour = hours[hour_of(row.last_attempt_at)]
    if row.status == Status.DELIVERED:
        hour.succeeded += sign
    else:
        hour.failed += sign
    if row.duration_ms is not None:
        hour.timed += sign
        hour.total_ms += sign * row.duration_ms
        hour.slowest_ms = max(hour.slowest_ms, row.duration_ms)
