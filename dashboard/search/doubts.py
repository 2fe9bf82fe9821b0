"""Why the mirror may not hold every event of a period. An all-clear needs there to be no reason."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from django.utils.translation import gettext as _

from auditlog.gateway_log.mirrors import ActionMirror
from dashboard.ui import times
from deliveries.mirror import feeds, retention
from deliveries.models import Endpoint
from deliveries.periods import DisabledPeriod
from deliveries.schedule import EVENT_LEAD, RESEND_WINDOW
from gateway.feeds.catch_up import OVERLAP
from gateway.models import Feed


@dataclass(frozen=True)
class Doubt:
    text: str
    disabled: Endpoint | None = None


def doubts_about(
    start: datetime, end: datetime, disabled: Mapping[Endpoint, list[DisabledPeriod]], now: datetime
) -> list[Doubt]:
    if start > now:
        return [Doubt(_("That time has not come yet."))]
    text = _("%s was disabled at about that time, and events then got no delivery to it.")
    found = [
        Doubt(text % endpoint, endpoint)
        for endpoint, gaps in disabled.items()
        if any(gap.within(start - EVENT_LEAD, end) for gap in gaps)
    ]
    horizon = retention.horizon(now)
    if horizon and start < horizon:
        text = _("Deliveries from before %s are no longer all kept.")
        found.append(Doubt(text % times.day(horizon, with_year=True)))

    states = {feed.key: feed for feed in feeds.states()}
    needed = [states[endpoint.feed_key] for endpoint in disabled] + [states[ActionMirror.key]]
    if any(feed.set_aside_at and feed.set_aside_at > start - RESEND_WINDOW for feed in needed):
        text = _("Some of the gateway's records could not be read, so rows may be missing.")
        found.append(Doubt(text))

    # The gateway may list a row late, so only a read made well after the period has all of it.
    settled_at = end + OVERLAP
    if now < settled_at:
        text = _("The gateway can take until %s to list everything from that minute.")
        found.append(Doubt(text % times.spoken(settled_at, now)))
    for endpoint in disabled:
        if not _is_read(states[endpoint.feed_key], settled_at, now):
            text = _("The data from the gateway for %s does not yet cover that time.")
            found.append(Doubt(text % endpoint))
    if not _is_read(states[ActionMirror.key], settled_at, now):
        text = _("Waybill has not yet read whether an endpoint was disabled at that time.")
        found.append(Doubt(text))
    return found


def _is_read(feed: Feed, settled_at: datetime, now: datetime) -> bool:
    """Whether the feed was read after `settled_at`. Until that comes, whether it is up to date."""
    if not (feed.complete_since and feed.fresh_at and feed.overlap_read_at):
        return False
    if feed.fresh_at > now + feed.stale_after:
        return False  # a clock was wrong, so when it was read is unknown
    if now < settled_at:
        return not feed.is_stale(now)
    return min(feed.fresh_at, feed.overlap_read_at) >= settled_at
