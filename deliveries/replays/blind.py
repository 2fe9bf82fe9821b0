"""Blind periods: from a disable to the first original delivery after it, events get no delivery."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Max, Sum

from deliveries.models import Endpoint, ReplayEvent, Slice
from deliveries.replays import planning
from deliveries.replays.planning import Gap
from deliveries.rollups import hour_of
from deliveries.schedule import RESEND_WINDOW

USUAL_RATE_OVER = timedelta(days=7)
# For an endpoint with little history. Too low a guess only means that a slice is split.
LOWEST_PEAK_PER_HOUR = 60


def gaps(endpoint: Endpoint, now: datetime) -> list[Gap]:
    """Those that reach into the last 30 days, oldest first."""
    rows = endpoint.deliveries
    found: list[Gap] = []
    start = rows.bound("canceled_after", latest=True)
    while start:
        # Every row whose span takes in `start` was canceled by the same disable.
        disabled_by = rows.filter(canceled_by__gte=start).bound("canceled_by", latest=False)
        later = rows.originals().filter(created_at__gt=disabled_by)
        gap = Gap(start, later.bound("created_at", latest=False))
        if gap.end and gap.end < now - RESEND_WINDOW:
            break
        found.insert(0, gap)
        start = rows.filter(canceled_by__lt=start).bound("canceled_after", latest=True)
    return found


def unreplayed_gaps(endpoint: Endpoint, now: datetime) -> list[Gap]:
    every = gaps(endpoint, now)
    if not every:
        return []
    still_failing = ReplayEvent.objects.filter(
        replay__endpoint=endpoint,
        found_by__isnull=False,
        event_id__in=endpoint.waiting.unhandled().values("event_id"),
    )
    covering = Slice.objects.filter(
        replay__endpoint=endpoint,
        replay__event_types=[],
        state=Slice.State.DONE,
        only_failed=False,
        unreached=0,
        arrived__lt=planning.FULL_SLICE,
    ).exclude(pk__in=still_failing.values("found_by"))
    covered = [part.window for part in covering]
    return [part for gap in every for part in planning.subtract(gap, covered, now)]


def peak_per_hour(endpoint: Endpoint, now: datetime) -> int:
    recent = endpoint.hours.filter(start__gte=now - 2 * RESEND_WINDOW)
    return max(recent.aggregate(peak=Max("events"))["peak"] or 0, LOWEST_PEAK_PER_HOUR)


def estimate(endpoint: Endpoint, blind: Sequence[Gap], now: datetime) -> int:
    """How many events the gaps hold, at the rate of the week before each."""
    total = 0.0
    for gap in blind:
        week = endpoint.hours.filter(
            start__range=(hour_of(gap.start - USUAL_RATE_OVER), gap.start), events__gt=0
        )
        if first := week.order_by("start").first():
            events = week.aggregate(events=Sum("events"))["events"]
            observed = max(gap.start - first.start, timedelta(hours=1))
            total += events * (((gap.end or now) - gap.start) / observed)
    return round(total)
