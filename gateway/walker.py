"""One pass over a feed: catch up on what changed, then go on with a full walk if one is needed.

A full walk is what makes a feed complete, what teaches its order, and all that there is while the
order is unknown. It saves its cursor with every page, so it resumes wherever it was cut off.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, auto
from typing import Any

from django.utils import timezone

from gateway import set_aside
from gateway.catch_up import RESTARTS, CatchUp, WrongOrderError
from gateway.client import Client
from gateway.errors import Failure, GatewayError, WalkError
from gateway.mirror import Mirror
from gateway.models import Feed
from gateway.order import Order
from gateway.paging import (
    CursorRefusedError,
    LeaseLostError,
    LoopGuard,
    Pager,
    Sieve,
    StoredPage,
    keep_all,
    take_lease,
)
from gateway.schemas import canonical

# A backfill pauses after this long, so that other feeds and its own new end get a turn.
BACKFILL_SECONDS = 4
SLOW_WALK_EVERY = timedelta(hours=6)
SLOW_WALK_PAGES = 4


class Walk(Enum):
    """Whether a pass walks a feed that is complete and in a known order."""

    NO = auto()
    SLOWLY = auto()  # as the background does
    AFRESH = auto()
    TO_THE_END = auto()


@dataclass(frozen=True)
class Outcome:
    requests: int
    changed: int
    set_aside: int
    has_more: bool = False
    failure: Failure | None = None


def run_pass(
    mirror: Mirror[Any],
    client: Client,
    *,
    walk: Walk = Walk.NO,
    sift: Sieve = keep_all,
    on_page: Callable[[Feed], None] = lambda feed: None,
) -> Outcome | None:
    """None if another pass holds the feed."""
    feed = take_lease(mirror.key)
    if feed is None:
        return None
    pager = Pager(feed, mirror, client, sift)
    next_pass_at = timezone.now() + mirror.interval
    has_more, failure = False, None
    result: dict[str, Any] = {}
    try:
        has_more = Pass(pager, on_page).run(walk)
        result = {"is_failing": False, "next_pass_at": None if has_more else next_pass_at}
    except GatewayError as error:
        failure = error.failure
        wait = max(mirror.interval, timedelta(seconds=error.retry_after or 0))
        result = {
            "is_failing": True,
            "error": failure.as_json(),
            "error_at": timezone.now(),
            "next_pass_at": timezone.now() + wait,
        }
    finally:
        with suppress(LeaseLostError):
            pager.save(lease_until=None, **result)
    mirror.pass_ended(feed)
    return Outcome(pager.requests, pager.changed, pager.set_aside, has_more, failure)


class Pass:
    def __init__(self, pager: Pager, on_page: Callable[[Feed], None]) -> None:
        self.pager = pager
        self.feed = pager.feed
        self.on_page = on_page
        self.started_at = timezone.now()
        self.began_walk = False

    def run(self, walk: Walk) -> bool:
        """Whether another pass should follow at once."""
        feed = self.feed
        reading = canonical(dict(self.pager.mirror.fields))
        if feed.reading != reading:
            self._start_over(reading)
        if walk is Walk.AFRESH:
            self._begin_walk()
        is_caught_up = not self.began_walk and self._catch_up(is_thrifty=walk is Walk.SLOWLY)

        is_hurried = walk is Walk.TO_THE_END and feed.walk_started_at
        if is_caught_up and feed.complete_since and not is_hurried:
            if walk is Walk.SLOWLY:
                self._walk_slowly()
            return False

        if not feed.walk_started_at:
            self._begin_walk()
        # With no order to catch up by, only a walk read in one go makes the feed fresh.
        may_pause = not feed.complete_since or feed.order is not None
        deadline = time.monotonic() + BACKFILL_SECONDS
        has_ended = self._walk(
            pause=lambda guard: may_pause and time.monotonic() > deadline,
            gather_seconds=BACKFILL_SECONDS / 4,
        )
        if has_ended and self.began_walk:
            self._mark_fresh()
            return False
        return not (has_ended and is_caught_up)

    def _start_over(self, reading: str) -> None:
        """On the first pass, and when the settings by which records are read have changed."""
        self.pager.save(
            reading=reading,
            orders=self._possible_orders(),
            rows_seen=0,
            watched_since=self.feed.watched_since or self.started_at,
            head_read_at=self.started_at,
            overlap_read_at=self.started_at,
            walk_started_at=None,
        )

    def _possible_orders(self) -> list[str]:
        return [order.value for order in self.pager.mirror.possible_orders]

    def _catch_up(self, *, is_thrifty: bool) -> bool:
        order = self.feed.order
        if order is None or (order is Order.OLDEST and not self.feed.complete_since):
            return False
        try:
            CatchUp(self.pager, is_thrifty=is_thrifty).run()
        except WrongOrderError:
            self.feed.bookmarks.all().delete()
            self._begin_walk()
            return False
        self._mark_fresh()
        return True

    def _mark_fresh(self) -> None:
        self.pager.save(
            fresh_at=self.started_at,
            pass_time=timezone.now() - self.started_at + self.pager.mirror.interval,
            pass_requests=self.pager.requests,
        )

    def _walk_slowly(self) -> None:
        feed = self.feed
        if not feed.walk_started_at:
            if feed.walked_at and self.started_at - feed.walked_at < SLOW_WALK_EVERY:
                return
            self._begin_walk()
        last_page = feed.walk_pages + SLOW_WALK_PAGES
        self._walk(pause=lambda guard: guard.pages >= last_page)

    def _begin_walk(self) -> None:
        self.began_walk = True
        self.pager.save(
            walk_started_at=timezone.now(),
            walk_cursor="",
            walk_orders=self._possible_orders(),
            walk_rows=0,
            walk_pages=0,
            walk_landmark="",
        )

    def _walk(
        self,
        *,
        pause: Callable[[LoopGuard], bool],
        gather_seconds: float = 0,
        restarts: int = RESTARTS,
    ) -> bool:
        """Whether the end of the list was reached."""
        feed = self.feed
        has_ended = False
        try:
            for page in self.pager.pages(
                feed.walk_cursor or None,
                guard=LoopGuard(feed.walk_pages, feed.walk_landmark),
                progress=self._progress,
                pause=pause,
                gather_seconds=gather_seconds,
            ):
                self.on_page(feed)
                has_ended = page.next_cursor is None
        except CursorRefusedError:
            self._begin_walk()
            if not restarts:
                raise
            # Cursors may not outlive a pause, so this time there is none.
            return self._walk(pause=lambda guard: False, restarts=restarts - 1)
        except WalkError as error:
            if error.failure.code == "cursor_loop":
                self._begin_walk()
            raise
        if has_ended:
            self._end_walk()
        return has_ended

    def _progress(self, page: StoredPage) -> dict[str, Any]:
        feed = self.feed
        rows = feed.walk_rows + len(page.rows)
        times = [(feed.order or Order.NEWEST).time_of(row) for row in page.rows[-1:]]
        return {
            # The last run keeps the cursor that it began at: a walk cut off there reads it again.
            "walk_cursor": page.next_cursor or feed.walk_cursor,
            "walk_orders": [order for order in feed.walk_orders if order in page.orders],
            "walk_rows": rows,
            "walk_pages": page.guard.pages,
            "walk_landmark": page.guard.landmark if page.next_cursor else "",
            "rows_seen": max(feed.rows_seen, rows),
            "read_back_to": min(filter(None, [feed.read_back_to, *times]), default=None),
        }

    def _end_walk(self) -> None:
        feed, now = self.feed, timezone.now()
        started_at = feed.walk_started_at or now
        feed.bookmarks.filter(saved_at__lt=started_at).delete()
        set_aside.release_readable(feed, self.pager.mirror, started_at)
        self.pager.mirror.walk_ended()
        still_fit = [order for order in feed.orders if order in feed.walk_orders]
        self.pager.save(
            orders=still_fit or feed.walk_orders,
            head_read_at=max(feed.head_read_at or started_at, started_at),
            overlap_read_at=max(feed.overlap_read_at or started_at, started_at),
            complete_since=feed.complete_since or now,
            walked_at=now,
            set_aside_at=set_aside.latest(feed),
            walk_started_at=None,
        )
