"""What people do to a replay. It takes two: one asks, and a lead who is someone else approves."""

from uuid import UUID

import msgspec
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import step_up
from accounts.models import Person
from accounts.roles import Ability
from db.batching import batched
from db.bulk import BATCH
from deliveries import notices
from deliveries.models import Endpoint, Notice, Replay, ReplayEvent, Slice
from deliveries.replays import duplicate_test, gates, plans, running
from deliveries.replays.known_events import KnownEvents
from deliveries.replays.plans import Plan
from gateway.redaction.typed_text import redact_prose

State = Replay.State


def request(
    person: Person, plan: Plan, *, reason: str, submission: UUID, is_recovery: bool = False
) -> Replay:
    """Stores a plan as a request for a lead. A repeated form gets its earlier request."""
    person.require(Ability.SEND)
    slices = plan.slices  # before the lock, since a large plan takes a while
    with transaction.atomic():
        endpoint = Endpoint.objects.lock(plan.endpoint.pk)
        if already := endpoint.replays.filter(submission=submission).first():
            return already
        if is_recovery:
            plans.require_whole_mirror(endpoint)
        if not slices:
            raise ValidationError(_("There is nothing to replay."))
        replay = Replay(
            endpoint=endpoint,
            scope=msgspec.json.decode(msgspec.json.encode(plan.windows)),
            event_types=plan.event_types,
            is_recovery=is_recovery,
            reason=_reason(reason),
            requested_by=person,
            requested_at=timezone.now(),
            submission=submission,
        )
        replay.seal = replay.fingerprint
        replay.save()
        Slice.objects.bulk_create(running.new_slice(replay, part) for part in slices)
        notices.give(
            Notice.Kind.REPLAY_REQUESTED,
            replay.pk,
            endpoint=endpoint,
            replay=replay.pk,
            by=str(person),
        )
        bodies = [plans.body(window, plan.event_types) for window in plan.windows]
        running.record(person, "replay.requested", replay, reason=replay.reason, windows=bodies)
        return replay


@transaction.atomic
def approve(person: Person, replay: Replay, *, fingerprint: str, handler_is_safe: bool) -> None:
    """Starts the replay. `fingerprint` is that of the plan which the lead was shown."""
    _require_second_person(person, replay)
    replay, now = running.lock(replay), timezone.now()
    if replay.approved_by == person:
        return
    _require_state(replay, State.REQUESTED)
    if now >= replay.expires_at:
        raise ValidationError(_("This request is over 24 hours old. Make a new one."))
    if fingerprint != replay.fingerprint:
        raise ValidationError(_("The plan is not the one that you were shown. Look at it again."))
    if not handler_is_safe:
        raise ValidationError(_("Confirm the inbox's 35 days and the version guard."))
    gates.check_approval(replay, now)
    step_up.require(person)

    replay.test = duplicate_test.passed(replay.endpoint, now)
    replay.state, replay.approved_at = State.RUNNING, now
    replay.approved_by = replay.sender = person
    replay.save()
    _record_undelivered_events(replay)
    running.record(person, "replay.approved", replay, test=replay.test_id, seal=replay.seal)
    running.wake_worker()


@transaction.atomic
def reject(person: Person, replay: Replay, *, reason: str) -> None:
    _require_second_person(person, replay)
    replay, reason = running.lock(replay), _reason(reason)
    if not _is_repeat(replay, State.REJECTED, person, reason):
        _require_state(replay, State.REQUESTED)
        running.end(replay, State.REJECTED, person, reason)


@transaction.atomic
def withdraw(person: Person, replay: Replay) -> None:
    person.require(Ability.SEND)
    if person != replay.requested_by:
        raise PermissionDenied(_("Only the person who asked can withdraw a request."))
    replay = running.lock(replay)
    if not _is_repeat(replay, State.WITHDRAWN, person):
        _require_state(replay, State.REQUESTED)
        running.end(replay, State.WITHDRAWN, person)


@transaction.atomic
def resume(person: Person, replay: Replay) -> None:
    _require_second_person(person, replay)
    replay = running.lock(replay)
    if replay.state == State.RUNNING:
        return
    _require_state(replay, State.PAUSED)
    if found := gates.objections_to_next(replay, timezone.now()):
        raise ValidationError(found)
    if replay.slices.unfinished().exists():
        step_up.require(person)
    replay.state, replay.pause, replay.sender = State.RUNNING, "", person
    replay.save()
    running.hand_over_commands(replay, person)
    running.record(person, "replay.resumed", replay)
    running.wake_worker()


@transaction.atomic
def stop(person: Person, replay: Replay, *, reason: str = "") -> None:
    """Sends no further slice. A slice that has been sent can't be recalled."""
    person.require(Ability.APPROVE)
    replay, reason = running.lock(replay), redact_prose(reason)
    if not _is_repeat(replay, State.STOPPED, person, reason):
        _require_state(replay, *Replay.UNDER_WAY)
        running.withdraw_commands(replay, person)
        running.end(replay, State.STOPPED, person, reason)


def _is_repeat(replay: Replay, state: State, person: Person, reason: str = "") -> bool:
    """Returns whether this same form has already ended the replay."""
    return (replay.state, replay.ended_by, replay.end_reason) == (state, person, reason)


def _require_second_person(person: Person, replay: Replay) -> None:
    person.require(Ability.APPROVE)
    if person.pk == replay.requested_by_id:
        raise PermissionDenied(_("You asked for this replay, so another lead must decide on it."))


def _require_state(replay: Replay, *states: State) -> None:
    if replay.state not in states:
        raise ValidationError(
            _("This replay has moved on. It is now: %s.") % State(replay.state).label
        )


def _reason(text: str) -> str:
    if not text.strip():
        raise ValidationError(_("Give a reason."))
    return redact_prose(text.strip())


def _record_undelivered_events(replay: Replay) -> None:
    """Stores the events that the closing report will have to account for."""
    event_ids = KnownEvents(replay.endpoint, replay.windows, replay.event_types).undelivered_ids()
    for ids in batched(event_ids, BATCH):
        events = [ReplayEvent(replay=replay, event_id=event_id) for event_id in ids]
        ReplayEvent.objects.bulk_create(events, ignore_conflicts=True)
