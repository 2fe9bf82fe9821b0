"""Coping with wrong clocks: which of the dates on an endpoint's deliveries can be trusted."""

import json
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db.models import F, Max, Q

from deliveries.models import Endpoint, Status
from deliveries.models.health import Flood
from deliveries.models.mirror import DeliveryQuerySet
from deliveries.schedule import RESEND_WINDOW
from gateway.clock import MAX_DRIFT
from gateway.models import Feed
from gateway.schemas import YEARS, Time

MAX_MISDATED = 100
MAX_UNREADABLE = 100
# It takes this many rows dated by our clock to overrule the Date of the gateway's replies.
MIN_ROWS_AGAINST_DATE = 3


def clock_lead(endpoint: Endpoint, feed: Feed, now: datetime) -> timedelta:
    """Returns how far the clock that dates the deliveries is ahead of ours.

    If our clock and the gateway's Date header differ, either may be wrong. The earlier is taken,
    unless there are rows that only the later could have dated.
    """
    if not feed.clock_skew:
        return timedelta()
    earlier, later = feed.earliest(now), feed.latest(now)
    between = endpoint.well_dated.filter(
        status__in=Status.values, last_attempt_at__range=(earlier + MAX_DRIFT, later + MAX_DRIFT)
    )
    enough = MIN_ROWS_AGAINST_DATE if later == now else 1
    return (later if between[:enough].count() == enough else earlier) - now


def misdated(endpoint: Endpoint, present: datetime) -> dict[str, datetime]:
    """Returns the deliveries that were dated in the future when seen, with their dates.

    They are remembered until the gateway corrects them, since a wrong date stays wrong after it has
    passed.
    """
    known, ahead = endpoint.facts.misdated, present + MAX_DRIFT
    rows = endpoint.deliveries.values_list("pk", "created_at", "last_attempt_at")
    tried_ahead = rows.filter(status__in=Status.values, last_attempt_at__gt=ahead)
    # Separate queries, so that each is one step into an index.
    candidates = [
        *rows.filter(created_at__gt=ahead).order_by("created_at")[:MAX_MISDATED],
        *tried_ahead.order_by("last_attempt_at")[:MAX_MISDATED],
        *rows.filter(pk__in=known),
    ]
    dates = {pk: max(made_at, tried_at or made_at) for pk, made_at, tried_at in candidates}
    wrong = [
        pk
        for pk, date in dates.items()
        if date > ahead or (date == known.get(pk) and date > present - RESEND_WINDOW)
    ]
    wrong.sort(key=lambda pk: abs(dates[pk] - present))
    return {pk: dates[pk] for pk in wrong[:MAX_MISDATED]}


def flood(endpoint: Endpoint, present: datetime) -> Flood | None:
    """Returns the span of future-dated successes that are too many for `misdated` to list."""
    known = endpoint.facts.flood
    rest = endpoint.well_dated.filter(
        status=Status.DELIVERED, last_attempt_at__gt=present + MAX_DRIFT
    )
    seen_at = rest.aggregate(latest=Max("first_seen_at"))["latest"]
    if seen_at is None:
        return known
    if known is None:
        return Flood(began_at=present, last_seen_at=seen_at)
    return Flood(
        began_at=min(known.began_at, present), last_seen_at=max(known.last_seen_at, seen_at)
    )


def believable(endpoint: Endpoint, lead: timedelta) -> DeliveryQuerySet:
    """Returns the deliveries whose dates can be trusted.

    Among rows seen during a flood, a success counts only if it was first seen after its own date.
    """
    known = endpoint.facts.flood
    if known is None:
        return endpoint.well_dated
    return endpoint.well_dated.exclude(
        Q(last_attempt_at__gt=F("first_seen_at") + max(lead, timedelta()) + MAX_DRIFT),
        status=Status.DELIVERED,
        last_attempt_at__gt=known.began_at,
        first_seen_at__lte=known.last_seen_at,
    )


def success_known_at(
    endpoint: Endpoint, feed: Feed, last_success_at: datetime | None, now: datetime
) -> datetime | None:
    """Returns when the mirror had caught up to the last success.

    A row that appears after this time but is dated before that success has a wrong date.
    """
    kept = endpoint.facts
    if kept.success_known_at and kept.last_success_at == last_success_at:
        return min(kept.success_known_at, now)
    is_caught_up = feed.complete_since and not (feed.catch_up or feed.is_stale(now))
    return now if is_caught_up else None


def unreadable(feed: Feed, since: datetime | None, lead: timedelta) -> list[datetime]:
    """Returns the likely creation times of the latest records that could not be parsed."""
    if feed.set_aside_at is None or (since and feed.set_aside_at + lead < since):
        return []
    latest = feed.set_aside.order_by("-pk")[:MAX_UNREADABLE]
    dates: dict[str, datetime] = {}
    for record in latest:
        seen_at = record.first_seen_at + lead
        # Each attempt of a delivery that can't be read is set aside anew.
        dates[record.record_id or record.digest] = min(_made_at(record.body) or seen_at, seen_at)
    return sorted(date for date in dates.values() if since is None or date >= since)


def _made_at(body: str) -> datetime | None:
    record: Any = json.loads(body)
    if not isinstance(record, Mapping):
        return None
    for field in ("created_at", "last_attempt_at"):
        try:
            time: datetime = msgspec.convert(record.get(field), Time)
        except msgspec.ValidationError:
            continue
        if time.year in YEARS:
            return time
    return None
