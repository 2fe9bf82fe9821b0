"""Tallies and hourly counts, updated in the same transaction as the deliveries they count."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from django.db.models import F

from deliveries.models import Delivery, Endpoint, Hour, Status, Tally

Changes = Sequence[tuple[Delivery | None, Delivery]]


def apply(endpoint_id: str, changes: Changes) -> None:
    """Counts changes, given as (old row or None, new row). An endpoint has only one writer."""
    _apply_to_tallies(endpoint_id, changes)
    _apply_to_hours(endpoint_id, changes)


def remove(endpoint: Endpoint, rows: Sequence[Delivery]) -> None:
    """Subtracts the rows from the counts, before they are pruned or corrected."""
    for (event_type, status), count in Counter((r.event_type, r.status) for r in rows).items():
        tally = endpoint.tallies.filter(event_type=event_type, status=status)
        tally.update(deliveries=F("deliveries") - count)
    _shift_hours(endpoint, rows, -1)


def restore(endpoint: Endpoint, rows: Sequence[Delivery]) -> None:
    """Adds corrected rows back to the counts, after `remove`."""
    if rows:
        _apply_to_tallies(endpoint.pk, [(None, row) for row in rows])
        _shift_hours(endpoint, rows, +1)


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
    gains: dict[int, Hour] = defaultdict(Hour)
    for old, new in changes:
        gains[_hour_number(new.created_at)].events += not new.resend
        if old:
            gains[_hour_number(old.created_at)].events -= not old.resend
            if old.last_attempt_at == new.last_attempt_at:
                _count_attempt(gains, old, -1)
        _count_attempt(gains, new, +1)
        # A first attempt that we did not see still failed, and the delivery's own time dates it.
        if new.attempts_made > 1 and not (old and old.attempts_made):
            gains[_hour_number(new.created_at)].failed += 1
    hours = {datetime.fromtimestamp(number * 3600, UTC): hour for number, hour in gains.items()}
    for saved in Hour.objects.filter(endpoint=endpoint_id, start__in=hours):
        hour = hours[saved.start]
        hour.slowest_ms = max(hour.slowest_ms, saved.slowest_ms)
        for name in Hour.SUMS:
            setattr(hour, name, getattr(hour, name) + getattr(saved, name))
    for start, hour in hours.items():
        hour.endpoint_id, hour.start = endpoint_id, start
    Hour.objects.bulk_create(
        hours.values(),
        update_conflicts=True,
        unique_fields=["endpoint", "start"],
        update_fields=[*Hour.SUMS, "slowest_ms"],
    )


def _hour_number(time: datetime) -> int:
    """Returns the hour as an integer, which is quicker to compute and hash than `hour_of`."""
    return int(time.timestamp()) // 3600


def _count_attempt(gains: dict[int, Hour], row: Delivery, sign: int) -> None:
    if row.last_attempt_at is None:
        return
    hour = gains[_hour_number(row.last_attempt_at)]
    if row.status == Status.DELIVERED:
        hour.succeeded += sign
    else:
        hour.failed += sign
    if row.duration_ms is not None:
        hour.timed += sign
        hour.total_ms += sign * row.duration_ms
        hour.slowest_ms = max(hour.slowest_ms, row.duration_ms)


def _shift_hours(endpoint: Endpoint, rows: Sequence[Delivery], sign: int) -> None:
    """Adds (+1) or subtracts (-1) the rows and their failed attempts in the hourly counts."""
    slowest: Counter[datetime] = Counter()
    counts: Counter[tuple[datetime, str]] = Counter()
    for row in rows:
        failures = list(row.failures.all())
        attempts = [("failed", failure.at, failure.duration_ms) for failure in failures]
        if row.status == Status.DELIVERED and row.last_attempt_at:
            attempts.append(("succeeded", row.last_attempt_at, row.duration_ms))
        if row.attempts_made > 1 and all(failure.number != 1 for failure in failures):
            attempts.append(("failed", row.created_at, None))
        counts[hour_of(row.created_at), "events"] += not row.resend
        for outcome, at, duration_ms in attempts:
            counts[hour_of(at), outcome] += 1
            counts[hour_of(at), "timed"] += duration_ms is not None
            counts[hour_of(at), "total_ms"] += duration_ms or 0
            slowest[hour_of(at)] = max(slowest[hour_of(at)], sign * (duration_ms or 0))
    starts = {start for start, _ in counts}
    saved = {hour.start: hour for hour in endpoint.hours.filter(start__in=starts)}
    for start in starts:
        hour = saved.get(start) or Hour(endpoint=endpoint, start=start)
        hour.slowest_ms = max(hour.slowest_ms, slowest[start])
        for name in Hour.SUMS:
            setattr(hour, name, max(getattr(hour, name) + sign * counts[start, name], 0))
        if hour.events or hour.succeeded or hour.failed:
            hour.save()
        elif hour.pk:
            hour.delete()
