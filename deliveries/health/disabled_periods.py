"""How far replays have recovered the events of an endpoint's disabled periods."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Max, QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.roles import Ability
from auditlog.models import Entry
from auditlog.trail import trail
from deliveries import periods
from deliveries.mirror import disables
from deliveries.mirror.rollups import hour_of
from deliveries.models import Endpoint, ReplayEvent, Slice
from deliveries.periods import DisabledPeriod
from deliveries.schedule import FULL_SLICE, RESEND_WINDOW

RATE_LOOKBACK = timedelta(days=7)
# For an endpoint with little history. Too low a guess only means that a slice is split.
MIN_PEAK_PER_HOUR = 60


@dataclass
class Periods:
    """An endpoint's disabled periods of the last 30 days, by what replays have done for them."""

    endpoint: Endpoint
    now: datetime

    @cached_property
    def every(self) -> list[DisabledPeriod]:
        return disables.periods(self.endpoint, self.now)

    @cached_property
    def unreplayed(self) -> list[DisabledPeriod]:
        """The parts that no complete and successful slice covers."""
        if not self.every:
            return []
        still_failing = ReplayEvent.objects.filter(
            replay__endpoint=self.endpoint,
            found_by__isnull=False,
            event_id__in=self.endpoint.undelivered.unhandled().values("event_id"),
        )
        covering = Slice.objects.filter(
            replay__endpoint=self.endpoint,
            replay__event_types=[],
            state=Slice.State.DONE,
            only_failed=False,
            unreached=0,
            arrived__lt=FULL_SLICE,
        ).exclude(pk__in=still_failing.values("found_by"))
        covered = [part.window for part in covering]
        return [
            part for period in self.every for part in periods.subtract(period, covered, self.now)
        ]

    @cached_property
    def unconfirmed(self) -> list[DisabledPeriod]:
        """The periods whose replay found no events: they were empty, or out of a replay's reach."""
        replayed = list(_replayed_slices(self.endpoint))
        found = []
        for period in self.every if replayed else []:
            inside = [part for part in replayed if period.within(part.after, part.before)]
            if inside and not any(part.found or part.is_confirmed_empty for part in inside):
                found.append(period)
        return found

    @property
    def open(self) -> list[DisabledPeriod]:
        """The periods whose events may still be missing, oldest first."""
        rest = [
            part
            for part in self.unreplayed
            if not any(
                period.start <= part.start <= (period.end or self.now)
                for period in self.unconfirmed
            )
        ]
        return sorted(self.unconfirmed + rest, key=lambda period: period.start)


@transaction.atomic
def confirm_empty(person: Person, endpoint: Endpoint, reason: str) -> None:
    """Records that a person compared the inbox with the gateway's events, and missed none."""
    person.require(Ability.SEND)
    Endpoint.objects.lock(endpoint.pk)
    if Periods(endpoint, timezone.now()).unconfirmed:
        _replayed_slices(endpoint).filter(found=0).update(is_confirmed_empty=True)
        trail.record(person, "gap.confirmed_empty", endpoint.pk, reason=reason)
        return
    confirmations = Entry.objects.ours().filter(action="gap.confirmed_empty", target=endpoint.pk)
    last = confirmations.order_by("number").last()
    is_repeat = last and (last.actor_id, last.facts.get("reason")) == (person.subject, reason)
    if not is_repeat:
        raise ValidationError(_("No disabled period needs this any more."))


def _replayed_slices(endpoint: Endpoint) -> QuerySet[Slice]:
    sent = Slice.objects.filter(state__in=[Slice.State.DONE, Slice.State.SPLIT], is_blind=True)
    return sent.filter(replay__endpoint=endpoint, replay__event_types=[]).exclude(
        state=Slice.State.SPLIT, arrived=0
    )


def peak_per_hour(endpoint: Endpoint, now: datetime) -> int:
    """Returns the endpoint's busiest recent hour, by which slices are sized."""
    recent = endpoint.hours.filter(start__gte=now - 2 * RESEND_WINDOW)
    return max(recent.aggregate(peak=Max("events"))["peak"] or 0, MIN_PEAK_PER_HOUR)


def estimate(endpoint: Endpoint, periods: Sequence[DisabledPeriod], now: datetime) -> int:
    """Estimates how many events got no delivery, at the rate of the week before each period."""
    total = 0.0
    for period in periods:
        week = endpoint.hours.filter(
            start__range=(hour_of(period.start - RATE_LOOKBACK), period.start), events__gt=0
        )
        if first := week.order_by("start").first():
            events = week.aggregate(events=Sum("events"))["events"]
            observed = max(period.start - first.start, timedelta(hours=1))
            end = period.end or now
            known = endpoint.deliveries.originals().filter(
                created_at__gt=period.start, created_at__lt=end
            )
            total += max(events * ((end - period.start) / observed) - known.count(), 0)
    return round(total)
