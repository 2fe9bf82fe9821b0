"""For a customer who knows only the time: that minute's deposit events, and how each fared."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Min, Q

from dashboard.sentences.verdicts import Verdict, verdict
from deliveries.models import Delivery, Endpoint, HandledMark, Status, WaitingEvent
from deliveries.replays import blind
from deliveries.schedule import RESEND_WINDOW
from gateway.bulk import Among

MINUTE = timedelta(minutes=1)
# Clocks differ, and a bank takes a while to confirm.
BEFORE, AFTER = 2 * MINUTE, 5 * MINUTE
MOST_SHOWN = 50


@dataclass(frozen=True)
class Deposit:
    event_id: str
    event_type: str
    at: datetime
    verdicts: list[Verdict]


@dataclass(frozen=True)
class Group:
    count: int
    undelivered: int
    shown: list[Deposit]  # the undelivered first


@dataclass(frozen=True)
class Minute:
    start: datetime
    within: Group
    nearby: Group
    disabled: list[Endpoint]  # which got no delivery of anything then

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
    since, end = start - BEFORE, start + AFTER + MINUTE
    is_deposit = Q(event_type__startswith="deposit.") | Q(event_type__in=settings.MONEY_EVENT_TYPES)
    rows = Delivery.objects.originals().filter(
        is_deposit, created_at__gte=since, created_at__lt=end
    )
    times = dict(rows.values_list("event_id").annotate(Min("created_at")))
    within = {event_id: at for event_id, at in times.items() if start <= at < start + MINUTE}
    nearby = {event_id: at for event_id, at in times.items() if event_id not in within}
    disabled = [
        endpoint
        for endpoint in Endpoint.objects.configured()
        if any(gap.within(since, end) for gap in blind.gaps(endpoint, now))
    ]
    return Minute(start, _group(within, now), _group(nearby, now), disabled)


def _group(times: dict[str, datetime], now: datetime) -> Group:
    waiting = WaitingEvent.objects.filter(Among("event_id", times))
    undelivered = set(waiting.values_list("event_id", flat=True))
    shown = sorted(times, key=lambda pk: (pk not in undelivered, times[pk], pk))[:MOST_SHOWN]
    marks = {(m.event_id, m.endpoint_id): m for m in HandledMark.objects.filter(event_id__in=shown)}
    rows: dict[str, dict[str, list[Delivery]]] = defaultdict(lambda: defaultdict(list))
    for row in Delivery.objects.filter(event_id__in=shown).defer("response_body_excerpt"):
        rows[row.event_id][row.endpoint_id].append(row)

    def deposit(event_id: str) -> Deposit:
        at, by_endpoint = times[event_id], rows[event_id]
        verdicts = [
            verdict(by_endpoint[pk], marks.get((event_id, pk)), at + RESEND_WINDOW, now)
            for pk in sorted(by_endpoint, key=Endpoint.name_of)
        ]
        verdicts.sort(key=lambda each: each.delivery.status == Status.DELIVERED)
        return Deposit(event_id, verdicts[0].delivery.event_type, at, verdicts)

    return Group(len(times), len(undelivered), [deposit(event_id) for event_id in shown])
