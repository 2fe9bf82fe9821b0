"""Pruning deliveries and request history after RETENTION_DAYS. The audit trail is never pruned.

An event's deliveries go together or not at all. A failed original that outlived its successful
resend would look like an event that needs action.
"""

from datetime import datetime, timedelta
from typing import TypeVar

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from auditlog.gateway_log.mirrors import RequestMirror
from auditlog.models import Request, Source
from deliveries.mirror import disables, rollups
from deliveries.models import Command, Delivery, Endpoint, Note, ReplayEvent, Status
from gateway.feeds.order import Order, Row
from gateway.feeds.paging import stopping
from gateway.models import Feed
from gateway.schemas import DeliveryRecord

BATCH = 500
# SQLite has one writer, and the others poll for its lock, so the lock must often be free.
SECONDS_BETWEEN_BATCHES = 0.1

R = TypeVar("R", bound=Row)


def horizon(now: datetime) -> datetime | None:
    """Returns the time before which history is pruned, or None if it is kept for ever."""
    return now - timedelta(days=settings.RETENTION_DAYS) if settings.RETENTION_DAYS else None


def prune(now: datetime) -> None:
    # What is pruned under a clock that runs ahead does not come back when it is corrected.
    now = min((feed.earliest(now) for feed in Feed.objects.only("clock_skew")), default=now)
    if before := horizon(now):
        for endpoint in Endpoint.objects.all():
            _prune_deliveries(endpoint, before, now)
        _prune_requests(before)


def drop_pruned(feed: Feed, rows: list[R]) -> list[R]:
    """Filters a page's rows before they are stored, since the gateway still lists pruned ones."""
    before = horizon(feed.earliest(timezone.now()))
    # The first walk takes everything, since only a whole mirror shows what has to be kept.
    if not (before and feed.complete_since and feed.fresh_at):
        return rows
    before = min(before, feed.fresh_at)  # and so does the first pass after a long stop
    old = {row.id: row for row in rows if Order.ATTEMPTED.time_of(row) < before}
    if feed.key == RequestMirror.key:
        return [row for row in rows if row.id not in old]
    events = {pk: row.event_id for pk, row in old.items() if isinstance(row, DeliveryRecord)}
    known = Delivery.objects.filter(event_id__in=events.values())
    kept = {
        event_id
        for endpoint_id, event_id in known.values_list("endpoint", "event_id")
        if Endpoint.feed_key_of(endpoint_id) == feed.key
    }
    return [row for row in rows if row.id not in events or events[row.id] in kept]


def _prune_deliveries(endpoint: Endpoint, before: datetime, now: datetime) -> None:
    feed = Feed.objects.filter(pk=endpoint.feed_key).exclude(complete_since=None)
    successes = endpoint.deliveries.filter(status=Status.DELIVERED)
    last_success_at = successes.bound("last_attempt_at", latest=True)
    if not (feed.exists() and last_success_at):
        return
    # Health is read from the last success on, and a recovery is planned from the disable on.
    before = min(
        before, last_success_at, *(period.start for period in disables.periods(endpoint, now))
    )
    every = rest = _prunable(endpoint, before).order_by("created_at")
    while not stopping.wait(SECONDS_BETWEEN_BATCHES):
        with transaction.atomic():
            # A pass holds the feed's row while it stores a page, and a command the endpoint's.
            feed.select_for_update(no_key=True).get()
            Endpoint.objects.lock(endpoint.pk)
            batch = list(rest.values_list("event_id", "created_at")[:BATCH])
            if not batch:
                return
            _delete_events(endpoint, {event_id for event_id, _ in batch})
        rest = every.filter(created_at__gte=batch[-1][1])


def _prunable(endpoint: Endpoint, before: datetime) -> QuerySet[Delivery]:
    """Returns the old deliveries of the events that nothing else refers to."""
    same_event = Q(event_id=OuterRef("event_id"))
    still_matters = (
        Q(created_at__gte=before)
        | Q(last_attempt_at__gte=before)
        | Q(canceled_before__gte=before)
        | Q(status=Status.PENDING, is_unlisted=False)
    )
    old = endpoint.deliveries.filter(created_at__lt=before)
    # The last old original shows that any earlier disabled period had ended, so it is kept.
    last_original = old.originals().order_by("-created_at").values_list("event_id", flat=True)
    return old.exclude(event_id__in=list(last_original[:1])).filter(
        ~Exists(Delivery.objects.filter(same_event, still_matters, endpoint=OuterRef("endpoint"))),
        ~Exists(endpoint.undelivered.filter(same_event)),  # the only record of a missed credit
        ~Exists(Command.objects.filter(same_event)),
        ~Exists(endpoint.marks.filter(same_event)),
        ~Exists(Note.objects.filter(same_event)),
        ~Exists(ReplayEvent.objects.filter(same_event, replay__in=endpoint.replays.all())),
    )


def _delete_events(endpoint: Endpoint, event_ids: set[str]) -> None:
    # Given the endpoint too, SQLite would walk that index instead of the events'.
    found = Delivery.objects.filter(event_id__in=event_ids).prefetch_related("failures")
    rows = [row for row in found if row.endpoint_id == endpoint.pk]
    rollups.remove(endpoint, rows)
    Delivery.objects.filter(pk__in=[row.pk for row in rows]).delete()


def _prune_requests(before: datetime) -> None:
    """Prunes request history. Routine reads are pruned elsewhere, and commands' calls are kept."""
    old = (
        Request.objects.filter(is_routine=False, created_at__lt=before)
        .exclude(source=Source.WAYBILL, method="POST")
        .exclude(request_id__in=Command.objects.exclude(request_id="").values("request_id"))
    )
    while not stopping.wait(SECONDS_BETWEEN_BATCHES):
        if not Request.objects.filter(pk__in=old.values("pk")[:BATCH]).delete()[0]:
            return
