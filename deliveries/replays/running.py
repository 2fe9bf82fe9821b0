"""Carrying an approved replay out, one slice at a time, oldest first."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from accounts import step_up
from accounts.models import SYSTEM, Person, System
from auditlog.trail import trail
from deliveries import enqueue, notices, periods
from deliveries.commands import lifecycle
from deliveries.health.rules import assess
from deliveries.models import Command, Endpoint, Notice, Replay, ReplayEvent, Slice, health
from deliveries.models.commands import WITHDRAWN
from deliveries.models.replays import APPROVAL_TIMEOUT
from deliveries.replays import arrivals, gates, planning, plans
from deliveries.replays.known_events import KnownEvents
from deliveries.replays.planning import PlannedSlice
from deliveries.schedule import FULL_SLICE

State = Replay.State
Pause = Replay.Pause

MAX_FAILING_SHARE = 0.1
# A gateway may refuse an over-full window rather than cut it off, under any of these statuses.
MAYBE_TOO_FULL = (400, 413, 422)
MAX_REFUSALS = 4


def advance_all() -> None:
    is_late = Q(state=State.REQUESTED, requested_at__lte=timezone.now() - APPROVAL_TIMEOUT)
    is_arriving = Q(pk__in=Slice.objects.filter(state=Slice.State.SENT).values("replay"))
    for replay in Replay.objects.filter(Q(state=State.RUNNING) | is_late | is_arriving):
        advance(replay)


@transaction.atomic
def advance(replay: Replay) -> None:
    """Follows the slice that is out, and sends the next one when it has arrived."""
    replay, now = lock(replay), timezone.now()
    if replay.state == State.REQUESTED and now >= replay.expires_at:
        end(replay, State.EXPIRED, SYSTEM)
    if part := replay.slices.filter(state=Slice.State.SENT).first():
        _follow(replay, part, now)
    while replay.state == State.RUNNING and not replay.slices.filter(state=Slice.State.SENT):
        part = replay.slices.filter(state=Slice.State.UNSENT).first()
        if part is None:
            end(replay, State.FINISHED, SYSTEM)
        elif assess(replay.endpoint.facts, now).state is health.State.UNKNOWN:
            return  # the slice could not be followed until the mirror is back
        else:
            _send(replay, part, now)


def wake_worker() -> None:
    enqueue.wake("deliveries.tasks.advance_replays")


def lock(replay: Replay) -> Replay:
    Endpoint.objects.lock(replay.endpoint_id)
    return Replay.objects.select_related("endpoint").get(pk=replay.pk)


def new_slice(replay: Replay, planned: PlannedSlice, refusals: int = 0) -> Slice:
    return Slice(
        replay=replay, known_events=planned.known_events, refusals=refusals, **vars(planned.window)
    )


def end(replay: Replay, state: State, actor: Person | System, reason: str = "") -> None:
    replay.state, replay.pause, replay.end_reason = state, "", reason
    replay.ended_by = actor if isinstance(actor, Person) else None
    replay.ended_at = timezone.now()
    replay.save()
    record(actor, f"replay.{state}", replay, **({"reason": reason} if reason else {}))


def withdraw_commands(replay: Replay, actor: Person | System) -> None:
    idle = [Command.State.QUEUED, Command.State.PARKED]
    for command in Command.objects.filter(slice__replay=replay, state__in=idle):
        lifecycle.give_up(command, Command.State.WITHDRAWN, WITHDRAWN, actor)


def hand_over_commands(replay: Replay, person: Person) -> None:
    """Queues again, under the same key, each slice whose outcome is unknown."""
    for command in Command.objects.filter(slice__replay=replay, state=Command.State.UNKNOWN):
        lifecycle.ask_again(command, person)


def record(actor: Person | System, action: str, replay: Replay, **data: Any) -> None:
    trail.record(actor, action, str(replay), endpoint=replay.endpoint_id, **data)


def _send(replay: Replay, part: Slice, now: datetime) -> None:
    window = replace(part.window, after=max(part.after, periods.edge(now)))
    if window.after >= window.before:
        return _finish_slice(part, Slice.State.EXPIRED, now)
    try:
        gates.check_slice(part, now)
    except ValidationError:
        return _pause(replay, Pause.CHECKS)
    if replay.sender is None or step_up.current(replay.sender) is None:
        return _pause(replay, Pause.STEP_UP)
    part.state = Slice.State.SENT
    part.save()
    earlier = part.command
    if earlier and (earlier.in_doubt or earlier.unwatched_until):
        # The earlier command may have been carried out, so its key must be used again.
        return lifecycle.ask_again(earlier, replay.sender)
    body = plans.body(window, replay.event_types)
    command = lifecycle.issue(endpoint=replay.endpoint, actor=replay.sender, slice=part, body=body)
    return lifecycle.record(replay.sender, "slice.issued", command)


def _follow(replay: Replay, part: Slice, now: datetime) -> None:
    """Acts on the state of a sent slice's command."""
    command = part.command
    if command is None or command.state in (Command.State.QUEUED, Command.State.SENDING):
        return
    if command.state == Command.State.ACCEPTED:
        _count_arrivals(replay, part, command, now)
    elif command.state == Command.State.PARKED:
        withdraw_commands(replay, SYSTEM)
        _pause(replay, Pause.STEP_UP)
    elif command.state == Command.State.UNKNOWN:
        if not command.is_unchecked:
            _pause(replay, Pause.UNKNOWN)
    elif not _split_if_refused(replay, part, command, now):
        part.state = Slice.State.UNSENT
        part.save()
        # After a withdrawal, sending checks everything again and pauses for the true reason.
        is_withdrawn = command.state == Command.State.WITHDRAWN
        if not is_withdrawn or (command.failure and command.failure.code == "not_allowed"):
            _pause(replay, Pause.NOT_SENT)


def _split_if_refused(replay: Replay, part: Slice, command: Command, now: datetime) -> bool:
    status = command.failure and command.failure.status
    might_help = status in MAYBE_TOO_FULL and part.refusals < MAX_REFUSALS
    return might_help and _split(replay, part, now, refusals=part.refusals + 1)


def _count_arrivals(replay: Replay, part: Slice, command: Command, now: datetime) -> None:
    seen = arrivals.count(part, command, fresh_at=replay.endpoint.facts.fresh_at)
    if seen.events != part.arrived or seen.is_complete:
        found = arrivals.newly_found(part, command)
        ReplayEvent.objects.bulk_create(
            [ReplayEvent(replay=replay, event_id=event_id, found_by=part) for event_id in found],
            update_conflicts=True,
            unique_fields=["replay", "event_id"],
            update_fields=["found_by"],
        )
        part.found = len(found)
    part.arrived, part.failing = seen.events, seen.failing - seen.untried
    if not seen.is_complete:
        part.save()
        return

    is_full = seen.events >= FULL_SLICE
    part.failing = seen.failing
    part.unreached = 0 if is_full else seen.unreached
    if not (is_full and _split(replay, part, now, refusals=0)):
        _finish_slice(part, Slice.State.DONE, now)
        if is_full:
            _pause(replay, Pause.TOO_DENSE)
    undelivered, expected = part.failing + part.unreached, part.arrived + part.unreached
    is_handler_failing = undelivered > MAX_FAILING_SHARE * expected
    if is_handler_failing:
        _pause(replay, Pause.FAILING)


def _split(replay: Replay, part: Slice, now: datetime, *, refusals: int) -> bool:
    """Replaces a slice with its two halves. Returns False if it is too short."""
    halves = planning.halves(part.window)
    if halves is None:
        return False
    for half in halves:
        known = KnownEvents(replay.endpoint, [half], replay.event_types).counts(now)
        new_slice(replay, PlannedSlice(half, known.events + known.likely), refusals).save()
    _finish_slice(part, Slice.State.SPLIT, now)
    return True


def _finish_slice(part: Slice, state: Slice.State, now: datetime) -> None:
    part.state, part.settled_at = state, now
    part.save()


def _pause(replay: Replay, why: Pause) -> None:
    if replay.state != State.RUNNING:
        return
    replay.state, replay.pause = State.PAUSED, why
    replay.save()
    occasion = f"{replay.pk}:{timezone.now().isoformat()}"
    notices.give(
        Notice.Kind.REPLAY_PAUSED,
        occasion,
        endpoint=replay.endpoint,
        replay=replay.pk,
        why=why.value,
    )
    record(SYSTEM, "replay.paused", replay, reason=why.value)
