"""The closing report: what became of each event, by the mirror and not by the gateway's 2xx."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Exists, OuterRef, Q

from deliveries.models import Replay, Slice
from deliveries.replays import blind
from deliveries.replays.planning import Gap
from deliveries.schedule import RESEND_WINDOW


@dataclass(frozen=True)
class Report:
    """The five counts add up to `events`."""

    events: int
    recovered: int
    newly_found: int  # and delivered
    still_failing: int
    expired: int
    handled: int
    unconfirmed: list[Gap]
    unsent: list[Slice]

    @property
    def is_whole(self) -> bool:
        return not (self.still_failing or self.expired or self.unconfirmed)


def report(replay: Replay, now: datetime) -> Report:
    endpoint, same_event = replay.endpoint, Q(event_id=OuterRef("event_id"))
    waiting = endpoint.waiting.filter(same_event)
    is_waiting = Q(Exists(waiting))
    is_handled = Q(Exists(endpoint.marks.filter(same_event)))
    is_expired = Q(Exists(waiting.filter(since__lte=now - RESEND_WINDOW)))
    counts = replay.events.aggregate(
        events=Count("pk"),
        recovered=Count("pk", filter=~is_waiting & Q(found_by=None)),
        newly_found=Count("pk", filter=~is_waiting & Q(found_by__isnull=False)),
        still_failing=Count("pk", filter=is_waiting & ~is_handled & ~is_expired),
        expired=Count("pk", filter=is_expired & ~is_handled),
        handled=Count("pk", filter=is_waiting & is_handled),
    )
    slices = list(replay.slices.all())
    return Report(
        **counts,
        unconfirmed=[
            gap
            for gap in blind.Periods(endpoint, now).unconfirmed
            if any(s.state == Slice.State.DONE and gap.within(s.after, s.before) for s in slices)
        ],
        unsent=[s for s in slices if s.state in (Slice.State.WAITING, Slice.State.EXPIRED)],
    )
