"""What a person should know of a replay before asking for it or approving it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from deliveries.health import disabled_periods
from deliveries.models import Delivery, Endpoint, HandledMark, Replay, Status
from deliveries.models.replays import APPROVAL_TIMEOUT
from deliveries.periods import DisabledPeriod, Window
from deliveries.replays import plans
from deliveries.replays.plans import Plan
from deliveries.schedule import EVENT_LEAD, RESEND_WINDOW

MAX_CLOCK_ERROR = timedelta(days=1)


@dataclass(frozen=True)
class Preview:
    endpoint_id: str
    events: int
    already_delivered: int
    never_sent: int  # an estimate
    expiring: int
    first_expiry: datetime | None
    lacks_reversals: bool
    misses_canceled: int
    marks: list[HandledMark]  # on any endpoint
    handled: list[HandledMark]  # those of them that stand in the replay's way


def preview_of_replay(replay: Replay, now: datetime) -> Preview:
    plan = plans.for_windows(replay.endpoint, replay.windows, replay.event_types, now)
    return preview_of_plan(plan, now, waits_until=replay.expires_at)


def preview_of_plan(plan: Plan, now: datetime, *, waits_until: datetime | None = None) -> Preview:
    endpoint, windows = plan.endpoint, plan.windows
    known = plan.known.counts(old_by=(waits_until or now + APPROVAL_TIMEOUT) - RESEND_WINDOW)
    marks = marks_within(windows, plan.event_types)
    return Preview(
        endpoint_id=endpoint.pk,
        events=known.events,
        already_delivered=known.events - known.undelivered,
        never_sent=disabled_periods.estimate(endpoint, _disabled_parts(plan, now), now)
        + known.likely,
        expiring=known.old,
        first_expiry=known.oldest + RESEND_WINDOW if known.old and known.oldest else None,
        lacks_reversals=lacks_reversals(plan.event_types),
        misses_canceled=_canceled_left_out(endpoint, windows),
        marks=marks,
        handled=[mark for mark in marks if mark.blocks(endpoint.pk)],
    )


def lacks_reversals(event_types: Sequence[str]) -> bool:
    """Returns whether the types would replay settlements without their later reversals."""
    return "deposit.settled" in event_types and "deposit.reversed" not in event_types


def marks_within(windows: Sequence[Window], event_types: Sequence[str]) -> list[HandledMark]:
    """Returns the marks, on any endpoint, whose events the windows might hold."""
    if not windows:
        return []
    # No event is marked before it happens, but the gateway's clock may be ahead of ours.
    since = min(window.after for window in windows) - MAX_CLOCK_ERROR
    marks = list(HandledMark.objects.filter(marked_at__gte=since).order_by("pk"))
    rows = Delivery.objects.filter(event_id__in=[mark.event_id for mark in marks])
    types = dict(rows.values_list("event_id", "event_type"))
    times = dict(rows.originals().order_by("-created_at").values_list("event_id", "created_at"))

    def might_hold(window: Window, mark: HandledMark) -> bool:
        if at := times.get(mark.event_id):
            return window.after <= at <= window.before + EVENT_LEAD
        # Nothing dates it. All we know is that it came before the mark.
        return window.after < mark.marked_at and (mark.event_id in types or not window.only_failed)

    if event_types:
        of_other_types = {event_id for event_id in types if types[event_id] not in event_types}
        marks = [mark for mark in marks if mark.event_id not in of_other_types]
    return [mark for mark in marks if any(might_hold(window, mark) for window in windows)]


def _disabled_parts(plan: Plan, now: datetime) -> list[DisabledPeriod]:
    return [
        DisabledPeriod(max(period.start, window.after), min(period.end or now, window.before))
        for period in plan.periods.unreplayed
        for window in plan.windows
        if not window.only_failed and period.within(window.after, window.before)
    ]


def _canceled_left_out(endpoint: Endpoint, windows: Sequence[Window]) -> int:
    """Counts the canceled events that `only_failed` would leave out."""
    strict = [window for window in windows if window.only_failed]
    canceled = endpoint.undelivered.filter(status=Status.CANCELED).order_by("since")
    times = list(canceled.values_list("since", flat=True)) if strict else []
    return sum(len(window.among(times)) for window in strict)
