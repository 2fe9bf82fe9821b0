"""The worker's side of a command: claim it, check it once more, send it, and record the answer.

A command is marked in doubt before it leaves, and only a definite answer clears that. So a worker
may die at any line: the next one sends the same key, and the gateway acts once.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Min, Q
from django.utils import timezone
from django.utils.translation import gettext_noop

from accounts import people, step_up
from accounts.models import Credential
from accounts.roles import Ability
from accounts.sign_in.provider import GrantRefusedError, SignInError
from deliveries.commands import lifecycle, quota, resends, restores
from deliveries.models import Command, Slice
from deliveries.models.commands import EXPIRED, MAX_KEY_AGE, SEND_TIMEOUT, CommandQuerySet
from deliveries.tokens import token_of
from gateway.client import Client
from gateway.errors import Failure, GatewayError, NotSentError
from gateway.models import Feed
from gateway.transport import Reply

State = Command.State
SliceCheck = Callable[[Slice, datetime], None]

LEASE_TIMEOUT = timedelta(seconds=45)
MAX_BACKOFF_SECONDS = 60


class LeaseLostError(Exception):
    pass


def due(now: datetime) -> CommandQuerySet:
    """Returns the commands that are queued, or whose worker's lease has run out."""
    sendable = Command.objects.filter(state__in=[State.QUEUED, State.SENDING])
    return sendable.filter(next_try_at__lte=now).order_by("pk")


def sweep() -> list[int]:
    """Expires overdue commands, and returns the ids of those that can be sent now."""
    now = timezone.now()
    restores.watch(now)
    for pk in restores.to_check().values_list("pk", flat=True):
        lifecycle.check_unwatched(pk)
    unsent = Command.objects.filter(state__in=[State.QUEUED, State.PARKED])
    for command in unsent.filter(created_at__lt=now - SEND_TIMEOUT):
        with transaction.atomic():
            command = lifecycle.lock(command.pk)
            if command.state in (State.QUEUED, State.PARKED):
                _expire_if_overdue(command, now)
    # A resend that was parked just as its sender stepped up has missed its release.
    parked = unsent.resends().filter(state=State.PARKED)
    for command in parked.filter(actor__in=step_up.usable_credentials().values("person")):
        if step_up.current(command.actor):
            lifecycle.release_parked(person=command.actor)
    return _sendable_ids(timezone.now())


def _sendable_ids(now: datetime) -> list[int]:
    """Picks only each endpoint's first resend, or a long queue would occupy every worker."""
    firsts = due(now).resends().order_by().values("endpoint").annotate(first=Min("pk"))
    heads = due(now).filter(Q(slice__isnull=False) | Q(pk__in=firsts.values("first")))
    return [each.pk for each in heads if each.slice_id or quota.is_its_turn(each, now)]


def send(pk: int, check_slice: SliceCheck) -> None:
    """Sends the command if it is due. `check_slice` raises if a replay's slice must not go."""
    command = _claim(pk)
    if command is None:
        return
    try:
        if token := _check_again(command, check_slice):
            _attempt(command, token)
    except LeaseLostError:
        return
    if command.delivery_id:
        following = due(timezone.now()).resends().filter(endpoint=command.endpoint_id).first()
        if following:
            lifecycle.wake_worker(following.pk)


@transaction.atomic
def _claim(pk: int) -> Command | None:
    """Takes the command's lease. Returns None if it is not due, or not its turn."""
    if not Command.objects.filter(pk=pk).exists():
        return None
    command, now = lifecycle.lock(pk), timezone.now()
    claimable = due(now).filter(pk=pk)
    if not claimable.exists() or _expire_if_overdue(command, now):
        return None
    if command.delivery_id and not quota.is_its_turn(command, now):
        return None
    command.watch(now)
    if not claimable.update(
        state=State.SENDING, lease=uuid.uuid4(), next_try_at=now + LEASE_TIMEOUT
    ):
        return None
    return Command.objects.get(pk=pk)


def _expire_if_overdue(command: Command, now: datetime) -> bool:
    if command.in_doubt:
        message = gettext_noop("It is now too late to retry safely.")
        life, failure = MAX_KEY_AGE, Failure(code="expired", message=message)
    else:
        life, failure = SEND_TIMEOUT, EXPIRED
    if now - command.created_at <= life:
        return False
    lifecycle.give_up(command, State.EXPIRED, failure)
    return True


def _check_again(command: Command, check_slice: SliceCheck) -> Credential | None:
    """Repeats the checks that allowed the command. Returns the step-up to send it with, if any."""
    person = command.actor
    token = step_up.current(person)
    if token:
        try:
            people.reread_roles(person, max_age=timedelta())
        except GrantRefusedError:
            step_up.discard(token)
            token = None
        except SignInError as error:
            message = gettext_noop("The sender's roles could not be confirmed.")
            _try_later(command, Failure(code="no_roles", message=message, detail=str(error)))
            return None

    if failure := _reason_not_to_send(command, check_slice):
        with _under_lease(command):
            lifecycle.give_up(command, State.WITHDRAWN, failure)
        return None
    if token is None:
        with _under_lease(command):
            command.state = State.PARKED
    return token


def _reason_not_to_send(command: Command, check_slice: SliceCheck) -> Failure | None:
    if not command.actor.can(Ability.APPROVE if command.slice else Ability.SEND):
        return Failure(code="not_allowed", message=gettext_noop("Its sender may no longer send."))
    try:
        if command.slice:
            check_slice(command.slice, timezone.now())
        else:
            resends.check_not_handled(command.endpoint_id, command.event_id)
    except ValidationError as error:
        message = gettext_noop("A check no longer passes.")
        return Failure(code="checks", message=message, detail=" ".join(error.messages))
    return None


def _attempt(command: Command, token: Credential) -> None:
    was_in_doubt, first_sent_at = command.in_doubt, command.first_sent_at
    with _under_lease(command):
        now = timezone.now()
        command.in_doubt, command.next_try_at = True, now + LEASE_TIMEOUT
        command.tries, command.is_unchecked = command.tries + 1, False
        if command.unwatched_until:
            command.first_sent_at = command.created_at  # this may not be the first try
        elif not was_in_doubt:
            command.first_sent_at = now
        use = quota.begin_use(command, now) if command.delivery_id else None
    try:
        reply = Client(token_of(command.actor)).command(
            command.path, command.body, key=command.key, step_up=token.access_token
        )
    except GatewayError as error:
        if use:
            quota.end_use(use, timezone.now(), error)
        is_certainly_not_done = not was_in_doubt and not error.may_have_acted
        if is_certainly_not_done:
            command.in_doubt = False
        if isinstance(error, NotSentError):
            command.first_sent_at = first_sent_at
        _record_error(command, error, token)
    else:
        _record_acceptance(command, reply)
        if use:
            quota.end_use(use, timezone.now())


@transaction.atomic
def _record_acceptance(command: Command, reply: Reply) -> None:
    """Records a 2xx. It is the truth even if another worker holds the lease by now."""
    command = lifecycle.lock(command.pk)
    if command.state == State.ACCEPTED and not command.settled_by_id:
        return
    command.state, command.answered_at = State.ACCEPTED, timezone.now()
    command.in_doubt, command.lease, command.error, command.settled_by = False, None, None, None
    command.is_unchecked = False
    command.request_id, command.new_delivery_id = reply.request_id, reply.delivery_id
    command.save()
    lifecycle.record(command.actor, "command.accepted", command, new_delivery=reply.delivery_id)
    feed = Feed.objects.filter(pk=command.endpoint.feed_key)
    transaction.on_commit(lambda: feed.update(next_pass_at=None))


def _record_error(command: Command, error: GatewayError, token: Credential) -> None:
    failure = error.failure
    if failure.status in (401, 403) or failure.code == "signed_out":
        # A refused token says nothing about an earlier try, so any doubt stays.
        step_up.discard(token)
        with _under_lease(command):
            command.state, command.error = State.PARKED, failure.as_json()
    elif error.retryable or error.may_have_acted:
        _try_later(command, failure, error.retry_after)
    else:
        with _under_lease(command):
            command.request_id, command.answered_at = failure.request_id, timezone.now()
            # The gateway answers a known key with its first reply, so a refusal means that no
            # earlier try was carried out. A proxy's page, or a clash over the key, proves less.
            is_conclusive = failure.code != "http_error" and failure.status != 409
            if is_conclusive:
                command.in_doubt, command.unwatched_until = False, None
                command.watched_at = timezone.now()
            lifecycle.give_up(command, State.REFUSED, failure, command.actor)


def _try_later(command: Command, failure: Failure, seconds: float | None = None) -> None:
    with _under_lease(command):
        wait = seconds or min(2 ** min(command.tries, 10), MAX_BACKOFF_SECONDS)
        command.state, command.error = State.QUEUED, failure.as_json()
        command.next_try_at = timezone.now() + timedelta(seconds=wait)


@contextmanager
def _under_lease(command: Command) -> Iterator[None]:
    """Saves the block's changes to the command, unless someone else has taken it meanwhile."""
    with transaction.atomic():
        if lifecycle.lock(command.pk).lease != command.lease:
            raise LeaseLostError
        yield
        command.save()
