"""Measuring, from the mirror, the facts on which an endpoint's health is assessed."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Case, Count, F, Min, Q, Sum, When
from django.db.models.functions import Least
from msgspec.structs import replace

from deliveries import schedule
from deliveries.causes import Cause
from deliveries.health import rules, unread_periods
from deliveries.mirror import dating, disables
from deliveries.mirror.rollups import hour_of
from deliveries.models import Endpoint, Status
from deliveries.models.health import MAX_MENDING_RUN, MIN_MENDING_RUN, Day, Facts
from deliveries.models.mirror import DeliveryQuerySet, attempts_made
from gateway.clock import MAX_DRIFT
from gateway.models import Feed

MAX_SAMPLE = 200
# A failing feed's data counts as fresh for this long at most, however slow its passes are.
FAILING_TIMEOUT = timedelta(minutes=4)

HAS_FAILED = ~Q(status=Status.DELIVERED) | Q(attempt__gt=1)


def gather(endpoint: Endpoint, feed: Feed, now: datetime) -> Facts:
    """Measures the endpoint and sets `endpoint.facts`, without saving."""
    kept = endpoint.facts
    lead = dating.clock_lead(endpoint, feed, now)
    present = now + lead
    # Only a recent reply can tell a row's wrong date from our own wrong clock.
    if not feed.is_stale(now):
        endpoint.facts = kept = replace(
            kept,
            misdated=dating.misdated(endpoint, present),
            strained_at=kept.strained_at and min(kept.strained_at, present),
        )
        endpoint.facts = kept = replace(kept, flood=dating.flood(endpoint, present))
    latest = present + MAX_DRIFT
    believable = dating.believable(endpoint, lead)
    rows = believable.filter(last_attempt_at__lte=latest)
    last_attempts = {
        status: rows.filter(status=status).bound("last_attempt_at", latest=True)
        for status in Status
    }
    last_success_at = last_attempts[Status.DELIVERED]
    known_at = dating.success_known_at(endpoint, feed, last_success_at, now)
    gone = endpoint.failures.filter(cause=Cause.GONE, at__lte=latest).order_by("-at")
    gone = gone.exclude(delivery__in=list(kept.misdated))
    newest = believable.filter(created_at__lte=latest).order_by("-created_at", "-id")
    disables_at = [_last_cancel(endpoint, latest), _logged_disable(endpoint, latest)]

    since = last_success_at and min(last_success_at, present - rules.DAY)
    unreadable = dating.unreadable(feed, since, lead)
    new_unreadable = [at for at in unreadable if not last_success_at or at >= last_success_at]

    failure = unread_periods.failure_of(feed)
    fresh_for = min(feed.stale_after, FAILING_TIMEOUT) if failure else feed.stale_after
    endpoint.facts = Facts(
        fresh_at=feed.fresh_at,
        fresh_until=feed.fresh_at and feed.fresh_at + fresh_for,
        unknown_since=kept.unknown_since,
        success_known_at=known_at,
        is_read_far_enough=_is_read_far_enough(feed, last_success_at),
        failure=failure,
        is_failure_lasting=unread_periods.is_lasting(failure),
        clock_lead=lead,
        misdated=kept.misdated,
        flood=kept.flood,
        last_success_at=last_success_at,
        last_attempt_at=max(filter(None, last_attempts.values()), default=None),
        last_gone_at=gone.values_list("at", flat=True).first(),
        disabled_at=max(filter(None, disables_at), default=None),
        new_unreadable=len(new_unreadable),
        first_unreadable_at=min(new_unreadable, default=None),
        newest_undelivered=[
            made_at
            for made_at, cause in newest.values_list("created_at", "cause")[: rules.NEWEST]
            if cause
        ],
        day=_day(endpoint, rows, newest, unreadable, present),
        unreadable=len(unreadable),
        strained_at=kept.strained_at,
        **_since_success(endpoint, _last_successes(rows), known_at, latest),
        **_unattempted(endpoint, last_success_at, present),
        **_recent(rows, unreadable, present),
    )
    return endpoint.facts


def _is_read_far_enough(feed: Feed, last_success_at: datetime | None) -> bool:
    """Returns whether the backfill has passed every row that could hold a later success."""
    if feed.complete_since:
        return True
    if not (feed.order and feed.read_back_to and last_success_at):
        return False
    return feed.read_back_to < last_success_at - schedule.MAX_CYCLE


def _last_cancel(endpoint: Endpoint, latest: datetime) -> datetime | None:
    """Dates the latest disable. It canceled many rows at once, so their tightest bound is used."""
    rows = endpoint.well_dated
    after = rows.filter(canceled_after__lte=latest).bound("canceled_after", latest=True)
    if after is None:
        return None
    return rows.filter(canceled_before__gte=after).bound("canceled_before", latest=False)


def _logged_disable(endpoint: Endpoint, latest: datetime) -> datetime | None:
    logged = disables.in_the_action_log(endpoint, until=latest)
    return next((period.start for period in logged if not period.end), None)


def _last_successes(rows: DeliveryQuerySet) -> list[datetime]:
    """Returns the times of the last few successes, the latest first."""
    times = rows.filter(status=Status.DELIVERED).values_list("last_attempt_at", flat=True)
    return list(filter(None, times.order_by("-last_attempt_at")[:MIN_MENDING_RUN]))


def _since_success(
    endpoint: Endpoint, successes: list[datetime], known_at: datetime | None, latest: datetime
) -> dict[str, Any]:
    """Counts the failures since the last success. A misdated one counts from when it was seen."""
    misdated = list(endpoint.facts.misdated)
    is_misdated = Q(pk__in=misdated) | Q(created_at__gt=latest)
    rows = endpoint.deliveries.undelivered().filter(last_attempt_at__isnull=False)
    made_at = [When(is_misdated, then=Least("created_at", "first_seen_at"))]
    failures = endpoint.failures.filter(at__lte=latest).exclude(delivery__in=misdated)
    is_new = is_suspect = Q(resend=False)
    if successes:
        is_since = Q(last_attempt_at__gt=successes[0])
        if behind := known_at and _dated_behind(endpoint, successes[0], known_at):
            is_since |= Q(pk__in=behind)
            made_at.insert(0, When(pk__in=behind, then=F("first_seen_at")))
        rows = rows.filter(is_since)
        failures = failures.filter(at__gt=successes[0])
        is_new &= Q(made_at__gt=successes[0])
    rows = rows.annotate(made_at=Case(*made_at, default=F("created_at")))
    if successes:
        rows = rows.exclude(is_misdated, made_at__lte=successes[0])
    if len(successes) == MIN_MENDING_RUN:
        is_suspect &= Q(made_at__gt=successes[-1])
    found = rows.aggregate(
        failing=Count("pk"),
        new_failing_events=Count("event_id", distinct=True, filter=is_new),
        first_new_failure_at=Min("made_at", filter=is_new),
        suspect_events=Count("event_id", distinct=True, filter=is_suspect),
    )
    first_seen = failures.order_by("at").values_list("at", flat=True).first()
    firsts = [found["first_new_failure_at"], first_seen]
    return found | {"first_failure_at": min(filter(None, firsts), default=None)}


def _dated_behind(endpoint: Endpoint, last_success_at: datetime, known_at: datetime) -> list[str]:
    """Returns the pending rows that appeared after the last success but are dated before it."""
    rows = endpoint.deliveries.filter(
        Q(created_at__lt=F("first_seen_at") - schedule.MAX_QUEUE_TIME),
        status=Status.PENDING,
        created_at__lte=last_success_at,
        first_seen_at__gt=known_at,
    )
    return list(rows.order_by("created_at").values_list("pk", flat=True)[: dating.MAX_MISDATED])


def _unattempted(
    endpoint: Endpoint, last_success_at: datetime | None, now: datetime
) -> dict[str, Any]:
    """Counts the deliveries that are overdue for their first attempt."""
    rows = endpoint.deliveries.filter(
        status=Status.PENDING,
        last_attempt_at=None,
        is_unlisted=False,
        created_at__lte=now - schedule.MAX_QUEUE_TIME,
    )
    if last_success_at:
        rows = rows.filter(created_at__gte=last_success_at)
    return rows.aggregate(unattempted=Count("pk"), first_unattempted_at=Min("created_at"))


def _recent(rows: DeliveryQuerySet, unreadable: list[datetime], now: datetime) -> dict[str, Any]:
    """Counts the last five minutes' attempts, inferring unseen ones from the schedule."""
    since = now - rules.RECENT
    rows = rows.filter(status__in=Status.values, last_attempt_at__gte=since)
    successes = rows.filter(status=Status.DELIVERED).count()
    failures, events = 0, set()
    for event_id, status, attempt, last_at in rows.filter(HAS_FAILED).values_list(
        "event_id", "status", "attempt", "last_attempt_at"
    ):
        made = min(attempts_made(status, attempt, last_at), schedule.ATTEMPTS)
        failed = made - 1 if status == Status.DELIVERED else made
        while failed and last_at and last_at - schedule.wait_between(failed, made) >= since:
            failures += 1
            failed -= 1
            events.add(event_id)
    unread_rows = sum(at >= since for at in unreadable)
    return {
        "recent_attempts": successes + failures + unread_rows,
        "recent_failures": failures + unread_rows,
        "recent_failed_events": len(events) + unread_rows,
    }


def _day(
    endpoint: Endpoint,
    rows: DeliveryQuerySet,
    newest: DeliveryQuerySet,
    unreadable: list[datetime],
    now: datetime,
) -> Day:
    """Judges the last 24 hours. Rows are read only if the hourly counts show many failures."""
    since = now - rules.DAY
    unreadable = [at for at in unreadable if at >= since]
    hours = endpoint.hours.filter(start__range=(hour_of(since), now))
    sums = hours.aggregate(good=Sum("succeeded", default=0), bad=Sum("failed", default=0))
    failures = sums["bad"] + len(unreadable)
    day = Day(attempts=sums["good"] + failures, failures=failures)
    if day.failed_share < rules.DAY_FAILED_SHARE or failures < rules.DAY_FAILED_EVENTS:
        return day

    # When each of the newest deliveries was made, and whether its first attempt failed.
    sample = [
        (made_at, status != Status.DELIVERED or (attempt or 0) > 1)
        for made_at, status, attempt, tried_at in newest.values_list(
            "created_at", "status", "attempt", "last_attempt_at"
        )[:MAX_SAMPLE]
        if tried_at
    ]
    sample += [(at, True) for at in unreadable]
    if mended_at := endpoint.facts.day.mended_at:
        later = [has_failed for made_at, has_failed in sample if made_at > mended_at]
        if sum(later) < max(rules.RETURN_FAILED_EVENTS, rules.DAY_FAILED_SHARE * len(later)):
            return replace(day, mended_at=min(mended_at, now))

    failed = rows.filter(HAS_FAILED, status__in=Status.values, last_attempt_at__gte=since)
    events = failed.values("event_id").distinct()[: rules.DAY_FAILED_EVENTS].count()
    if events + len(unreadable) < rules.DAY_FAILED_EVENTS:
        return day

    failed_at = [made_at for made_at, has_failed in sample if has_failed]
    # If none of them failed, the last failure is older than them all.
    last_failure_at = max(failed_at) if failed_at else min(sample, default=(now,))[0]
    run = rows.filter(status=Status.DELIVERED, last_attempt_at__gt=last_failure_at)
    if day.is_mended_by(run[:MAX_MENDING_RUN].count()):
        return replace(day, mended_at=now)
    return replace(day, is_bad=True, last_failure_at=last_failure_at)
