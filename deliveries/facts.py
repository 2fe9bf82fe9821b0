"""Gathering, from the mirror, the facts that an endpoint's health is assessed on."""

from datetime import datetime
from typing import Any

from django.db.models import Count, Min, Q

from deliveries import health, schedule
from deliveries.causes import Cause
from deliveries.health import Facts
from deliveries.models import Endpoint, Status
from deliveries.models.mirror import attempts_made
from deliveries.replays import disables
from gateway.models import Feed


def gather(endpoint: Endpoint, feed: Feed, now: datetime) -> Facts:
    rows = endpoint.deliveries
    last_attempts = {
        status: rows.filter(status=status).bound("last_attempt_at", latest=True)
        for status in Status
    }
    last_success_at = last_attempts[Status.DELIVERED]
    gone = endpoint.failures.filter(cause=Cause.GONE).order_by("-at")
    newest = rows.order_by("-created_at", "-id").values_list("created_at", "cause")
    return Facts(
        fresh_at=feed.fresh_at,
        fresh_until=feed.fresh_at and feed.fresh_at + feed.stale_after,
        is_read_far_enough=_is_read_far_enough(feed, last_success_at),
        last_success_at=last_success_at,
        last_attempt_at=max(filter(None, last_attempts.values()), default=None),
        last_gone_at=gone.values_list("at", flat=True).first(),
        disabled_at=max(
            filter(None, [_last_cancel(endpoint), _logged_disable(endpoint)]), default=None
        ),
        newest_undelivered=[made_at for made_at, cause in newest[: health.NEWEST] if cause],
        strained_at=endpoint.facts.strained_at,
        **_since_success(endpoint, last_success_at),
        **_recent(endpoint, now),
    )


def _is_read_far_enough(feed: Feed, last_success_at: datetime | None) -> bool:
    if feed.complete_since:
        return True
    if not (feed.order and feed.read_back_to and last_success_at):
        return False
    return feed.read_back_to < last_success_at - schedule.LONGEST_CYCLE


def _last_cancel(endpoint: Endpoint) -> datetime | None:
    """One disable cancels many rows at once, so the row with the tightest bound dates them all."""
    after = endpoint.deliveries.bound("canceled_after", latest=True)
    if after is None:
        return None
    return endpoint.deliveries.filter(canceled_before__gte=after).bound(
        "canceled_before", latest=False
    )


def _logged_disable(endpoint: Endpoint) -> datetime | None:
    return next((gap.start for gap in disables.in_the_action_log(endpoint) if not gap.end), None)


def _since_success(endpoint: Endpoint, last_success_at: datetime | None) -> dict[str, Any]:
    rows = endpoint.deliveries.undelivered().filter(last_attempt_at__isnull=False)
    failures = endpoint.failures.order_by("at")
    is_new = Q(resend=False)
    if last_success_at:
        rows = rows.filter(last_attempt_at__gt=last_success_at)
        failures = failures.filter(at__gt=last_success_at)
        is_new &= Q(created_at__gt=last_success_at)
    found = rows.aggregate(
        failing=Count("pk"),
        new_failing_events=Count("event_id", distinct=True, filter=is_new),
        first_new_failure_at=Min("created_at", filter=is_new),
    )
    firsts = [found["first_new_failure_at"], failures.values_list("at", flat=True).first()]
    return found | {"first_failure_at": min(filter(None, firsts), default=None)}


def _recent(endpoint: Endpoint, now: datetime) -> dict[str, Any]:
    """Attempts between two passes go unseen, so those before each row's last are inferred."""
    since = now - health.RECENT
    rows = endpoint.deliveries.filter(status__in=Status.values, last_attempt_at__gte=since)
    successes = rows.filter(status=Status.DELIVERED).count()
    troubled = rows.filter(~Q(status=Status.DELIVERED) | Q(attempt__gt=1))
    failures, events = 0, set()
    for event_id, status, attempt, last_at in troubled.values_list(
        "event_id", "status", "attempt", "last_attempt_at"
    ):
        made = min(attempts_made(status, attempt, last_at), schedule.ATTEMPTS)
        failed = made - 1 if status == Status.DELIVERED else made
        while failed and last_at and last_at - schedule.wait_between(failed, made) >= since:
            failures += 1
            failed -= 1
            events.add(event_id)
    return {
        "recent_attempts": successes + failures,
        "recent_failures": failures,
        "recent_failed_events": len(events),
    }
