"""Blind periods: from a disable to the first original delivery after it, events get no delivery."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Max, QuerySet, Sum
from django.utils import timezone

from accounts.models import Person
from accounts.roles import Ability
from auditlog import trail
from deliveries.models import Endpoint, ReplayEvent, Slice
from deliveries.models.mirror import DeliveryQuerySet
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
    latest = rows.bound("canceled_after", latest=True)
    while latest:
        # One disable could have canceled every row whose span takes in `latest`.
        canceled = rows.filter(canceled_by__gte=latest, canceled_after__lte=latest)
        later = rows.originals().filter(created_at__gt=canceled.bound("canceled_by", latest=False))
        end = later.bound("created_at", latest=False)
        if end and end < now - RESEND_WINDOW:
            break
        found.insert(0, Gap(_earliest_disable(canceled, latest), end))
        latest = rows.filter(canceled_by__lt=latest).bound("canceled_after", latest=True)
    return found


def _earliest_disable(canceled: DeliveryQuerySet, latest: datetime) -> datetime:
    """It could as well have been two disables, so the gap starts when the first could have been.

    A disable leaves nothing pending, so none fell between a row's creation and a sign of its life.
    """
    time = canceled.bound("canceled_after", latest=False) or latest
    while True:
        alive_until = canceled.filter(created_at__lte=time).bound("canceled_after", latest=True)
        if alive_until is None or alive_until <= time:
            return time
        time = alive_until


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


def unconfirmed_gaps(endpoint: Endpoint, now: datetime) -> list[Gap]:
    """Replayed, and nothing came of them: they were empty, or a replay can't reach them."""
    replayed = list(_blind_slices(endpoint))
    found = []
    for gap in gaps(endpoint, now) if replayed else []:
        inside = [part for part in replayed if gap.within(part.after, part.before)]
        if inside and not any(part.found or part.is_confirmed_empty for part in inside):
            found.append(gap)
    return found


def open_gaps(endpoint: Endpoint, now: datetime) -> list[Gap]:
    """All the time whose events may still be missing, oldest first."""
    doubted = unconfirmed_gaps(endpoint, now)
    rest = [
        part
        for part in unreplayed_gaps(endpoint, now)
        if not any(gap.start <= part.start <= (gap.end or now) for gap in doubted)
    ]
    return sorted(doubted + rest, key=lambda gap: gap.start)


@transaction.atomic
def confirm_empty(person: Person, endpoint: Endpoint, reason: str) -> None:
    """The person has compared the inbox with the gateway's list of events."""
    person.require(Ability.SEND)
    Endpoint.objects.lock(endpoint.pk)
    if unconfirmed_gaps(endpoint, timezone.now()):
        _blind_slices(endpoint).filter(found=0).update(is_confirmed_empty=True)
        trail.record(person, "gap.confirmed_empty", endpoint.pk, reason=reason)


def _blind_slices(endpoint: Endpoint) -> QuerySet[Slice]:
    sent = Slice.objects.filter(state__in=[Slice.State.DONE, Slice.State.SPLIT], is_blind=True)
    return sent.filter(replay__endpoint=endpoint, replay__event_types=[]).exclude(
        state=Slice.State.SPLIT, arrived=0
    )


def peak_per_hour(endpoint: Endpoint, now: datetime) -> int:
    recent = endpoint.hours.filter(start__gte=now - 2 * RESEND_WINDOW)
    return max(recent.aggregate(peak=Max("events"))["peak"] or 0, LOWEST_PEAK_PER_HOUR)


def estimate(endpoint: Endpoint, blind: Sequence[Gap], now: datetime) -> int:
    """How many events of the gaps got no delivery, at the rate of the week before each."""
    total = 0.0
    for gap in blind:
        week = endpoint.hours.filter(
            start__range=(hour_of(gap.start - USUAL_RATE_OVER), gap.start), events__gt=0
        )
        if first := week.order_by("start").first():
            events = week.aggregate(events=Sum("events"))["events"]
            observed = max(gap.start - first.start, timedelta(hours=1))
            end = gap.end or now
            known = endpoint.deliveries.originals().filter(
                created_at__gt=gap.start, created_at__lt=end
            )
            total += max(events * ((end - gap.start) / observed) - known.count(), 0)
    return round(total)
