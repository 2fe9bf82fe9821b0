"""How well the gateway's action log was being watched during a period."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import QuerySet

from auditlog.bundles.manifest import Coverage, Spell
from auditlog.models import BlindSpell, Watch
from gateway.models import Feed

FEED = "actions"
EARLIEST = datetime.fromtimestamp(0, UTC)
# Shorter gaps are a restart or a deployment.
MIN_UNREAD_PERIOD = timedelta(minutes=5)


def note_pass(feed: Feed) -> None:
    last_read = Watch.get().read_at
    if feed.fresh_at is None or feed.fresh_at == last_read:
        return
    if last_read and _is_spell(feed, feed.fresh_at - last_read):
        BlindSpell.objects.create(start=last_read, end=feed.fresh_at)
    Watch.objects.update(read_at=feed.fresh_at)


def of_period(
    start: datetime | None, end: datetime | None, now: datetime, feeds: Iterable[Feed] | None = None
) -> Coverage:
    """A caller that has already read the feeds can pass them."""
    feeds = Feed.objects.all() if feeds is None else feeds
    feed = next((each for each in feeds if each.key == FEED), None) or Feed(key=FEED)
    spells = [Spell(*times) for times in _ended_spells(start or EARLIEST, end or now)]
    is_stale = feed.fresh_at is not None and _is_spell(feed, now - feed.fresh_at)
    if feed.fresh_at and is_stale and feed.fresh_at < (end or now) and (start or now) <= now:
        spells.append(Spell(feed.fresh_at, None))
    return Coverage(
        start=start,
        end=end,
        mirrored_since=feed.watched_since,
        oldest_record=feed.read_back_to,
        last_complete_walk=feed.walked_at,
        last_read=feed.fresh_at
        if feed.fresh_at and feed.fresh_at <= now + MIN_UNREAD_PERIOD
        else None,
        blind_spells=spells,
        unreadable_records=feed.set_aside.count() if feed.set_aside_at else 0,
        as_of=now,
    )


def _ended_spells(start: datetime, end: datetime) -> QuerySet[Any, tuple[datetime, datetime]]:
    within = BlindSpell.objects.filter(start__lt=end, end__gt=start)
    return within.order_by("start").values_list("start", "end")


def _is_spell(feed: Feed, gap: timedelta) -> bool:
    return gap > max(MIN_UNREAD_PERIOD, feed.stale_after)
