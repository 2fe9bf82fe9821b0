"""A command's life outside the worker: issued, parked, withdrawn, or settled by a lead."""

from datetime import timedelta
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from accounts.models import SYSTEM, Person, System
from accounts.roles import Ability
from auditlog import trail
from deliveries import waking
from deliveries.models import Command, Endpoint
from gateway.errors import Failure

State = Command.State

WITHDRAWN = Failure(code="withdrawn", message=gettext_noop("It was withdrawn before sending."))

EXPIRES_AFTER = timedelta(hours=1)
# The gateway remembers a key for 7 days. After that, a retry could act a second time.
KEY_LIFE = timedelta(days=6)


def issue(**fields: Any) -> Command:
    now = timezone.now()
    command = Command.objects.create(created_at=now, next_try_at=now, **fields)
    wake_worker(command.pk)
    return command


def wake_worker(pk: int) -> None:
    waking.wake("deliveries.tasks.send_command", pk)


def lock(pk: int) -> Command:
    """A command changes only under its endpoint's lock."""
    Endpoint.objects.lock(Command.objects.values_list("endpoint", flat=True).get(pk=pk))
    return Command.objects.get(pk=pk)


def release_parked(*, person: Person, **kwargs: Any) -> None:
    """After a step-up. A replay's slices wait to be resumed on purpose."""
    parked = person.commands.resends().filter(state=State.PARKED)
    released = list(parked.values_list("pk", flat=True))
    parked.filter(pk__in=released).update(state=State.QUEUED, next_try_at=timezone.now())
    for pk in released:
        wake_worker(pk)


def give_up(
    command: Command, state: State, failure: Failure, actor: Person | System = SYSTEM
) -> None:
    """Try no more. One that may have been carried out stays unknown, for a lead to settle."""
    command.state = State.UNKNOWN if command.in_doubt else state
    command.error = failure.as_json()
    command.lease = None
    command.save()
    record(actor, f"command.{command.state}", command, reason=failure.code)


@transaction.atomic
def withdraw(person: Person, command: Command) -> None:
    person.require(Ability.SEND)
    command = lock(command.pk)
    if command.slice_id or (person != command.actor and not person.can(Ability.APPROVE)):
        raise PermissionDenied(_("Only its sender or a lead can withdraw a resend."))
    if command.state not in (State.QUEUED, State.PARKED) or command.in_doubt:
        raise ValidationError(_("It is too late: this may already have reached the gateway."))
    give_up(command, State.WITHDRAWN, WITHDRAWN, person)


@transaction.atomic
def settle(person: Person, command: Command, *, was_carried_out: bool, evidence: str) -> None:
    """A lead has found out from the gateway what became of a command with no reply."""
    person.require(Ability.APPROVE)
    command = lock(command.pk)
    is_in_flight = command.state == State.SENDING and command.next_try_at > timezone.now()
    if not command.in_doubt or not command.is_unanswered or is_in_flight:
        raise ValidationError(_("This is being sent or has been answered. Look again."))
    if not evidence.strip():
        raise ValidationError(_("Say how you know."))
    command.state = State.ACCEPTED if was_carried_out else State.WITHDRAWN
    command.in_doubt, command.lease, command.error = False, None, None
    command.settled_by, command.answered_at = person, timezone.now()
    command.save()
    record(person, "command.settled", command, carried_out=was_carried_out, evidence=evidence)


def record(actor: Person | System, action: str, command: Command, **data: Any) -> None:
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
