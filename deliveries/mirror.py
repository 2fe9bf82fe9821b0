"""Keeping one endpoint's deliveries, and everything that is derived from them, page by page."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone
from msgspec.structs import asdict, astuple

from deliveries import rollups, schedule, waiting
from deliveries.causes import cause_of
from deliveries.models import Delivery, Endpoint, FailedAttempt, Status
from gateway import bulk
from gateway.client import deliveries_path
from gateway.mirror import Mirror, Stored
from gateway.models import Feed
from gateway.order import Order, Position
from gateway.schemas import DeliveryRecord, read_delivery

GATEWAY_FIELDS = [field for field in DeliveryRecord.__struct_fields__ if field != "id"]
OUR_FIELDS = {"cause": "", "canceled_after": None, "canceled_before": None, "is_unlisted": False}
ANSWER_FIELDS = ["cause", "response_status", "response_body_excerpt", "duration_ms", "error"]
NEVER = datetime.min.replace(tzinfo=UTC)


class DeliveryMirror(Mirror[DeliveryRecord]):
    interval = timedelta(seconds=8)
    possible_orders = tuple(Order)

    def __init__(self, endpoint_id: str) -> None:
        self.endpoint_id = endpoint_id
        self.key = Endpoint.feed_key_of(endpoint_id)
        self.path = deliveries_path(endpoint_id)

    def read(self, raw: Any) -> DeliveryRecord:
        return read_delivery(raw)

    def store(self, records: Sequence[DeliveryRecord], feed: Feed) -> Stored:
        stored = Delivery.objects.filter(bulk.Among("pk", (record.id for record in records)))
        values = {row[0]: row for row in stored.values_list("id", *GATEWAY_FIELDS, "is_unlisted")}
        different = [each for each in records if values.get(each.id) != (*astuple(each), False)]
        known = Delivery.objects.in_bulk([each.id for each in different if each.id in values])
        now = timezone.now()
        changes = [
            (old, self._build(record, old, feed, now))
            for record in different
            if not (old := known.get(record.id)) or _progress(record) >= _progress(old)
        ]
        if not changes:
            return Stored(set())
        rows = [new for _, new in changes]
        Endpoint.objects.get_or_create(pk=self.endpoint_id)
        bulk.insert(Delivery, [new for old, new in changes if not old])
        Delivery.objects.bulk_create(
            [new for old, new in changes if old],
            update_conflicts=True,
            unique_fields=["id"],
            update_fields=[*GATEWAY_FIELDS, *OUR_FIELDS],
        )
        _keep_failures(changes)
        rollups.apply(self.endpoint_id, changes)
        waiting.apply(self.endpoint_id, rows)
        return Stored(
            {row.id for row in rows},
            closed_early=any(row.status == Status.CANCELED for row in rows),
        )

    def open_rows(self, *, due_by: datetime | None = None) -> list[Position]:
        rows = self._pending()
        if due_by:
            rows = rows.filter(Q(next_retry_at__lte=due_by) | Q(next_retry_at=None))
        return [Position(*row) for row in rows.values_list(*Position._fields)]

    def resting_row(self, now: datetime) -> Position | None:
        resting = self._pending().filter(next_retry_at__gt=now).order_by("created_at")
        row = resting.values_list(*Position._fields).first()
        return Position(*row) if row else None

    def lose(self, row_id: str) -> None:
        self._pending().filter(pk=row_id).update(is_unlisted=True)

    def _pending(self) -> QuerySet[Delivery]:
        return Delivery.objects.filter(
            endpoint=self.endpoint_id, status=Status.PENDING, is_unlisted=False
        )

    def _build(
        self, record: DeliveryRecord, old: Delivery | None, feed: Feed, now: datetime
    ) -> Delivery:
        ours = {"endpoint_id": self.endpoint_id, "first_seen_at": old.first_seen_at if old else now}
        row = bulk.unsaved(Delivery, {**asdict(record), **OUR_FIELDS, **ours})
        if row.last_attempt_at and row.status != Status.DELIVERED:
            row.cause = cause_of(
                error=row.error, status=row.response_status, excerpt=row.response_body_excerpt
            )
        if row.status == Status.CANCELED:
            row.canceled_after, row.canceled_before = _date_cancel(row, old, feed, now)
        return row


def _progress(row: DeliveryRecord | Delivery) -> tuple[datetime, bool]:
    """A delivery only moves forward in this, so a read with less of it is an older one."""
    return row.last_attempt_at or NEVER, row.status != Status.PENDING


def _date_cancel(
    row: Delivery, old: Delivery | None, feed: Feed, now: datetime
) -> tuple[datetime, datetime]:
    if old and old.canceled_after and old.canceled_before:
        return old.canceled_after, old.canceled_before
    last_at = row.last_attempt_at or row.created_at
    by = max(last_at, min(now, schedule.next_due_at_latest(row.attempts_made, last_at)))
    # Had it been canceled before the last finished pass began, that pass would have seen so.
    was_watched = (
        old and not old.is_unlisted and feed.fresh_at and old.first_seen_at < feed.fresh_at
    )
    after = max(last_at, feed.fresh_at) if was_watched and feed.fresh_at else last_at
    return min(after, by), by


def _keep_failures(changes: list[tuple[Delivery | None, Delivery]]) -> None:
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
