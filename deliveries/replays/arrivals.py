"""Following a slice in the mirror. The gateway's 2xx says only that it was accepted."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Exists, Max, OuterRef, Q

from deliveries.models import Command, Delivery, Slice, Status
from deliveries.models.mirror import DeliveryQuerySet
from deliveries.schedule import EVENT_LEAD

# How long the mirror must show nothing new before a slice is taken to have all arrived.
QUIET_TIMEOUT = timedelta(seconds=30)
EMPTY_TIMEOUT = timedelta(minutes=2)
# A row with no attempt after this long is stuck, and counts as failing.
STUCK_TIMEOUT = timedelta(minutes=10)
# A slice this short can't hide a disabled period, so it is over once its known events are in.
MAX_NARROW_SLICE = timedelta(minutes=10)


@dataclass(frozen=True)
class Arrivals:
    events: int
    delivered: int
    untried: int
    unreached: int
    is_complete: bool

    @property
    def failing(self) -> int:
        return self.events - self.delivered


def rows(part: Slice, command: Command) -> DeliveryQuerySet:
    """Returns the deliveries that the slice made.

    The gateway does not say what caused a resend, so this takes every new one that is not known to
    have another cause.
    """
    endpoint = part.replay.endpoint
    by_hand = endpoint.commands.resends().exclude(new_delivery_id="").values("new_delivery_id")
    outside_slice = _originals(part).exclude(
        created_at__range=(part.after, part.before + EVENT_LEAD)
    )
    since = command.first_sent_at or command.created_at
    resent = endpoint.deliveries.arrived_since(since).filter(resend=True)
    return resent.exclude(pk__in=by_hand).exclude(Exists(outside_slice))


def newly_found(part: Slice, command: Command) -> set[str]:
    """Returns the slice's events that had no original delivery, and no earlier replay brought."""
    earlier = part.replay.endpoint.deliveries.filter(
        event_id=OuterRef("event_id"),
        status=Status.DELIVERED,
        first_seen_at__lt=command.first_sent_at or command.created_at,
    )
    found = rows(part, command).exclude(Exists(_originals(part))).exclude(Exists(earlier))
    return set(found.values_list("event_id", flat=True))


def count(part: Slice, command: Command, *, fresh_at: datetime | None) -> Arrivals:
    """Counts what has arrived of the slice, and decides whether more is still to come."""
    counts = rows(part, command).aggregate(
        events=Count("event_id", distinct=True),
        delivered=Count("event_id", distinct=True, filter=Q(status=Status.DELIVERED)),
        untried=Count("pk", filter=Q(status=Status.PENDING, last_attempt_at=None)),
        last_seen_at=Max("first_seen_at"),
    )
    last_news_at = max(filter(None, [counts.pop("last_seen_at"), command.answered_at]))
    quiet = fresh_at - last_news_at if fresh_at else -QUIET_TIMEOUT
    unreached = _unreached(part, command)
    if counts["untried"]:
        is_complete = quiet >= STUCK_TIMEOUT
    elif not counts["events"]:
        is_complete = quiet >= EMPTY_TIMEOUT
    else:
        is_narrow = part.before - part.after <= MAX_NARROW_SLICE and not part.is_blind
        is_all_in = is_narrow and not unreached and counts["events"] >= part.known_events > 0
        is_complete = is_all_in or quiet >= QUIET_TIMEOUT
    return Arrivals(**counts, unreached=unreached, is_complete=is_complete)


def _unreached(part: Slice, command: Command) -> int:
    """Counts the undelivered events that are certainly in the slice, but were not resent."""
    body = command.body or {}
    start = datetime.fromisoformat(body["created_after"]) + EVENT_LEAD
    undelivered = part.replay.endpoint.undelivered.filter(
        is_dated=True, since__gt=start, since__lt=part.before
    )
    if part.only_failed:
        undelivered = undelivered.filter(status=Status.FAILED)
    if part.replay.event_types:
        undelivered = undelivered.filter(event_type__in=part.replay.event_types)
    return undelivered.exclude(event_id__in=rows(part, command).values("event_id")).count()


def _originals(part: Slice) -> DeliveryQuerySet:
    originals = Delivery.objects.originals()
    return originals.filter(event_id=OuterRef("event_id"), endpoint=OuterRef("endpoint"))
