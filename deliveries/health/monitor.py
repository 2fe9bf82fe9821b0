"""Checking each endpoint's health in the background, and giving the notices that become alerts."""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone
from msgspec.structs import replace

from deliveries import notices
from deliveries.causes import Cause
from deliveries.health import damage, double_credits, incidents, measurements, rules, unread_periods
from deliveries.health.rules import Health, assess
from deliveries.mirror import disables
from deliveries.models import Endpoint, FailedAttempt, Incident, Notice
from deliveries.models.health import State
from deliveries.schedule import RESEND_WINDOW
from gateway.clock import MAX_DRIFT, trusted
from gateway.errors import Failure
from gateway.models import Feed

logger = logging.getLogger(__name__)

Kind = Notice.Kind

EXPIRY_WARNING = timedelta(days=3)
# Outside an incident, a 410 or a signature rejection is news again after this long.
MIN_RARE_CAUSE_INTERVAL = timedelta(hours=24)
MIN_RELAPSE_ALERT_INTERVAL = timedelta(minutes=30)


@transaction.atomic
def watch_endpoint(endpoint_id: str) -> None:
    """Measures one endpoint, updates its incident and gives any notices that are due."""
    endpoint, now = Endpoint.objects.lock(endpoint_id), timezone.now()
    feed = Feed.objects.filter(pk=endpoint.feed_key).first() or Feed()
    # Incidents go by the clock that dates the rows, so that a jump of ours does not age them.
    present = now + measurements.gather(endpoint, feed, now).clock_lead
    health = assess(endpoint.facts, now)
    damage.recount(endpoint, now)
    if health.state is State.UNKNOWN:
        _save_facts(endpoint, unknown_since=trusted(endpoint.facts.unknown_since, now) or now)
    else:
        incidents.redate(endpoint, max(now, present))
        strains = [endpoint.facts.strained_at, rules.strained_at(endpoint.facts, present)]
        strained_at = max(filter(None, strains), default=None)
        _save_facts(endpoint, unknown_since=None, strained_at=strained_at)
        _report(endpoint, health, min(feed.watched_since or present, present), present)
    double_credits.check(endpoint, now)


def watch_all(feeds: Sequence[Feed]) -> None:
    """Checks the endpoints that no pass has just checked, and then the mirror itself."""
    by_key = {feed.key: feed for feed in feeds}
    try:
        for endpoint in Endpoint.objects.configured():
            try:
                if _is_check_needed(endpoint, by_key[endpoint.feed_key]):
                    watch_endpoint(endpoint.pk)
            except Exception as error:
                logger.exception("Watching %s failed.", endpoint.pk)
                _record_crash(endpoint.pk, error)
    finally:
        now = timezone.now()
        unread_periods.report_credential(now)
        unread_periods.report(feeds, now)
    incidents.end_those_of_removed_endpoints(now)


def _is_check_needed(endpoint: Endpoint, feed: Feed) -> bool:
    if feed.lease_until or feed.fresh_at != endpoint.facts.fresh_at:
        return True
    if endpoint.facts.failure or unread_periods.failure_of(feed):
        return True
    return assess(endpoint.facts, timezone.now()).state is State.UNKNOWN


@transaction.atomic
def _record_crash(endpoint_id: str, error: Exception) -> None:
    """Makes the endpoint's state unknown, since its stored facts date from before the crash."""
    endpoint, now = Endpoint.objects.lock(endpoint_id), timezone.now()
    _save_facts(
        endpoint,
        failure=Failure.of(error),
        is_failure_lasting=True,
        unknown_since=trusted(endpoint.facts.unknown_since, now) or now,
    )


def _save_facts(endpoint: Endpoint, **changes: Any) -> None:
    endpoint.keep(replace(endpoint.facts, **changes))


def _report(endpoint: Endpoint, health: Health, watched_since: datetime, now: datetime) -> None:
    previous = endpoint.incidents.first()
    incident = incidents.track(endpoint, health, now)
    if previous and previous != incident and not previous.removed_at:
        # The previous incident's all-clear may never have been given, so a channel still shows it.
        notices.give(
            Kind.ALL_CLEAR,
            previous.pk,
            endpoint=endpoint,
            incident=previous,
            recovered_at=previous.recovered_at,
        )
    live = incident if incident and not incidents.is_over(incident, now) else None
    for cause in (Cause.GONE, Cause.SIGNATURE):
        _report_rare_cause(cause, endpoint, health, live, watched_since, now)
    if incident and not incident.removed_at:
        _report_incident(incident, health, now)
    _report_expiring(endpoint, watched_since, now)


def _snapshot(endpoint: Endpoint, health: Health) -> dict[str, Any]:
    return {"warning_hours": health.warning_hours, "health": health, "damage": endpoint.damage}


def _report_incident(incident: Incident, health: Health, now: datetime) -> None:
    """Gives the notices that the incident's present stage calls for, each at most once."""
    endpoint = incident.endpoint
    given = {notice.key: notice for notice in incident.notices.all()}

    def give(kind: Kind, occasion: object = incident.pk, **data: Any) -> Notice:
        return given.get(f"{kind}:{occasion}") or notices.give(
            kind,
            occasion,
            endpoint=endpoint,
            incident=incident,
            **_snapshot(endpoint, health),
            **data,
        )

    if incident.recovered_at:
        # The all-clear is delayed until a relapse would be a new incident, so it is never false.
        if incidents.is_over(incident, now) and not rules.is_recovery_in_doubt(endpoint.facts):
            give(Kind.ALL_CLEAR)
        return
    if not health.is_outage:
        is_turning = rules.is_turning_into_an_outage(endpoint.facts, now)
        if incident.worst_state == State.DEGRADED and not is_turning:
            give(Kind.DEGRADED)
        return

    # An endpoint that is re-enabled while still broken heads for another disable.
    tried_at = endpoint.facts.last_attempt_at or incident.began_at
    disables = sum(_is_disable_before(notice, tried_at) for notice in given.values())
    if health.state is State.DISABLED:
        give(Kind.DISABLED, f"{incident.pk}:{disables}", tried_at=tried_at)
        return

    relapses = incident.relapses.exclude(recovered_at=None)
    if relapse := relapses.last():
        outage = f"{incident.pk}:relapse:{relapse.pk}"
        if relapse.alerted_at is None:
            if relapses.filter(alerted_at__gt=now - MIN_RELAPSE_ALERT_INTERVAL).exists():
                return
            relapses.filter(pk=relapse.pk).update(alerted_at=now)
        first = give(Kind.DOWN, outage, recovered_at=relapse.recovered_at)
    else:
        outage = str(incident.pk)
        if health.state is State.DOWN:
            first = give(Kind.DOWN)
        else:
            # An earlier 410, which a success followed, did not tell of this outage.
            gone = [each for each in given.values() if each.kind == Kind.GONE]
            outages = [each for each in gone if each.data.get("is_outage", True)]
            first = outages[0] if outages else give(Kind.GONE)
    if health.warning_hours > first.data.get("warning_hours", 0):
        give(Kind.RUNG, f"{outage}:{health.warning_hours}")
    if health.is_disable_near:
        give(Kind.DISABLE_SOON, f"{outage}:{disables}")


def _is_disable_before(notice: Notice, tried_at: datetime) -> bool:
    if notice.kind != Kind.DISABLED:
        return False
    then = notice.data.get("tried_at")
    return (datetime.fromisoformat(then) if then else notice.at) < tried_at


def _report_rare_cause(
    cause: Cause,
    endpoint: Endpoint,
    health: Health,
    incident: Incident | None,
    watched_since: datetime,
    now: datetime,
) -> None:
    """Gives notice of a 410 or a rejected signature, whatever the endpoint's state."""
    kind = Kind(cause.value)
    earlier = FailedAttempt.objects.filter(
        delivery=OuterRef("delivery"), cause=cause, at__lt=OuterRef("at")
    )
    last = endpoint.notices.filter(kind=kind).order_by("-pk").first()
    since = watched_since
    if last and incident and (last.incident_id == incident.pk or last.at >= incident.began_at):
        Notice.objects.filter(pk=last.pk, incident=None).update(incident=incident)
        return
    if last:
        rested_at = last.at + MIN_RARE_CAUSE_INTERVAL
        since = min(rested_at, incident.began_at) if incident else rested_at
    period = (max(since, watched_since), now + MAX_DRIFT)
    failures = endpoint.failures.filter(cause=cause, at__range=period)
    if first := failures.exclude(Exists(earlier)).order_by("at").first():
        notices.give(
            kind,
            f"attempt:{first.pk}",
            endpoint=endpoint,
            incident=incident,
            failed_at=first.at,
            is_outage=health.is_outage,
            **(_snapshot(endpoint, health) if health.state is State.GONE else {}),
        )


def _report_expiring(endpoint: Endpoint, watched_since: datetime, now: datetime) -> None:
    """Warns of events near their 30 days: once for each incident, and daily for any others."""
    age = RESEND_WINDOW - EXPIRY_WARNING
    expiring = endpoint.undelivered.backlog(now).filter(is_dated=True, since__lte=now - age)
    times = expiring.order_by("since").values_list("since", flat=True)
    starts = [time for time in (times.first(), times.last()) if time]
    disabled_since = damage.last_counted(endpoint).disabled_since
    has_disabled_period = disabled_since is not None and disabled_since <= now - age
    if has_disabled_period:
        starts += [
            period.start for period in disables.periods(endpoint, now) if period.start <= now - age
        ]
    if not starts or max(starts) < watched_since - age:
        return
    latest = max(starts)
    incident = (
        endpoint.incidents.filter(began_at__lte=latest).exclude(recovered_at__lt=latest).first()
    )
    notices.give(
        Kind.EXPIRING,
        incident.pk if incident else f"{endpoint.pk}:{timezone.localdate(latest)}",
        endpoint=endpoint,
        incident=incident,
        events=expiring.count(),
        is_blind=has_disabled_period,
        expires_at=max(min(starts) + RESEND_WINDOW, now),
    )
