"""How completely the gateway's action log was mirrored during a period."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from auditlog.bundles.manifest import Coverage, UnreadPeriod
from auditlog.models import BlindSpell, Watch
from auditlog.trail.chain import EPOCH
from gateway.models import Feed

FEED = "actions"
# A shorter pause is a restart or a deployment.
MIN_UNREAD_PERIOD = timedelta(minutes=5)


def note_pass(feed: Feed, read_at: datetime) -> None:
    """Records an unread period if this pass came long after the last."""
    last_read = Watch.get().read_at
    if read_at == last_read:
        return
    if last_read and _is_unread_period(feed, read_at - last_read):
        BlindSpell.objects.create(start=last_read, end=read_at)
    Watch.objects.update(read_at=read_at)


def of_period(
    start: datetime | None, end: datetime | None, now: datetime, feeds: Iterable[Feed] | None = None
) -> Coverage:
    """Returns the period's coverage. Pass `feeds` if they are already loaded, to save a query."""
    feeds = Feed.objects.all() if feeds is None else feeds
    feed = next((each for each in feeds if each.key == FEED), None) or Feed(key=FEED)
    ended = BlindSpell.objects.filter(start__lt=end or now, end__gt=start or EPOCH)
    spans = ended.order_by("start").values_list("start", "end")
    unread_periods = [UnreadPeriod(*span) for span in spans]
    last_read = feed.fresh_at
    if last_read and last_read > now + MIN_UNREAD_PERIOD:
        last_read = None  # set by a clock that ran ahead
    is_in_period = last_read and last_read < (end or now) and (start or now) <= now
    if last_read and is_in_period and _is_unread_period(feed, now - last_read):
        unread_periods.append(UnreadPeriod(last_read, None))
    return Coverage(
        start=start,
        end=end,
        mirrored_since=feed.watched_since,
        oldest_record=feed.read_back_to,
        last_complete_walk=feed.walked_at,
        last_read=last_read,
        unread_periods=unread_periods,
        unreadable_records=feed.set_aside.count() if feed.set_aside_at else 0,
        as_of=now,
    )


def _is_unread_period(feed: Feed, pause: timedelta) -> bool:
    return pause > max(MIN_UNREAD_PERIOD, feed.stale_after)
