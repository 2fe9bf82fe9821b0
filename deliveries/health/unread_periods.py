"""Unread periods: when Waybill can't tell how the gateway's deliveries are going, and why not."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings

from accounts import credentials
from deliveries import notices
from deliveries.health.rules import Doubt, Health, assess
from deliveries.mirror.account import OTHER_ACCOUNT
from deliveries.models import Endpoint, Notice
from deliveries.tokens import NOT_CONNECTED
from gateway.clock import trusted
from gateway.errors import CRASHED, Failure
from gateway.models import Feed

Kind = Notice.Kind

# Trouble that passes sooner than this is not worth an alert.
ALERT_AFTER = timedelta(minutes=2)
CREDENTIAL_WARNING = timedelta(days=3)


@dataclass(frozen=True)
class Trouble:
    """Why one feed is unread, and since when."""

    feed: str
    since: datetime
    is_overdue: bool
    failure: Failure | None = None
    health: Health | None = None

    @property
    def is_unreadable(self) -> bool:
        """The feed is fresh, but its rows don't show how their deliveries went."""
        doubt = self.health and self.health.doubt
        return doubt in (Doubt.UNREADABLE, Doubt.UNATTEMPTED)


def failure_of(feed: Feed) -> Failure | None:
    """Returns what keeps a feed from being read. With no grant, no pass even starts."""
    if feed.is_failing and feed.failure and is_lasting(feed.failure):
        return feed.failure
    if not (settings.BO_OIDC_ACCESS_TOKEN or credentials.is_mirror_connected()):
        return NOT_CONNECTED
    return feed.failure if feed.is_failing else None


def is_lasting(failure: Failure | None) -> bool:
    """Returns whether someone must act, unlike with a rate limit, a timeout or a 503."""
    if failure is None:
        return False
    is_refusal = failure.status in (401, 403, 404, 410)
    return is_refusal or failure.code in (CRASHED, OTHER_ACCOUNT, NOT_CONNECTED.code)


def report(feeds: Sequence[Feed], now: datetime) -> None:
    """Gives notice when an unread period begins, when another feed joins it, and when it ends."""
    endpoints = {endpoint.feed_key: endpoint for endpoint in Endpoint.objects.configured()}
    troubles = [
        trouble
        for feed in feeds
        if (trouble := _trouble_with(feed, endpoints.get(feed.key), now)) is not None
    ]
    kinds = [Kind.MIRROR_STALE, Kind.MIRROR_FRESH]
    last = Notice.objects.filter(kind__in=kinds).order_by("-pk").first()
    is_open = last is not None and last.kind == Kind.MIRROR_STALE
    # A log that has long been unreadable must not hide it when the deliveries become so.
    reported = set(last.data["feeds"]) if last and is_open else set()
    still_unread = reported & {trouble.feed for trouble in troubles}
    if any(trouble.is_overdue and trouble.feed not in reported for trouble in troubles):
        # What stops one feed mostly stops the rest, a few seconds apart. One alert tells of all.
        news = [trouble for trouble in troubles if trouble.feed not in reported]
        notices.give(
            Kind.MIRROR_STALE,
            last and last.pk,
            feeds=sorted(trouble.feed for trouble in troubles),
            since=min(trouble.since for trouble in news),
            troubles=news,
        )
    elif last and is_open and not troubles:
        notices.give(Kind.MIRROR_FRESH, last.pk)
    elif last and still_unread != reported:
        Notice.objects.filter(pk=last.pk).update(data=last.data | {"feeds": sorted(still_unread)})


def report_credential(now: datetime) -> None:
    """Gives notice when the mirror's grant has ended, or soon will."""
    if credential := credentials.of_mirror().first():
        ends_at = credential.refresh_expires_at
        if credential.lapsed_at:
            notices.give(Kind.CREDENTIAL_LAPSED, credential.pk)
        elif ends_at and ends_at - now < CREDENTIAL_WARNING:
            notices.give(Kind.CREDENTIAL_LAPSING, credential.pk, ends_at=ends_at)


def _trouble_with(feed: Feed, endpoint: Endpoint | None, now: datetime) -> Trouble | None:
    failure = failure_of(feed)
    health = assess(endpoint.facts, now) if endpoint else None
    fresh_at = trusted(feed.fresh_at, now)
    if endpoint and health and health.doubt:
        facts = endpoint.facts
        is_first_read = feed.fresh_at is None or health.doubt is Doubt.BACKFILL
        failure = facts.failure
        if is_first_read and not failure and not _is_long_ago(feed.stored_at, now):
            return None  # the backfill is making progress
        since = trusted(facts.unknown_since, now)
        has_expired = facts.fresh_until is not None and now > facts.fresh_until
        if has_expired and facts.fresh_at:
            return Trouble(feed.key, facts.fresh_at, True, failure, health)
        return Trouble(feed.key, since or now, _is_long_ago(since, now), failure, health)
    if feed.is_stale(now) and (feed.fresh_at or failure):
        since = fresh_at or trusted(feed.watched_since, now) or now
        return Trouble(feed.key, since, now - since > feed.stale_after, failure)
    # A pass can make its feed fresh, and then die each time.
    if is_lasting(failure):
        since = trusted(feed.failing_since, now) or now
        return Trouble(feed.key, since, _is_long_ago(since, now), failure)
    return None


def _is_long_ago(time: datetime | None, now: datetime) -> bool:
    """Returns whether it is time to alert. A missing or future time is no reason to delay."""
    time = trusted(time, now)
    return time is None or now - time > ALERT_AFTER
