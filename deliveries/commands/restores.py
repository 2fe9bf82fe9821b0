"""Commands that may have been sent without this database knowing.

A restored database has forgotten all that followed its backup, and looks just like one whose
workers were stopped. So the sweep stamps each unanswered command every few seconds, and one with a
break in its stamps was *unwatched*. It is called unsent only once the mirror has been read past
that break, and shows no sign of it.
"""

from datetime import datetime, timedelta

from django.db.models import Q

from auditlog.gateway_log import coverage
from deliveries.commands import matching
from deliveries.models import Command
from deliveries.models.commands import CommandQuerySet
from gateway.models import Feed

WATCH_INTERVAL = timedelta(seconds=10)


def watch(now: datetime) -> None:
    """Stamps the unanswered commands, to show that this database was in use at this time."""
    recently = (now - WATCH_INTERVAL, now)
    for command in Command.objects.unanswered().exclude(watched_at__range=recently):
        command.watch(now)


def to_check() -> CommandQuerySet:
    """Returns the commands that went unwatched and are not known to have been sent."""
    idle = Command.objects.exclude(state__in=[Command.State.SENDING, Command.State.ACCEPTED])
    return idle.filter(Q(in_doubt=False) | Q(is_unchecked=True), unwatched_until__isnull=False)


def is_read_past(command: Command, margin: timedelta = timedelta()) -> bool:
    """Returns whether the mirror would by now show what the command did while unwatched."""
    if command.unwatched_until is None:
        return True
    deliveries = Q(pk=command.endpoint.feed_key)
    log = Q(pk=coverage.FEED, fresh_at__isnull=False)  # not every operator may read it
    times = Feed.objects.filter(deliveries | log).values_list("fresh_at", flat=True)
    return all(time and time >= command.unwatched_until + margin for time in times)


def has_left_a_trace(command: Command) -> bool:
    """Returns whether the gateway's log or deliveries show that the command was sent."""
    if command.unwatched_until is None:
        return False
    if command.pk in matching.match([command]):
        return True
    start, end = command.created_at, command.unwatched_until
    others = matching.leftovers(start, end).records
    if any(start <= each.occurred_at <= end and each.target in command.subjects for each in others):
        return False  # the log names someone else, which accounts for any new deliveries
    endpoint = command.endpoint
    rows = endpoint.deliveries.arrived_since(start).filter(
        resend=True, created_at__range=(start - matching.MAX_SKEW, end + matching.MAX_SKEW)
    )
    if command.event_id:
        rows = rows.filter(event_id=command.event_id)
    else:
        rows = rows.filter(first_seen_at__gt=start)  # the slice before it ended at that moment
    return rows.exclude(pk__in=endpoint.commands.values("new_delivery_id")).exists()
