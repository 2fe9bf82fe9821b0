"""Inferring an endpoint's disabled periods, which no route of the gateway reports.

There are three signs: canceled deliveries, the action log, and the gateway's auto-disable rule. A
period lasts until the first original delivery after it.
"""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise

from auditlog.models import Entry
from deliveries.causes import Cause
from deliveries.mirror import dating
from deliveries.mirror.rollups import hour_of
from deliveries.models import Endpoint, Status
from deliveries.models.mirror import DeliveryQuerySet
from deliveries.periods import DisabledPeriod, merge
from deliveries.schedule import DISABLE_AFTER, DISABLE_FAILING, EVENT_LEAD, RESEND_WINDOW

# The gateway does not publish its actions' names, so these two are known by their words.
_SWITCH = re.compile(
    r"(endpoint|webhook)[._-]?(auto|re)?[._-]?(dis|en)abl|(dis|en)abl[a-z]*[._-](endpoint|webhook)",
    re.IGNORECASE,
)


def periods(endpoint: Endpoint, now: datetime) -> list[DisabledPeriod]:
    """Returns the disabled periods that reach into the last 30 days, oldest first."""
    found = _unmerged_periods(endpoint, now)
    return merge(period for period in found if (period.end or now) >= now - RESEND_WINDOW)


def last_disabled_at(endpoint: Endpoint, now: datetime) -> datetime | None:
    """Returns the earliest possible time of the last disable, even if `periods` merges it."""
    return max((period.start for period in _unmerged_periods(endpoint, now)), default=None)


def _unmerged_periods(endpoint: Endpoint, now: datetime) -> list[DisabledPeriod]:
    return [period for sign in SIGNS for period in sign(endpoint, now)]


def by_canceled_rows(endpoint: Endpoint, now: datetime) -> Iterator[DisabledPeriod]:
    """Yields a period for each batch of canceled deliveries, the latest first."""
    rows = endpoint.well_dated
    latest = rows.bound("canceled_after", latest=True)
    while latest:
        # One disable could have canceled every row whose span takes in `latest`.
        canceled = rows.filter(canceled_before__gte=latest, canceled_after__lte=latest)
        end = _next_original_at(endpoint, canceled.bound("canceled_before", latest=False) or latest)
        if end and end < now - RESEND_WINDOW:
            return
        yield DisabledPeriod(_earliest_disable(canceled, latest), end)
        latest = rows.filter(canceled_before__lt=latest).bound("canceled_after", latest=True)


def by_the_action_log(endpoint: Endpoint, now: datetime) -> Iterator[DisabledPeriod]:
    """Yields a period for each disable in the gateway's action log."""
    for logged in in_the_action_log(endpoint):
        next_at = _next_original_at(endpoint, logged.start + EVENT_LEAD)
        if logged.end:
            yield DisabledPeriod(
                logged.start, min(filter(None, [next_at, logged.end + EVENT_LEAD]))
            )
        # Where the mirror begins after the disable, its first delivery does not date the end.
        elif not next_at or endpoint.deliveries.filter(created_at__lte=logged.start).exists():
            yield DisabledPeriod(logged.start, next_at)


def in_the_action_log(endpoint: Endpoint, until: datetime | None = None) -> list[DisabledPeriod]:
    """Returns each logged disable with the enable that follows it, the latest first."""
    about_it = Entry.objects.theirs().filter(target=endpoint.pk).order_by("-occurred_at", "-pk")
    if until:
        about_it = about_it.filter(occurred_at__lte=until)
    found, enabled_at = [], None
    for at, action in about_it.values_list("occurred_at", "action"):
        if _SWITCH.search(action) and "disabl" in action.lower():
            found.append(DisabledPeriod(at, enabled_at))
        elif _SWITCH.search(action):
            enabled_at = at
    return found


def by_the_gateways_rule(endpoint: Endpoint, now: datetime) -> Iterator[DisabledPeriod]:
    """Yields the auto-disables of a handler that answers 410, which leaves nothing to cancel."""
    if not endpoint.failures.filter(cause=Cause.GONE).exists():
        return
    believable = dating.believable(endpoint, endpoint.facts.clock_lead)
    successes = believable.filter(status=Status.DELIVERED)
    for moment in _moments_without_success(endpoint, now):
        last = successes.filter(last_attempt_at__lt=moment).bound("last_attempt_at", latest=True)
        mended = successes.filter(last_attempt_at__gte=moment).order_by("last_attempt_at").first()
        until = (mended and mended.last_attempt_at) or now
        failed = endpoint.deliveries.filter(status=Status.FAILED, last_attempt_at__lte=until)
        failed = failed.filter(last_attempt_at__gt=last) if last else failed
        times = failed.order_by("last_attempt_at").values_list("last_attempt_at", flat=True)
        enough = list(filter(None, times[:DISABLE_FAILING]))
        if len(enough) < DISABLE_FAILING:
            continue
        start = max((last or enough[0]) + DISABLE_AFTER, enough[-1])
        if start < until:
            # It may have been re-enabled and disabled again, so only a success ends the doubt.
            back_at = max(mended.created_at - timedelta.resolution, start) if mended else None
            yield DisabledPeriod(start, _next_original_at(endpoint, back_at) if back_at else None)


SIGNS = [by_canceled_rows, by_the_action_log, by_the_gateways_rule]


def _next_original_at(endpoint: Endpoint, time: datetime) -> datetime | None:
    later = endpoint.well_dated.originals().filter(created_at__gt=time)
    return later.bound("created_at", latest=False)


def _moments_without_success(endpoint: Endpoint, now: datetime) -> list[datetime]:
    """Returns a time inside each stretch of the last 30 days that had no success for a day."""
    since = hour_of(now - RESEND_WINDOW)
    good = endpoint.hours.filter(start__gte=since, succeeded__gt=0).order_by("start")
    stretches = pairwise([*good.values_list("start", flat=True), now])
    return [since, *(one + (two - one) / 2 for one, two in stretches if two - one >= DISABLE_AFTER)]


def _earliest_disable(canceled: DeliveryQuerySet, latest: datetime) -> datetime:
    """Returns the earliest time at which any of the rows could have been canceled.

    They may come from two disables. A disable cancels everything pending, so none happened while
    one of the rows was known to be alive.
    """
    time = canceled.bound("canceled_after", latest=False) or latest
    while True:
        alive_until = canceled.filter(created_at__lte=time).bound("canceled_after", latest=True)
        if alive_until is None or alive_until <= time:
            return time
        time = alive_until
