"""The deposit events of one minute and what became of each, for a customer who has no id."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q

from db.bulk import Among
from deliveries.commands import resends
from deliveries.events.doubts import Doubt, doubts_about
from deliveries.events.verdicts import Verdict, verdict
from deliveries.health.rules import assess
from deliveries.mirror import disables
from deliveries.models import Delivery, DoubleCredit, Endpoint, HandledMark, Status, Tally
from deliveries.models.health import State
from deliveries.periods import TICK, DisabledPeriod
from deliveries.schedule import EVENT_LEAD, RESEND_WINDOW

MINUTE = timedelta(minutes=1)
# Clocks differ, and a bank takes a while to confirm.
BEFORE, AFTER = 2 * MINUTE, 5 * MINUTE
MAX_SHOWN = 50

DisabledPeriods = dict[Endpoint, list[DisabledPeriod]]


@dataclass(frozen=True)
class Reach:
    """Which endpoints an event has not reached."""

    event_id: str
    event_type: str
    at: datetime
    missed: list[Endpoint]  # with no delivery of it, and disabled at the time
    unexplained: list[Endpoint]  # with none, though they take its type and were not seen disabled
    is_undelivered: bool  # to an endpoint that has a delivery of it
    is_doubled: bool  # it was probably credited twice, and that is not settled

    @property
    def is_everywhere(self) -> bool:
        return not (self.missed or self.unexplained or self.is_undelivered)

    @property
    def urgency(self) -> tuple[bool, bool, bool, bool, datetime, str]:
        """A sort key: double credits, then events never sent, and delivered ones last."""
        absences = (not self.missed, not self.is_undelivered, not self.unexplained)
        return (not self.is_doubled, *absences, self.at, self.event_id)


@dataclass(frozen=True)
class Outcome(Reach):
    """An event's reach, with a verdict for each endpoint that has a delivery of it."""

    verdicts: list[Verdict]
    credited_by_hand: list[str]  # the ids of the endpoints on which it is so marked


@dataclass(frozen=True)
class Group:
    """The counts of some events, and the outcomes of the most urgent."""

    count: int
    doubled: int
    never_sent: dict[Endpoint, int]
    undelivered: int  # with those never sent
    unexplained: dict[Endpoint, int]
    shown: list[Outcome]


@dataclass(frozen=True)
class Minute:
    start: datetime
    within: Group
    nearby: Group
    doubts: list[Doubt]
    is_all_clear: bool  # each of its deposit events is known, and reached every endpoint once

    @property
    def since(self) -> datetime:
        return self.start - BEFORE

    @property
    def until(self) -> datetime:
        """The last of the nearby minutes."""
        return self.start + AFTER

    @property
    def a_day_earlier(self) -> datetime:
        return self.start - timedelta(days=1)


def around(start: datetime, now: datetime) -> Minute:
    """Returns the deposit events of the minute from `start`, and of the minutes beside it."""
    since, end = start - BEFORE, start + AFTER + MINUTE
    is_deposit = Q(event_type__startswith="deposit.") | Q(event_type__in=settings.MONEY_EVENT_TYPES)
    originals = Delivery.objects.originals().filter(
        is_deposit, created_at__gte=since, created_at__lt=end
    )
    disabled = _disabled_periods(since, now)
    # An event of the minute may have got its first delivery just after it.
    listed_by = start + MINUTE + EVENT_LEAD
    # The doubts are read before the rows, so that they never speak for a later pass than these.
    doubts = list(doubts_about(start, listed_by, disabled, now))
    events = _reaches(set(originals.values_list("event_id", flat=True)), disabled)
    within = [each for each in events if start <= each.at < start + MINUTE]
    nearby = [each for each in events if not start <= each.at < start + MINUTE]
    is_any_missing = any(not each.is_everywhere for each in events if start <= each.at < listed_by)
    is_any_doubled = any(each.is_doubled for each in events)
    is_all_clear = bool(within) and not (is_any_missing or is_any_doubled or doubts)
    return Minute(
        start, _group(within, disabled, now), _group(nearby, disabled, now), doubts, is_all_clear
    )


def outcomes_of(event_ids: Collection[str], now: datetime) -> dict[str, Outcome]:
    """Returns the outcome of each of the events that has a delivery."""
    if not event_ids:
        return {}
    oldest = Delivery.objects.filter(event_id__in=event_ids).values_list("created_at", flat=True)
    disabled = _disabled_periods(min(oldest, default=now), now)
    return {each.event_id: each for each in _outcomes(_reaches(event_ids, disabled), disabled, now)}


def _disabled_periods(since: datetime, now: datetime) -> DisabledPeriods:
    """Returns each endpoint's disabled periods from `since` on, however long ago that is."""
    as_of = min(now, since + RESEND_WINDOW - EVENT_LEAD)
    return {
        endpoint: disables.periods(endpoint, as_of) for endpoint in Endpoint.objects.configured()
    }


def _reaches(event_ids: Collection[str], disabled: DisabledPeriods) -> list[Reach]:
    """Returns each event's reach, the most urgent first."""
    rows = Delivery.objects.filter(Among("event_id", event_ids)).values_list(
        "event_id", "endpoint_id", "event_type", "status", "resend", "created_at", named=True
    )
    by_event = defaultdict(list)
    for row in rows:
        by_event[row.event_id].append(row)
    taken = set(Tally.objects.filter(deliveries__gt=0).values_list("endpoint_id", "event_type"))
    unsettled = DoubleCredit.objects.unsettled().filter(Among("event_id", event_ids))
    doubled = set(unsettled.values_list("event_id", flat=True))

    found = []
    for event_id, deliveries in by_event.items():
        first = min(deliveries, key=lambda row: (row.resend, row.created_at))
        sent_to = {row.endpoint_id for row in deliveries}
        accepted_by = {row.endpoint_id for row in deliveries if row.status == Status.DELIVERED}
        happened = first.created_at - EVENT_LEAD, first.created_at + TICK
        missed, unexplained = [], []
        for endpoint, periods in disabled.items():
            if endpoint.pk in sent_to:
                continue
            if any(period.within(*happened) for period in periods):
                missed.append(endpoint)
            elif (endpoint.pk, first.event_type) in taken:
                unexplained.append(endpoint)
        is_undelivered = sent_to != accepted_by
        found.append(
            Reach(
                event_id,
                first.event_type,
                first.created_at,
                missed,
                unexplained,
                is_undelivered,
                is_doubled=event_id in doubled,
            )
        )
    return sorted(found, key=lambda each: each.urgency)


def _group(events: list[Reach], disabled: DisabledPeriods, now: datetime) -> Group:
    return Group(
        count=len(events),
        doubled=sum(each.is_doubled for each in events),
        never_sent=dict(Counter(endpoint for each in events for endpoint in each.missed)),
        undelivered=sum(1 for each in events if each.missed or each.is_undelivered),
        unexplained=dict(Counter(endpoint for each in events for endpoint in each.unexplained)),
        shown=_outcomes(events[:MAX_SHOWN], disabled, now),
    )


def _outcomes(events: list[Reach], disabled: DisabledPeriods, now: datetime) -> list[Outcome]:
    disabled_now = {each.pk for each in disabled if assess(each.facts, now).state is State.DISABLED}
    event_ids = [each.event_id for each in events]
    marks: dict[str, list[HandledMark]] = defaultdict(list)
    for mark in HandledMark.objects.filter(event_id__in=event_ids).select_related("marked_by"):
        marks[mark.event_id].append(mark)
    rows: dict[str, dict[str, list[Delivery]]] = defaultdict(lambda: defaultdict(list))
    for row in Delivery.objects.filter(event_id__in=event_ids).defer("response_body_excerpt"):
        rows[row.event_id][row.endpoint_id].append(row)

    found = []
    for event in events:
        by_endpoint, its_marks = rows[event.event_id], marks[event.event_id]
        deadline = resends.deadline_by([row for each in by_endpoint.values() for row in each])
        verdicts = [
            verdict(by_endpoint[pk], its_marks, deadline, now, is_disabled=pk in disabled_now)
            for pk in sorted(by_endpoint, key=Endpoint.name_of)
        ]
        verdicts.sort(key=lambda each: each.is_delivered)
        by_hand = [mark.endpoint_id for mark in its_marks]
        found.append(Outcome(**vars(event), verdicts=verdicts, credited_by_hand=by_hand))
    return found
