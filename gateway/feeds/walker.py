"""One pass over a feed: catch up on what changed, then continue a full walk if one is needed.

A full walk reads every page. It completes the mirror, reveals the list's order, and is the only way
to read a list whose order is unknown. It saves its cursor with each page, so it can resume.
"""

import time
from collections.abc import Callable
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Any

from django.utils import timezone

from gateway.errors import WalkError
from gateway.feeds import backoff, set_aside
from gateway.feeds.catch_up import MAX_RESTARTS, CatchUp, WrongOrderError
from gateway.feeds.order import Order
from gateway.feeds.paging import CursorRefusedError, LoopGuard, Pager, StoredPage
from gateway.models import Feed
from gateway.schemas import canonical

# A backfill pauses after this long, so that other feeds and its own newest rows get a turn.
BACKFILL_SECONDS = 4
SLOW_WALK_EVERY = timedelta(hours=6)
SLOW_WALK_PAGES = 4


class Walk(Enum):
    """Whether and how a pass walks a feed that is already complete and in a known order."""

    NO = auto()
    SLOWLY = auto()  # a few pages each background pass
    AFRESH = auto()  # from the start
    TO_THE_END = auto()  # finish a walk that is under way


class Pass:
    def __init__(self, pager: Pager, on_page: Callable[[Feed], None]) -> None:
        self.pager = pager
        self.feed = pager.feed
        self.on_page = on_page
        self.started_at = timezone.now()
        self.stopwatch = time.monotonic()
        self.began_walk = False
        self.has_walked = False
        self.is_fresh = False

    def run(self, walk: Walk) -> bool:
        """Runs the pass, and returns whether another should follow at once."""
        feed = self.feed
        reading = canonical(dict(self.pager.mirror.fields))
        if feed.reading != reading:
            self._start_over(reading)
        if walk is Walk.AFRESH and not self._is_full_sync_interrupted():
            self._begin_walk(is_asked=True)
        elif feed.is_walk_owed and feed.walk_started_at and feed.order:
            # Under a tight limit the catch-up would take every read, so they take turns.
            self._walk(pause=lambda guard: True)
        is_caught_up = not self.began_walk and self._catch_up(
            may_shorten_overlap=walk is Walk.SLOWLY
        )

        must_finish_walk = walk in (Walk.AFRESH, Walk.TO_THE_END) and feed.walk_started_at
        if is_caught_up and feed.complete_since and not must_finish_walk:
            if walk is Walk.SLOWLY and self.is_fresh:
                self._walk_slowly()
            return not self.is_fresh

        if not feed.walk_started_at:
            self._begin_walk()
        # With no known order, only a finished walk makes the feed fresh, so it must not pause.
        may_pause = not feed.complete_since or feed.order is not None
        deadline = time.monotonic() + BACKFILL_SECONDS
        walked_from = self._walk(
            pause=lambda guard: may_pause and time.monotonic() > deadline,
            batch_seconds=BACKFILL_SECONDS / 4,
        )
        if walked_from and (self.began_walk or not is_caught_up):
            self._mark_fresh(None if self.began_walk else walked_from)
        return not (walked_from and self.is_fresh)

    def _is_full_sync_interrupted(self) -> bool:
        """Whether a rate limit interrupted the last `sync --full`, which should then resume."""
        feed = self.feed
        is_limited = feed.is_failing and feed.failure is not None and feed.failure.status == 429
        return bool(feed.walk_started_at) and feed.is_walk_asked and is_limited

    def _start_over(self, reading: str) -> None:
        """Resets the feed's progress, on the first pass or after its field settings change."""
        self.pager.save(
            reading=reading,
            orders=self._possible_orders(),
            rows_seen=0,
            watched_since=self.feed.watched_since or self.started_at,
            head_read_at=self.started_at,
            overlap_read_at=self.started_at,
            catch_up=None,
            walk_started_at=None,
        )

    def _possible_orders(self) -> list[str]:
        return [order.value for order in self.pager.mirror.possible_orders]

    def _catch_up(self, *, may_shorten_overlap: bool) -> bool:
        order = self.feed.order
        if order is None or (order is Order.OLDEST and not self.feed.complete_since):
            return False
        catch_up = CatchUp(self.pager, may_shorten_overlap=may_shorten_overlap)
        try:
            catch_up.run()
        except WrongOrderError:
            self.feed.bookmarks.all().delete()
            self.pager.save(catch_up=None)
            self._begin_walk()
            return False
        self._mark_fresh(catch_up.round.started_at if catch_up.is_resumed else None)
        return True

    def _mark_fresh(self, begun_at: datetime | None) -> None:
        """Saves `fresh_at`. Work resumed from an earlier pass is fresh only as of `begun_at`."""
        interval = self.pager.mirror.interval
        took = max(timezone.now() - (begun_at or self.started_at), timedelta())
        if begun_at:
            pass_time = min(took + interval, backoff.MAX_INTERRUPTED_PASS_TIME)
        else:
            # The clock may have jumped meanwhile, and a long pass time would put off going stale.
            pass_time = min(took, timedelta(seconds=time.monotonic() - self.stopwatch)) + interval
            self.is_fresh = True
        fresh_at = max(begun_at, self.feed.fresh_at or begun_at) if begun_at else self.started_at
        self.pager.save(fresh_at=fresh_at, pass_time=pass_time, pass_requests=self.pager.requests)
        self.pager.mirror.became_fresh(self.feed)

    def _walk_slowly(self) -> None:
        feed = self.feed
        if not feed.walk_started_at:
            if feed.walked_at and self.started_at - feed.walked_at < SLOW_WALK_EVERY:
                return
            self._begin_walk()
        last_page = feed.walk_pages + SLOW_WALK_PAGES
        self._walk(pause=lambda guard: guard.pages >= last_page or self.pager.is_mostly_own_reads)

    def _begin_walk(self, *, is_asked: bool = False) -> None:
        self.began_walk = True
        self.pager.save(
            walk_started_at=timezone.now(),
            walk_cursor="",
            walk_orders=self._possible_orders(),
            walk_rows=0,
            walk_pages=0,
            walk_landmark="",
            walk_empty_pages=0,
            is_walk_asked=is_asked,
        )

    def _walk(
        self,
        *,
        pause: Callable[[LoopGuard], bool],
        batch_seconds: float = 0,
        restarts: int = MAX_RESTARTS,
    ) -> datetime | None:
        """Continues the walk. Returns its start time if it reached the end of the list."""
        feed = self.feed
        has_ended = False
        try:
            for page in self.pager.pages(
                feed.walk_cursor or None,
                guard=LoopGuard(feed.walk_pages, feed.walk_landmark, feed.walk_empty_pages),
                progress=self._progress,
                pause=pause,
                batch_seconds=batch_seconds,
            ):
                self.has_walked = True
                self.on_page(feed)
                has_ended = page.next_cursor is None
        except CursorRefusedError:
            self._begin_walk()
            if not restarts:
                raise
            # The cursor may have expired during a pause, so the new walk does not pause.
            return self._walk(pause=lambda guard: False, restarts=restarts - 1)
        except WalkError as error:
            if error.failure.code == "cursor_loop":
                self._begin_walk()
            raise
        return self._end_walk() if has_ended else None

    def _progress(self, page: StoredPage) -> dict[str, Any]:
        feed = self.feed
        rows = feed.walk_rows + len(page.rows)
        times = [(feed.order or Order.NEWEST).time_of(row) for row in page.well_dated[-1:]]
        return {
            # Keep the last batch's own cursor, so that a walk interrupted here reads it again.
            "walk_cursor": page.next_cursor or feed.walk_cursor,
            "walk_orders": [order for order in feed.walk_orders if order in page.orders],
            "walk_rows": rows,
            "walk_pages": page.guard.pages,
            "walk_landmark": page.guard.landmark if page.next_cursor else "",
            "walk_empty_pages": page.guard.empty_pages,
            "is_walk_owed": False,
            "rows_seen": max(feed.rows_seen, rows),
            "read_back_to": min(filter(None, [feed.read_back_to, *times]), default=None),
        }

    def _end_walk(self) -> datetime:
        feed, now = self.feed, timezone.now()
        started_at = feed.walk_started_at or now
        feed.bookmarks.filter(saved_at__lt=started_at).delete()
        set_aside.release_readable(feed, self.pager.mirror, started_at)
        self.pager.mirror.walk_ended()
        still_fit = [order for order in feed.orders if order in feed.walk_orders]
        read_at = feed.earliest(started_at)
        is_round_superseded = feed.round and feed.round.started_at <= started_at
        self.pager.save(
            orders=still_fit or feed.walk_orders,
            head_read_at=max(feed.head_read_at or read_at, read_at),
            overlap_read_at=max(feed.overlap_read_at or read_at, read_at),
            catch_up=None if is_round_superseded else feed.catch_up,
            complete_since=feed.complete_since or now,
            walked_at=now,
            set_aside_at=set_aside.latest(feed),
            walk_started_at=None,
        )
        return started_at
