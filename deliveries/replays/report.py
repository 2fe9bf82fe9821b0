"""The closing report: what became of each event, by the mirror and not by the gateway's 2xx."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Exists, OuterRef, Q

from deliveries.models import Replay, Slice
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
    unconfirmed: list[Slice]  # blind, and nothing came of them
    unsent: list[Slice]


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
            s for s in slices if s.state == Slice.State.DONE and s.is_blind and not s.found
        ],
        unsent=[s for s in slices if s.state in (Slice.State.WAITING, Slice.State.EXPIRED)],
    )
