"""Reading only where something can have changed, once a feed's order is known.

That is the new end of the list, and the pages of open rows that are due. One round of this may
take several passes, if the gateway limits our reads: each goes on at the page where the last ended.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain

import msgspec
from django.db import DatabaseError
from django.utils import timezone

from gateway import clock
from gateway.feeds.order import MAX_DISORDER, Order, Position
from gateway.feeds.paging import CursorRefusedError, LeaseLostError, Pager, StoredPage
from gateway.feeds.rounds import HeadRead, Round, Step

# How late a row may be published, after the time that it carries, and be found without a full walk.
OVERLAP = timedelta(minutes=10)
# Ten minutes of a replay are hundreds of pages. So the background rests this long for each request
# that the overlap took, and meanwhile reads only a short one. On a usual day no pass is left out.
OVERLAP_REST = timedelta(seconds=1)
MAX_OVERLAP_REST = timedelta(minutes=30)
# Where the list is mostly our own reads, reading the overlap is what fills it.
OWN_READS_REST = timedelta(minutes=5)
SHORT_OVERLAP = timedelta(seconds=20)
# However many open rows are due, the new end is read again after this many requests.
REQUESTS_BETWEEN_HEAD_READS = 40
# A worker that is killed can't save its round, and loses at most this much of it.
REQUESTS_BETWEEN_SAVES = 40
RESTARTS = 2


class WrongOrderError(Exception):
    """A page contradicts every order that we knew of."""


class CatchUp:
    def __init__(self, pager: Pager, *, is_thrifty: bool) -> None:
        self.pager = pager
        self.is_thrifty = is_thrifty
        self.feed = pager.feed
        self.mirror = pager.mirror
        self.is_resumed = self.feed.round is not None
        self.round = self.feed.round or Round(started_at=timezone.now())
        self.unread: dict[str, Position] = {}
        self.unsaved_pages = 0

    @property
    def order(self) -> Order:
        if self.feed.order is None:
            raise WrongOrderError
        return self.feed.order

    @property
    def now(self) -> datetime:
        return self.feed.latest(timezone.now())

    def run(self) -> None:
        """When it returns, every change from before the round began is mirrored."""
        self._list_unread()
        try:
            self._take_steps()
        except BaseException:
            if self.unsaved_pages:
                with suppress(DatabaseError, LeaseLostError):
                    self._save_round()
            raise
        if self.feed.catch_up:
            self.pager.save(catch_up=None)

    def _list_unread(self) -> None:
        rows: list[Position | None] = [*self.mirror.misdated_rows(self.now)]
        if self.is_resumed:
            rows += self.mirror.open_rows()
            left = set(self.round.unread)
            self.unread = {row.id: row for row in rows if row and row.id in left}
        else:
            rows += [*self.mirror.open_rows(due_by=self.now), self.mirror.resting_row(self.now)]
            self.unread = {row.id: row for row in rows if row}

    def _take_steps(self) -> None:
        if self.round.head:
            self._finish_head()
        elif self.round.step is Step.HEAD:
            is_resting = clock.is_waiting(
                self.feed.overlap_due_at, timezone.now(), longest=MAX_OVERLAP_REST
            )
            self._read_head(is_overlap=not (self.is_thrifty and is_resting))
        if self.round.step in (Step.HEAD, Step.RESTING_ROW):
            self.round.step = Step.RESTING_ROW
            self._read_resting_row()
            self.round.step = Step.DUE_ROWS
        self._read_unread()
        if self.feed.must_reread_open and self.round.step is Step.DUE_ROWS:
            self.unread = {row.id: row for row in self.mirror.open_rows()}
            self.round.step = Step.OPEN_ROWS
            self._read_unread()
        if self.round.step is Step.OPEN_ROWS:
            self.pager.save(must_reread_open=False)

    def _save_round(self) -> None:
        self.round.unread = list(self.unread)
        self.pager.save(catch_up=msgspec.to_builtins(self.round))
        self.unsaved_pages = 0

    def _read_head(self, *, is_overlap: bool = False) -> None:
        now = timezone.now()
        if is_overlap:
            back_to = (self.feed.overlap_read_at or now) - OVERLAP
        else:
            back_to = (self.feed.head_read_at or now) - SHORT_OVERLAP
        self.round.head = HeadRead(started_at=now, back_to=back_to, is_overlap=is_overlap)
        self._finish_head()

    def _finish_head(self) -> None:
        head = self.round.head
        assert head  # noqa: S101

        def is_past_the_news(page: StoredPage) -> bool:
            head.requests += 1
            if self.order is Order.OLDEST or not page.placed:
                return False
            last = page.placed[-1]
            if self.order.time_of(last) >= head.back_to:
                return False
            # News this old means that a clock is wrong, or the gateway later than we allow for.
            return last.id not in page.changed or not self.feed.complete_since

        def start() -> Iterator[StoredPage]:
            if self.order is Order.OLDEST:
                return self._pages_around(Order.OLDEST, head.back_to)
            return self.pager.pages(None)

        self._read("head", start, until=is_past_the_news)
        read_at = self.feed.earliest(head.started_at)
        marks = {"head_read_at": read_at}
        if head.is_overlap:
            rest = min(OVERLAP_REST * head.requests, MAX_OVERLAP_REST)
            if self.pager.is_mostly_own_reads:
                rest = max(rest, OWN_READS_REST)
            marks |= {"overlap_read_at": read_at, "overlap_due_at": timezone.now() + rest}
        self.pager.save(**marks)
        self.round.head, self.round.requests_since_head = None, 0

    def _read_resting_row(self) -> None:
        """A disable cancels rows that are not due. One of them stands for all the rest."""
        resting = self.mirror.resting_row(self.feed.latest(self.round.started_at))
        while resting and resting.id in self.unread and self._find(resting, alone=True):
            if resting := self.mirror.resting_row(self.feed.latest(self.round.started_at)):
                self.unread[resting.id] = resting

    def _read_unread(self) -> None:
        """In list order, so that each page serves every open row on it."""
        order = self.order
        rows = sorted(self.unread.values(), key=order.time_of, reverse=order is not Order.OLDEST)
        for row in rows:
            if self.round.requests_since_head >= REQUESTS_BETWEEN_HEAD_READS:
                self._read_head()
            if row.id in self.unread:
                self._find(row)

    def _find(self, row: Position, *, alone: bool = False) -> bool:
        """Whether the row was given up as no longer listed."""
        orders = [order for order in Order if order in self.feed.orders]
        is_misdated = any(clock.is_ahead(order.time_of(row), self.now) for order in orders)
        if is_misdated:
            # It can't be told where the row is, except that it was new when we first saw it.
            spans = [(orders[0], row.first_seen_at - OVERLAP, row.first_seen_at)]
        else:
            spans = [
                (order, order.time_of(row) - slack, order.time_of(row) + slack)
                for slack in (timedelta(), MAX_DISORDER)
                for order in orders
            ]
        searches = {f"{row.id} {span[0]} {span[1].timestamp()}": span for span in spans}
        for name, span in searches.items():
            if row.id in self.unread and name not in self.round.fruitless:
                self._look_for(name, row.id, *span, alone=alone)
                self.round.fruitless.add(name)
        self.round.fruitless -= set(searches)
        # A retry since an earlier pass read the new end would have moved the row up there.
        may_have_moved = self.is_resumed and Order.ATTEMPTED in orders
        if self.unread.pop(row.id, None) is None or is_misdated or may_have_moved:
            return False
        self.mirror.lose(row.id)
        return True

    def _look_for(
        self,
        name: str,
        row_id: str,
        order: Order,
        earliest: datetime,
        latest: datetime,
        *,
        alone: bool,
    ) -> None:
        start, end = (earliest, latest) if order is Order.OLDEST else (latest, earliest)

        def is_found() -> bool:
            return row_id not in self.unread

        def is_past(page: StoredPage) -> bool:
            if not page.placed:
                return is_found()
            reached = order.time_of(page.placed[-1])
            # Rows of one instant are read in one run, since no bookmark can lead into their midst.
            return order.lists_before(end, reached) or (is_found() and (alone or reached != end))

        self._read(name, lambda: self._pages_around(order, start, is_found), until=is_past)

    def _pages_around(
        self, order: Order, time: datetime, is_found: Callable[[], bool] = lambda: False
    ) -> Iterator[StoredPage]:
        """The pages from the nearest saved cursor that is seen to resume ahead of `time`."""
        for bookmark in self.pager.bookmarks_before(order, time):
            pages = self.pager.pages(bookmark.cursor)
            for first in map(self._tick_off, pages):
                if first.rows or not first.next_cursor:
                    break
                bookmark.cursor = first.next_cursor  # the same place, past an empty page
                self.feed.bookmarks.filter(pk=bookmark.pk).update(cursor=bookmark.cursor)
            if is_found() or (
                first.placed and order.lists_before(order.time_of(first.placed[0]), time)
            ):
                return chain([first], pages)
            # A cursor that counts rows drifts as others come and go.
            bookmark.delete()
        return self.pager.pages(None)

    def _read(
        self,
        name: str,
        start: Callable[[], Iterator[StoredPage]],
        *,
        until: Callable[[StoredPage], bool],
    ) -> None:
        """Reads from `start`, or from where an earlier pass left the read of this name."""
        cursors = self.round.cursors
        for restarts_left in range(RESTARTS, -1, -1):
            try:
                for page in self.pager.pages(cursors[name]) if name in cursors else start():
                    self._tick_off(page)
                    self.round.requests_since_head += 1
                    if until(page) or not page.next_cursor:
                        break
                    cursors[name] = page.next_cursor
                    if self.unsaved_pages >= REQUESTS_BETWEEN_SAVES:
                        self._save_round()
            except CursorRefusedError:
                cursors.pop(name, None)
                self.unsaved_pages += 1  # or the next pass would spend its read on that cursor too
                if not restarts_left:
                    raise
            else:
                cursors.pop(name, None)
                return

    def _tick_off(self, page: StoredPage) -> StoredPage:
        if self.feed.order is None:
            raise WrongOrderError
        for row in page.rows:
            self.unread.pop(row.id, None)
        self.unsaved_pages += 1
        return page
