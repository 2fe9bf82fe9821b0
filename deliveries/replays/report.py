"""The closing report: what became of each event, by the mirror and not by the gateway's 2xx."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q

from auditlog.gateway_log import coverage
from db.bulk import BATCH
from deliveries.commands import matching
from deliveries.health import disabled_periods
from deliveries.models import Command, Replay, Slice
from deliveries.periods import DisabledPeriod, Window, merge
from deliveries.schedule import EVENT_LEAD, FULL_SLICE, RESEND_WINDOW
from gateway.models import Feed


@dataclass(frozen=True)
class Report:
    """A replay's outcome. The five counts after `events` add up to it."""

    events: int
    recovered: int
    newly_found: int  # and delivered
    still_failing: int
    expired: int
    handled: int
    unconfirmed: list[DisabledPeriod]  # replayed, and nothing came of them

    # The slices that were not seen through, by what is known of them.
    unsent: list[Slice]
    turned_down: list[Slice]  # sent, and not carried out
    unanswered: list[Slice]
    unaccounted: list[Slice]  # with no record here, though the gateway logged a replay meanwhile
    overfull: list[Slice]

    # These are looked into only once it has finished.
    is_finished: bool
    left_out: int  # undelivered events of its windows that are not among `events`
    uncovered: list[DisabledPeriod]  # disables in its windows that it is not known to have reached
    is_read: bool  # the mirror holds all that the gateway lists for its windows

    @property
    def arrived(self) -> int:
        return self.recovered + self.newly_found

    @property
    def is_whole(self) -> bool:
        """Whether every event of the replay's windows and types was checked, and is delivered."""
        missing = self.arrived < self.events or self.left_out
        disables = self.unconfirmed or self.uncovered
        slices = self.unsent + self.turned_down + self.unanswered + self.unaccounted + self.overfull
        return self.is_finished and self.is_read and not (missing or disables or slices)


def report(replay: Replay, now: datetime) -> Report:
    endpoint, same_event = replay.endpoint, Q(event_id=OuterRef("event_id"))
    undelivered = endpoint.undelivered.filter(same_event)
    is_undelivered = Q(Exists(undelivered))
    is_handled = Q(Exists(endpoint.marks.filter(same_event)))
    is_expired = Q(Exists(undelivered.filter(since__lte=now - RESEND_WINDOW)))
    counts = replay.events.aggregate(
        events=Count("pk"),
        recovered=Count("pk", filter=~is_undelivered & Q(found_by=None)),
        newly_found=Count("pk", filter=~is_undelivered & Q(found_by__isnull=False)),
        still_failing=Count("pk", filter=is_undelivered & ~is_handled & ~is_expired),
        expired=Count("pk", filter=is_expired & ~is_handled),
        handled=Count("pk", filter=is_undelivered & is_handled),
    )
    slices = list(replay.slices.prefetch_related("commands"))
    done = [part for part in slices if part.state == Slice.State.DONE]
    # As of the request, or a disable would drop out of the report as it turned 30 days old.
    periods = disabled_periods.Periods(endpoint, replay.requested_at)
    is_finished = replay.state == Replay.State.FINISHED
    return Report(
        **counts,
        unconfirmed=[
            period
            for period in periods.unconfirmed
            if any(period.within(part.after, part.before) for part in done)
        ],
        **_unfinished_slices(replay, slices, now),
        overfull=[part for part in done if part.arrived >= FULL_SLICE],
        is_finished=is_finished,
        left_out=_left_out(replay, periods.every) if is_finished else 0,
        uncovered=_uncovered(replay, done, periods) if is_finished else [],
        is_read=is_finished and _is_read(replay),
    )


def _unfinished_slices(replay: Replay, slices: Sequence[Slice], now: datetime) -> dict[str, Any]:
    """Sorts the slices that did not finish by what is known of their commands."""
    unsent, turned_down, unanswered = [], [], []
    for part in slices:
        if part.state in (Slice.State.DONE, Slice.State.SPLIT):
            continue
        tries = part.commands.all()
        if any(command.in_doubt or command.state == Command.State.SENDING for command in tries):
            unanswered.append(part)
        elif not any(command.may_have_left for command in tries):
            unsent.append(part)
        elif not any(command.state == Command.State.ACCEPTED for command in tries):
            turned_down.append(part)
    # A restored database has forgotten the commands that were issued after its backup.
    is_in_question = bool(unsent) and _has_unexplained_replay(replay, now)
    return {
        "unsent": [] if is_in_question else unsent,
        "unaccounted": unsent if is_in_question else [],
        "turned_down": turned_down,
        "unanswered": unanswered,
    }


def _has_unexplained_replay(replay: Replay, now: datetime) -> bool:
    start, end = replay.approved_at, replay.ended_at or now
    if start is None or replay.state == Replay.State.RUNNING:
        return False
    return any(
        entry.target == replay.endpoint_id and start <= entry.occurred_at <= end
        for entry in matching.leftovers(start, end).records
    )


def _left_out(replay: Replay, disabled: Sequence[DisabledPeriod]) -> int:
    """Counts the windows' undelivered events that the replay did not list when approved.

    They may be canceled events under `only_failed`, or have been mirrored after the approval.
    """
    windows = replay.windows
    undelivered = replay.endpoint.undelivered.filter(
        since__gt=min(window.after for window in windows)
    )
    undelivered = undelivered.exclude(Exists(replay.events.filter(event_id=OuterRef("event_id"))))
    if replay.event_types:
        undelivered = undelivered.filter(event_type__in=replay.event_types)
    last = max(window.before for window in windows) + EVENT_LEAD
    dated = undelivered.filter(is_dated=True, since__lte=last).order_by("since")
    times = list(dated.values_list("since", flat=True).iterator(BATCH))
    # An event can be a minute older than its first delivery.
    padded = merge(DisabledPeriod(each.after, each.before + EVENT_LEAD) for each in windows)
    count = sum(len(Window(each.start, each.end or last, False).among(times)) for each in padded)
    if any(period.within(window.after, window.before) for period in disabled for window in windows):
        count += undelivered.filter(is_dated=False).count()
    return count


def _uncovered(
    replay: Replay, done: Sequence[Slice], periods: disabled_periods.Periods
) -> list[DisabledPeriod]:
    """Returns the disabled periods in the windows that the replay is not known to have reached."""
    if not periods.every:
        return []
    strict = [window for window in replay.windows if window.only_failed]
    # The gateway does not promise that a replay reaches such events, so one must have found some.
    proofs = Slice.objects.filter(replay__endpoint=replay.endpoint)
    proofs = proofs.filter(Q(found__gt=0) | Q(is_confirmed_empty=True))
    uncovered = []
    for period in periods.every:
        parts = [part for part in done if period.within(part.after, part.before)]
        parts = [part for part in parts if not part.only_failed]
        is_proven = any(period.within(part.after, part.before) for part in proofs)
        if parts and not (is_proven and all(_is_sound(part, periods.every) for part in parts)):
            uncovered.append(period)
    if strict:
        uncovered += [
            period
            for period in periods.open
            if any(period.within(window.after, window.before) for window in strict)
        ]
    return uncovered


def _is_sound(part: Slice, disabled: Sequence[DisabledPeriod]) -> bool:
    """Returns whether the slice was sent whole, brought events, and met no new disable."""
    command = part.command
    if command is None or command.first_sent_at is None or part.settled_at is None:
        return False
    start = datetime.fromisoformat((command.body or {})["created_after"])
    is_clipped = start > part.after and any(period.within(part.after, start) for period in disabled)
    is_cut_short = any(
        command.first_sent_at <= period.start <= part.settled_at for period in disabled
    )
    return bool(part.arrived or part.is_confirmed_empty) and not (is_clipped or is_cut_short)


def _is_read(replay: Replay) -> bool:
    """Returns whether the mirror covers the windows. Some disables show only in the action log."""
    end = max(window.before for window in replay.windows)
    keys = [replay.endpoint.feed_key, coverage.FEED]
    feeds = Feed.objects.filter(pk__in=keys, complete_since__isnull=False, fresh_at__gte=end)
    start = min(window.after for window in replay.windows)
    return feeds.exclude(set_aside_at__gte=start).count() == len(keys)
