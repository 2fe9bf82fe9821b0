"""The answer to "did this event reach this endpoint?", and what should be done next."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from deliveries.causes import may_have_run
from deliveries.mirror.undelivered import live_delivery
from deliveries.models import Delivery, HandledMark, Status


@dataclass(frozen=True)
class Verdict:
    delivery: Delivery  # the first that was accepted, or else the one that is retrying or latest
    mark: HandledMark | None  # on this endpoint
    marks: Sequence[HandledMark]  # on any endpoint
    may_have_run: bool
    deadline: datetime | None
    is_expired: bool
    is_endpoint_disabled: bool

    @property
    def is_delivered(self) -> bool:
        return self.delivery.status == Status.DELIVERED

    @property
    def is_stopped(self) -> bool:
        """Whether the event is undelivered, and the gateway is not known to be retrying it."""
        is_retrying = self.delivery.status == Status.PENDING and not self.delivery.is_unlisted
        return not (self.is_delivered or is_retrying)

    @property
    def may_be_doubled(self) -> bool:
        """Whether it was accepted, and also marked here, or marked elsewhere before that."""
        if not self.is_delivered:
            return False
        accepted_at = self.delivery.last_attempt_at or self.delivery.created_at
        return self.mark is not None or any(mark.marked_at <= accepted_at for mark in self.marks)

    @property
    def needs_sending(self) -> bool:
        return self.is_stopped and not self.is_expired and not self.marks

    @property
    def should_resend(self) -> bool:
        return self.needs_sending and not self.is_endpoint_disabled

    @property
    def should_enable(self) -> bool:
        return self.needs_sending and self.is_endpoint_disabled


def verdict(
    rows: Sequence[Delivery],
    marks: Sequence[HandledMark],
    deadline: datetime | None,
    now: datetime,
    *,
    is_disabled: bool,
) -> Verdict:
    """Judges an event's deliveries to one endpoint. `marks` are the event's, on any endpoint."""
    if delivered := [row for row in rows if row.status == Status.DELIVERED]:
        delivery = min(delivered, key=lambda row: row.last_attempt_at or row.created_at)
    else:
        delivery = live_delivery(rows)
    return Verdict(
        delivery=delivery,
        mark=next((mark for mark in marks if mark.endpoint_id == delivery.endpoint_id), None),
        marks=marks,
        may_have_run=any(may_have_run(row.cause, row.error) for row in rows),
        deadline=deadline,
        is_expired=deadline is not None and now >= deadline,
        is_endpoint_disabled=is_disabled,
    )
