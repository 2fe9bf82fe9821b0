"""The gateway takes ten resends a minute for each endpoint. Ours queue, oldest first."""

from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from deliveries.models import Command, QuotaUse
from gateway.errors import GatewayError, NotSentError

MAX_RESENDS_PER_WINDOW = 10
# A second more than the gateway's, so that we never depend on how it rounds.
WINDOW = timedelta(seconds=61)
# No use lasts longer. One that ends further ahead was dated before the clock was put back.
MAX_USE = timedelta(minutes=3)


def ahead_of(command: Command, now: datetime) -> QuerySet[Command]:
    """Returns the resends that go first. One goes at a time, since a step-up may be single-use."""
    others = Command.objects.resends().filter(endpoint=command.endpoint_id).exclude(pk=command.pk)
    in_flight = Q(state=Command.State.SENDING, next_try_at__gt=now)
    earlier = Q(state=Command.State.QUEUED, next_try_at__lte=now, pk__lt=command.pk)
    return others.filter(in_flight | earlier)


def is_its_turn(command: Command, now: datetime) -> bool:
    uses = QuotaUse.objects.filter(
        endpoint=command.endpoint_id, until__gt=now, until__lt=now + MAX_USE
    )
    return uses.count() < MAX_RESENDS_PER_WINDOW and not ahead_of(command, now).exists()


def place(command: Command, now: datetime) -> int:
    """Returns the command's position in its endpoint's queue, from 1."""
    return ahead_of(command, now).count() + 1


def begin_use(command: Command, now: datetime) -> QuotaUse:
    """Counts a try against the quota, from the end of its lease in case the worker dies."""
    command.endpoint.quota_uses.filter(until__lte=now).delete()
    return command.endpoint.quota_uses.create(until=command.next_try_at + WINDOW)


def end_use(use: QuotaUse, now: datetime, error: GatewayError | None = None) -> None:
    """Corrects a use after the try. One that never left is free, and a timeout may yet arrive."""
    row = QuotaUse.objects.filter(pk=use.pk)
    if isinstance(error, NotSentError):
        row.delete()
    elif error is None or error.failure.code != "timeout":
        row.update(until=now + WINDOW)
