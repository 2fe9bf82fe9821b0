"""The reasons why the mirror may lack some of a period's events. An all-clear needs none."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from auditlog.gateway_log.mirrors import ActionMirror
from deliveries.mirror import feeds, retention
from deliveries.models import Endpoint
from deliveries.periods import DisabledPeriod
from deliveries.schedule import EVENT_LEAD, RESEND_WINDOW
from gateway.feeds.catch_up import OVERLAP
from gateway.models import Feed


class Reason(Enum):
    FUTURE = auto()
    DISABLED = auto()
    PRUNED = auto()
    UNREADABLE = auto()
    TOO_RECENT = auto()
    ENDPOINT_UNREAD = auto()
    LOG_UNREAD = auto()


@dataclass(frozen=True)
class Doubt:
    reason: Reason
    at: datetime  # the time that the reason speaks of
    endpoint: Endpoint | None = None

    @property
    def disabled(self) -> Endpoint | None:
        return self.endpoint if self.reason is Reason.DISABLED else None


def doubts_about(
    start: datetime, end: datetime, disabled: Mapping[Endpoint, list[DisabledPeriod]], now: datetime
) -> Iterator[Doubt]:
    if start > now:
        yield Doubt(Reason.FUTURE, start)
        return
    for endpoint, periods in disabled.items():
        if any(period.within(start - EVENT_LEAD, end) for period in periods):
            yield Doubt(Reason.DISABLED, start, endpoint)
    horizon = retention.horizon(now)
    if horizon and start < horizon:
        yield Doubt(Reason.PRUNED, horizon)

    states = {feed.key: feed for feed in feeds.states()}
    needed = [states[endpoint.feed_key] for endpoint in disabled] + [states[ActionMirror.key]]
    if any(feed.set_aside_at and feed.set_aside_at > start - RESEND_WINDOW for feed in needed):
        yield Doubt(Reason.UNREADABLE, start)

    # The gateway may list a row late, so only a read made well after the period has all of it.
    settled_at = end + OVERLAP
    if now < settled_at:
        yield Doubt(Reason.TOO_RECENT, settled_at)
    for endpoint in disabled:
        if not _is_read(states[endpoint.feed_key], settled_at, now):
            yield Doubt(Reason.ENDPOINT_UNREAD, settled_at, endpoint)
    if not _is_read(states[ActionMirror.key], settled_at, now):
        yield Doubt(Reason.LOG_UNREAD, settled_at)


def _is_read(feed: Feed, settled_at: datetime, now: datetime) -> bool:
    """Returns whether the feed was read after `settled_at`, or until then, is up to date."""
    if not (feed.complete_since and feed.fresh_at and feed.overlap_read_at):
        return False
    if feed.fresh_at > now + feed.stale_after:
        return False  # a clock was wrong, so when it was read is unknown
    if now < settled_at:
        return not feed.is_stale(now)
    return min(feed.fresh_at, feed.overlap_read_at) >= settled_at
