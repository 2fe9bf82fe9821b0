"""Checks what a delivery's `attempt` counts. A retry's delay shows which attempt is next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta

from django.conf import settings

from dashboard.doctor.findings import Finding, failed, passed, unsure
from dashboard.doctor.samples import Sample
from deliveries.models import Delivery, Status
from deliveries.schedule import DELAYS, JITTER
from gateway.schemas import DeliveryRecord

MAX_ATTEMPT_TIME = timedelta(seconds=15)
MAX_MIRRORED_ROWS = 200
MEANINGS = {"last": "the last one made", "next": "the next one"}


def numbers(samples: Sequence[Sample], *, has_database: bool) -> Finding:
    votes = Counter(_meanings(_candidates(samples, has_database=has_database)))
    if not votes:
        return unsure(
            "No delivery that was seen is between its first and its ninth attempt.",
            "Run this again while one is being retried.",
        )
    [(meaning, _)] = votes.most_common(1)
    if meaning not in MEANINGS:
        return failed(
            "Retries do not keep to the documented schedule, so projected times are wrong.",
            "No setting changes this, and no event is lost by it. Ask the gateway.",
        )
    text = f"On a pending row `attempt` is {MEANINGS[meaning]}"
    if meaning == settings.GATEWAY_ATTEMPT_MEANS:
        return passed(f"{text}, and retries keep to the schedule.")
    return failed(
        f"{text}, so Waybill's counts are out by one.", "Set:", f"GATEWAY_ATTEMPT_MEANS={meaning}"
    )


def _candidates(
    samples: Sequence[Sample], *, has_database: bool
) -> list[DeliveryRecord | Delivery]:
    """Adds pending rows from a filtered read and the mirror, as the first pages may have none."""
    rows = []
    for sample in samples:
        page = sample.page_unless_refused("status", Status.PENDING.value)
        rows += sample.rows + sample.readable(page.records if page else [])
    if has_database:
        pending = Delivery.objects.filter(status=Status.PENDING)
        rows += pending.order_by("-created_at")[:MAX_MIRRORED_ROWS]
    return list({row.id: row for row in rows}.values())


def _meanings(rows: Sequence[DeliveryRecord | Delivery]) -> Iterator[str]:
    for row in rows:
        if row.status == "pending" and row.attempt and row.last_attempt_at and row.next_retry_at:
            wait = row.next_retry_at - row.last_attempt_at
            as_last = _is_delay_before(wait, row.attempt + 1)
            as_next = _is_delay_before(wait, row.attempt)
            # The last delays are all equal, so they fit both meanings and prove neither.
            if as_last != as_next:
                yield "last" if as_last else "next"
            elif not as_last:
                yield "neither"


def _is_delay_before(wait: timedelta, attempt: int) -> bool:
    delay = DELAYS.get(attempt)
    return bool(delay and abs(wait - delay) <= delay * JITTER + MAX_ATTEMPT_TIME)
