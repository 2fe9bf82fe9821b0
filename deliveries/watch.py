"""Looking at each endpoint, and at the mirror, and giving notice of what people must know."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from accounts import credentials
from deliveries import damage, double_credits, facts, incidents, notices
from deliveries import health as rules
from deliveries.causes import Cause
from deliveries.health import Health, State
from deliveries.models import Endpoint, FailedAttempt, Incident, Notice
from deliveries.replays import blind
from deliveries.schedule import RESEND_WINDOW
from gateway.models import Feed

Kind = Notice.Kind

DISABLE_WARNING = timedelta(hours=2)
DISABLE_WARNING_FAILING = 35
EXPIRY_WARNING = timedelta(days=3)
CREDENTIAL_WARNING = timedelta(days=3)
# Outside an incident, a 410 or a signature rejection is news again after this long.
RARE_CAUSE_REST = timedelta(hours=24)


@transaction.atomic
def watch_endpoint(endpoint_id: str) -> None:
    endpoint, now = Endpoint.objects.lock(endpoint_id), timezone.now()
    feed = Feed.objects.filter(pk=endpoint.feed_key).first() or Feed()
    endpoint.facts = facts.gather(endpoint, feed, now)
    health = endpoint.health(now)
    damage.take_stock(endpoint, now)
    if health.state is not State.UNKNOWN:
        if rules.is_strained(endpoint.facts, now):
            endpoint.facts = msgspec.structs.replace(endpoint.facts, strained_at=now)
        incident = incidents.track(endpoint, health, now)
        live = incident if incident and not incidents.is_over(incident, now) else None
        watched_since = feed.watched_since or now
        _report_rare_cause(Kind.GONE, Cause.GONE, endpoint, live, watched_since)
        _report_rare_cause(Kind.SIGNATURE, Cause.SIGNATURE, endpoint, live, watched_since)
        if incident:
            _report_incident(incident, health, now)
        _report_expiring(endpoint, watched_since, now)
    double_credits.check_marks(endpoint, now)
    endpoint.gathered = msgspec.to_builtins(endpoint.facts)
    endpoint.save(update_fields=["gathered"])


def watch_all(feeds: Sequence[Feed]) -> None:
    """A pass ends with a look at its endpoint. This looks during those that are taking long."""
    being_read = {feed.key for feed in feeds if feed.lease_until}
    for endpoint in Endpoint.objects.configured():
        if endpoint.feed_key in being_read:
            watch_endpoint(endpoint.pk)
    _watch_mirror(feeds)


def _watch_mirror(feeds: Sequence[Feed]) -> None:
    now = timezone.now()
    last = (
        Notice.objects.filter(kind__in=[Kind.MIRROR_STALE, Kind.MIRROR_FRESH])
        .order_by("-pk")
        .first()
    )
    was_stale = last is not None and last.kind == Kind.MIRROR_STALE
    # A feed that has never been fresh is blind only if it can't be read; else it is backfilling.
    unseen = [
        feed
        for feed in feeds
        if feed.is_stale(now)
        and (feed.fresh_at or feed.is_failing)
        and now - (feed.watched_since or now) > feed.stale_after
    ]
    # A log that has long been unreadable must not hide it when the deliveries become so.
    told = set(last.data["feeds"]) if last and was_stale else set()
    if news := [feed for feed in unseen if feed.key not in told]:
        since = min(feed.fresh_at or feed.watched_since or now for feed in news)
        keys = sorted(told | {feed.key for feed in news})
        notices.give(Kind.MIRROR_STALE, last and last.pk, feeds=keys, since=since)
    elif last and was_stale and not unseen:
        notices.give(Kind.MIRROR_FRESH, last.pk)
    elif last and told - (still := {feed.key for feed in unseen}):
        Notice.objects.filter(pk=last.pk).update(data=last.data | {"feeds": sorted(still)})

    if credential := credentials.of_mirror().first():
        ends_at = credential.refresh_expires_at
        if credential.lapsed_at:
            notices.give(Kind.CREDENTIAL_LAPSED, credential.pk)
        elif ends_at and ends_at - now < CREDENTIAL_WARNING:
            notices.give(Kind.CREDENTIAL_LAPSING, credential.pk, ends_at=ends_at)


def _report_incident(incident: Incident, health: Health, now: datetime) -> None:
    given = {notice.key: notice for notice in incident.notices.all()}

    def give(kind: Kind, occasion: object = incident.pk) -> Notice:
        return given.get(f"{kind}:{occasion}") or notices.give(
            kind,
            occasion,
            endpoint=incident.endpoint,
            incident=incident,
            warning_hours=health.warning_hours,
            health=health,
            damage=incident.endpoint.damage,
        )

    # An endpoint that is re-enabled while still broken heads for another disable.
    tried_at = incident.endpoint.facts.last_attempt_at or incident.began_at
    disables = sum(each.kind == Kind.DISABLED and each.at < tried_at for each in given.values())
    this_disable = f"{incident.pk}:{disables}"

    if incident.recovered_at:
        # Held back until a relapse would be a new incident, so no one is left believing it.
        if incidents.is_over(incident, now):
            give(Kind.ALL_CLEAR)
    elif health.state is State.DISABLED:
        give(Kind.DISABLED, this_disable)
    elif health.is_outage:
        if health.state is State.DOWN:
            first = give(Kind.DOWN)
        else:
            first = incident.notices.filter(kind=Kind.GONE).first() or give(Kind.GONE)
        if health.warning_hours > first.data.get("warning_hours", 0):
            give(Kind.RUNG, f"{incident.pk}:{health.warning_hours}")
        is_near = health.disable_at and now >= health.disable_at - DISABLE_WARNING
        if is_near and health.failing >= DISABLE_WARNING_FAILING:
            give(Kind.DISABLE_SOON, this_disable)
    elif incident.worst_state == State.DEGRADED:
        give(Kind.DEGRADED)


def _report_rare_cause(
    kind: Kind, cause: Cause, endpoint: Endpoint, incident: Incident | None, watched_since: datetime
) -> None:
    """One of these is worth an alert by itself, whatever the endpoint's state."""
    earlier = FailedAttempt.objects.filter(
        delivery=OuterRef("delivery"), cause=cause, at__lt=OuterRef("at")
    )
    told = endpoint.notices.filter(kind=kind).order_by("-pk").first()
    since = watched_since
    if told and incident and told.at >= incident.began_at:
        Notice.objects.filter(pk=told.pk, incident=None).update(incident=incident)
        return
    if told:
        rested_at = told.at + RARE_CAUSE_REST
        since = min(rested_at, incident.began_at) if incident else rested_at
    failures = endpoint.failures.filter(cause=cause, at__gte=max(since, watched_since))
    if first := failures.exclude(Exists(earlier)).order_by("at").first():
        notices.give(
            kind, f"attempt:{first.pk}", endpoint=endpoint, incident=incident, failed_at=first.at
        )


def _report_expiring(endpoint: Endpoint, watched_since: datetime, now: datetime) -> None:
    """Once for each incident's events, and once a day for the strays."""
    age = RESEND_WINDOW - EXPIRY_WARNING
    expiring = endpoint.waiting.backlog(now).filter(is_dated=True, since__lte=now - age)
    times = expiring.order_by("since").values_list("since", flat=True)
    starts = [time for time in (times.first(), times.last()) if time]
    blind_since = damage.kept(endpoint).blind_since
    if is_blind := blind_since is not None and blind_since <= now - age:
        starts += [gap.start for gap in blind.gaps(endpoint, now) if gap.start <= now - age]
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
        is_blind=is_blind,
        expires_at=max(min(starts) + RESEND_WINDOW, now),
    )
