"""A command's life outside the worker: issued, parked, withdrawn, or settled by a lead."""

from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import SYSTEM, Person, System
from accounts.roles import Ability
from auditlog.models import Entry
from auditlog.trail import trail
from deliveries import enqueue
from deliveries.commands import restores
from deliveries.models import Command, Endpoint
from deliveries.models.commands import WITHDRAWN
from gateway.errors import Failure
from gateway.feeds.catch_up import OVERLAP
from gateway.redaction.typed_text import redact_prose

State = Command.State


def issue(**fields: Any) -> Command:
    """Creates a command, and wakes a worker once it is committed."""
    now = timezone.now()
    command = Command.objects.create(created_at=now, next_try_at=now, **fields)
    wake_worker(command.pk)
    return command


def ask_again(command: Command, person: Person) -> None:
    """Queues a command again under the same key, so that the gateway acts on it at most once."""
    if not command.in_doubt:
        command.in_doubt = command.is_unchecked = True
    command.state, command.actor, command.next_try_at = State.QUEUED, person, timezone.now()
    command.save()
    wake_worker(command.pk)


def wake_worker(pk: int) -> None:
    enqueue.wake("deliveries.tasks.send_command", pk)


def lock(pk: int) -> Command:
    """Takes the endpoint's lock, under which all commands change, and rereads the command."""
    Endpoint.objects.lock(Command.objects.values_list("endpoint", flat=True).get(pk=pk))
    return Command.objects.get(pk=pk)


def release_parked(*, person: Person, **kwargs: Any) -> None:
    """Queues a person's parked resends after a step-up. A paused replay needs a lead to resume."""
    parked = person.commands.resends().filter(state=State.PARKED)
    released = list(parked.values_list("pk", flat=True))
    parked.filter(pk__in=released).update(state=State.QUEUED, next_try_at=timezone.now())
    for pk in released:
        wake_worker(pk)


def give_up(
    command: Command, state: State, failure: Failure, actor: Person | System = SYSTEM
) -> None:
    """Stops trying. A command that may have been carried out becomes unknown, for a lead."""
    command.watch(timezone.now())
    if not command.in_doubt:
        if not restores.is_read_past(command):
            command.in_doubt = command.is_unchecked = True
        elif restores.has_left_a_trace(command):
            _assume_sent(command)
    command.state = State.UNKNOWN if command.in_doubt else state
    command.error = failure.as_json()
    command.lease = None
    command.save()
    record(actor, f"command.{command.state}", command, reason=failure.code)


@transaction.atomic
def check_unwatched(pk: int) -> None:
    """Decides from the mirror whether a command was sent while no worker was watching it."""
    command = lock(pk)
    if not restores.to_check().filter(pk=pk).exists():
        return
    # Check the mirror's progress before searching it, or a pass in between could bring a trace.
    is_read, is_past_delay = restores.is_read_past(command), restores.is_read_past(command, OVERLAP)
    if restores.has_left_a_trace(command):
        _assume_sent(command)
        if not command.is_unanswered:
            command.state = State.UNKNOWN
        command.save()
        record(SYSTEM, "command.traced", command)
    elif is_read and command.is_unchecked and command.state == State.UNKNOWN:
        command.in_doubt = command.is_unchecked = False
        failure = Failure(**command.error or {})
        ended = State.EXPIRED if failure.code == "expired" else State.WITHDRAWN
        command.state = State.REFUSED if failure.status else ended
        command.save()
        record(SYSTEM, "command.untraced", command)
    elif is_past_delay and not command.in_doubt:
        Command.objects.filter(pk=pk).update(unwatched_until=None)


def _assume_sent(command: Command) -> None:
    command.in_doubt, command.is_unchecked = True, False
    command.first_sent_at = command.created_at


@transaction.atomic
def withdraw(person: Person, command: Command) -> None:
    """Withdraws a resend that has not left. Doing so a second time changes nothing."""
    person.require(Ability.SEND)
    command = lock(command.pk)
    if command.slice_id or (person != command.actor and not person.can(Ability.APPROVE)):
        raise PermissionDenied(_("Only its sender or a lead can withdraw a resend."))
    is_repeat = command.error == WITHDRAWN.as_json()
    if is_repeat and (command.is_unchecked or not command.in_doubt):
        return
    if command.may_have_acted or command.state == State.SENDING:
        raise ValidationError(_("It is too late: this may already have reached the gateway."))
    if not command.is_unanswered:
        raise ValidationError(_("There is nothing to withdraw: this has already ended."))
    give_up(command, State.WITHDRAWN, WITHDRAWN, person)


@transaction.atomic
def settle(person: Person, command: Command, *, was_carried_out: bool, evidence: str) -> None:
    """Records a lead's finding on whether the gateway carried out a command with no reply.

    The same finding from the same lead changes nothing, though new evidence is recorded.
    """
    person.require(Ability.APPROVE)
    command, now = lock(command.pk), timezone.now()
    state = State.ACCEPTED if was_carried_out else State.WITHDRAWN
    is_repeat = command.settled_by == person and command.state == state
    is_in_flight = command.state == State.SENDING and command.next_try_at > now
    is_open = command.in_doubt and command.is_unanswered and not is_in_flight
    if not (is_open or is_repeat):
        raise ValidationError(_("This is being sent or has been answered. Look again."))
    if not evidence.strip():
        raise ValidationError(_("Say how you know."))
    if is_open:
        command.watch(now)
        command.state, command.settled_by, command.answered_at = state, person, now
        command.in_doubt, command.is_unchecked = False, False
        command.lease, command.error = None, None
        if was_carried_out:
            command.first_sent_at = command.first_sent_at or command.created_at
        else:
            command.unwatched_until = None
        command.save()
    elif redact_prose(evidence) in _evidence_given(command):
        return
    record(person, "command.settled", command, carried_out=was_carried_out, evidence=evidence)


def _evidence_given(command: Command) -> list[str]:
    entries = Entry.objects.ours().filter(target=command.target, action="command.settled")
    return [each.facts["evidence"] for each in entries if each.facts.get("command") == command.pk]


def record(actor: Person | System, action: str, command: Command, **data: Any) -> None:
    """Adds an entry about the command to the audit trail."""
    about = {"event_id": command.event_id} if command.event_id else {"body": command.body}
    trail.record(
        actor,
        action,
        command.target,
        request_id=command.request_id,
        command=command.pk,
        key=command.key,
        endpoint=command.endpoint_id,
        **about,
        **data,
    )
