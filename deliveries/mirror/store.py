"""Storing pages of an endpoint's deliveries, and updating everything derived from them."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import F, Q, QuerySet, Value
from django.db.models.functions import Coalesce, Greatest
from django.utils import timezone
from msgspec.structs import asdict, astuple

from db import bulk
from deliveries import schedule
from deliveries.causes import cause_of
from deliveries.mirror import rollups, undelivered
from deliveries.models import Delivery, Endpoint, FailedAttempt, Status
from deliveries.models.mirror import attempts_made
from gateway import clock
from gateway.client import deliveries_path
from gateway.feeds.catch_up import OVERLAP
from gateway.feeds.mirror import Mirror, Stored
from gateway.feeds.order import Order, Position
from gateway.models import Feed
from gateway.schemas import DeliveryRecord, read_delivery

GATEWAY_FIELDS = [field for field in DeliveryRecord.__struct_fields__ if field != "id"]
OUR_FIELDS = ["cause", "canceled_after", "canceled_before", "is_unlisted"]
ANSWER_FIELDS = ["cause", "response_status", "response_body_excerpt", "duration_ms", "error"]
NEVER = datetime.min.replace(tzinfo=UTC)
# Each pass rereads a few rows that are dated in the future, in case the gateway corrects them.
MAX_MISDATED_ROWS = 5
MISDATED_TIMEOUT = timedelta(days=1)


class DeliveryMirror(Mirror[DeliveryRecord]):
    interval = timedelta(seconds=8)
    possible_orders = tuple(Order)

    def __init__(self, endpoint_id: str) -> None:
        self.endpoint_id = endpoint_id
        self.key = Endpoint.feed_key_of(endpoint_id)
        self.path = deliveries_path(endpoint_id)

    def read(self, raw: Any) -> DeliveryRecord:
        return read_delivery(raw)

    def is_newer(self, row: DeliveryRecord, other: DeliveryRecord) -> bool:
        return _progress(row) > _progress(other)

    def store(self, records: Sequence[DeliveryRecord], feed: Feed) -> Stored:
        stored = Delivery.objects.filter(bulk.Among("pk", (record.id for record in records)))
        values = {row[0]: row for row in stored.values_list("id", *GATEWAY_FIELDS, "is_unlisted")}
        different = [each for each in records if values.get(each.id) != (*astuple(each), False)]
        known = Delivery.objects.in_bulk([each.id for each in different if each.id in values])
        now = timezone.now()
        changes = []
        for record in different:
            old = known.get(record.id)
            if old is None or _replaces(record, old, feed.latest(now)):
                changes.append((old, self._build(record, old, feed, now)))
        if not changes:
            return Stored(set())
        rows = [new for _, new in changes]
        endpoint, _ = Endpoint.objects.get_or_create(pk=self.endpoint_id)
        corrected = {new.pk: (old, new) for old, new in changes if old and _is_redated(old, new)}
        _retract(endpoint, list(corrected.values()))
        bulk.insert(Delivery, [new for old, new in changes if not old])
        Delivery.objects.bulk_create(
            [new for old, new in changes if old],
            update_conflicts=True,
            unique_fields=["id"],
            update_fields=[*GATEWAY_FIELDS, *OUR_FIELDS],
        )
        _keep_failures(changes)
        rollups.apply(self.endpoint_id, [pair for pair in changes if pair[1].pk not in corrected])
        rollups.restore(endpoint, [new for _, new in corrected.values()])
        undelivered.apply(self.endpoint_id, rows)
        return Stored(
            {row.id for row in rows},
            closed_early=any(row.status == Status.CANCELED for row in rows),
        )

    def open_rows(self, *, due_by: datetime | None = None) -> list[Position]:
        rows = self._pending()
        if due_by:
            rows = rows.filter(Q(next_retry_at__lte=due_by) | Q(next_retry_at=None))
        return [Position(*row) for row in rows.values_list(*Position._fields)]

    def oldest_row_not_due(self, now: datetime) -> Position | None:
        not_due = self._pending().filter(next_retry_at__gt=now)
        ahead = now + clock.MAX_DRIFT
        findable = not_due.exclude(created_at__gt=ahead).exclude(last_attempt_at__gt=ahead)
        row = findable.order_by("created_at").values_list(*Position._fields).first()
        return Position(*row) if row else None

    def misdated_rows(self, now: datetime) -> list[Position]:
        ahead = now + clock.MAX_DRIFT
        rows = Delivery.objects.filter(
            endpoint=self.endpoint_id, first_seen_at__gt=now - MISDATED_TIMEOUT
        ).values_list(*Position._fields)
        # Two queries, so that each is one step into an index.
        made = rows.filter(created_at__gt=ahead)[:MAX_MISDATED_ROWS]
        tried = rows.filter(status__in=Status.values, last_attempt_at__gt=ahead)[:MAX_MISDATED_ROWS]
        return [Position(*row) for row in dict.fromkeys([*made, *tried])][:MAX_MISDATED_ROWS]

    def has_recent_rows(self, now: datetime) -> bool:
        recent = (now - schedule.MAX_CYCLE, now)
        return Delivery.objects.filter(endpoint=self.endpoint_id, created_at__range=recent).exists()

    def redate(self, now: datetime) -> None:
        rows, ahead = Delivery.objects.filter(endpoint=self.endpoint_id), now + clock.MAX_DRIFT
        last_at = Coalesce(F("last_attempt_at"), F("created_at"))
        rows.filter(first_seen_at__gt=ahead).update(first_seen_at=now)
        rows.filter(canceled_after__gt=ahead).update(canceled_after=last_at)
        rows.filter(canceled_before__gt=ahead).update(
            canceled_before=Greatest(Value(now), F("canceled_after"))
        )

    def mark_unlisted(self, row_id: str) -> None:
        self._pending().filter(pk=row_id).update(is_unlisted=True)

    def _pending(self) -> QuerySet[Delivery]:
        return Delivery.objects.filter(
            endpoint=self.endpoint_id, status=Status.PENDING, is_unlisted=False
        )

    def _build(
        self, record: DeliveryRecord, old: Delivery | None, feed: Feed, now: datetime
    ) -> Delivery:
        # Stamped by a clock that is hours slow, a row would never count as a command's result.
        seen_at = feed.latest(now) if feed.clock_skew > OVERLAP else now
        first_seen_at = old.first_seen_at if old else seen_at
        row = Delivery(endpoint_id=self.endpoint_id, first_seen_at=first_seen_at, **asdict(record))
        if row.last_attempt_at and row.status != Status.DELIVERED:
            row.cause = cause_of(
                error=row.error, status=row.response_status, excerpt=row.response_body_excerpt
            )
        if row.status == Status.CANCELED:
            row.canceled_after, row.canceled_before = _date_cancel(row, old, feed, now)
        return row


def _progress(row: DeliveryRecord | Delivery) -> tuple[datetime, bool]:
    """Progress only grows, so a row with less progress came from an older read."""
    return row.last_attempt_at or NEVER, row.status != Status.PENDING


def _replaces(record: DeliveryRecord, old: Delivery, now: datetime) -> bool:
    """Returns whether the record should overwrite the stored row, or is from an older read."""
    if _progress(record) >= _progress(old) or clock.is_ahead(old.last_attempt_at, now):
        return True
    # The stored time may be wrong, so compare attempts instead: an older read has fewer.
    attempts = attempts_made(record.status, record.attempt, record.last_attempt_at)
    if record.status == Status.PENDING.value:
        return old.status == Status.PENDING and attempts > old.attempts_made
    return old.status in (Status.PENDING, record.status) and attempts >= old.attempts_made


def _is_redated(old: Delivery, new: Delivery) -> bool:
    """Returns whether the gateway has corrected the row's times."""
    return old.created_at != new.created_at or _progress(new)[0] < _progress(old)[0]


def _retract(endpoint: Endpoint, corrected: list[tuple[Delivery, Delivery]]) -> None:
    """Removes the counts and failed attempts that were stored under the rows' wrong times."""
    rollups.remove(endpoint, [old for old, _ in corrected])
    for old, new in corrected:
        old.failures.filter(at__gt=new.last_attempt_at or new.created_at).delete()


def _date_cancel(
    row: Delivery, old: Delivery | None, feed: Feed, now: datetime
) -> tuple[datetime, datetime]:
    """Returns two times between which the row was canceled. The gateway gives neither."""
    if old and old.canceled_after and old.canceled_before and not _is_redated(old, row):
        return old.canceled_after, old.canceled_before
    last_at = row.last_attempt_at or row.created_at
    due_by = schedule.next_due_at_latest(row.attempts_made, last_at)
    by = max(last_at, min(now + feed.clock_skew, due_by))
    # Had it been canceled before the last finished pass began, that pass would have seen so.
    after = last_at
    if old and not old.is_unlisted and feed.fresh_at and old.first_seen_at < feed.fresh_at:
        after = max(last_at, feed.earliest(feed.fresh_at))
    return min(after, by), by


def _keep_failures(changes: list[tuple[Delivery | None, Delivery]]) -> None:
    """Stores each row's last attempt as a FailedAttempt, if it failed."""
    FailedAttempt.objects.bulk_create(
        [
            FailedAttempt(
                delivery=row,
                endpoint_id=row.endpoint_id,
                number=row.attempts_made,
                at=row.last_attempt_at,
                **{field: getattr(row, field) for field in ANSWER_FIELDS},
            )
            for _, row in changes
            if row.cause and row.last_attempt_at
        ],
        update_conflicts=True,
        unique_fields=["delivery", "at"],
        update_fields=["number", *ANSWER_FIELDS],
    )
    for old, row in changes:
        # The gateway showed this attempt while it was still in flight, and then it succeeded.
        at = row.last_attempt_at
        if at and old and old.cause and not row.cause and old.last_attempt_at == at:
            row.failures.filter(at=at).delete()
