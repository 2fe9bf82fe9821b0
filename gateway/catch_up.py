"""Reading only where something can have changed, once a feed's order is known.

That is the new end of the list, and the pages of open rows that are due.
"""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import chain

from django.utils import timezone

from gateway.order import Order, Position
from gateway.paging import CursorRefusedError, Pager, StoredPage

# How late a row may be published, after the time that it carries, and be found without a full walk.
OVERLAP = timedelta(minutes=10)
# Ten minutes of a replay are hundreds of pages. So the background rests this long for each request
# that the overlap took, and meanwhile reads only a short one. On a usual day no pass is left out.
OVERLAP_REST = timedelta(seconds=1)
SHORT_OVERLAP = timedelta(seconds=20)
# However many open rows are due, the new end is read again after this many requests.
REQUESTS_BETWEEN_HEAD_READS = 40
RESTARTS = 2


class WrongOrderError(Exception):
    """A page contradicts every order that we knew of."""


class CatchUp:
    def __init__(self, pager: Pager, *, is_thrifty: bool) -> None:
        self.pager = pager
        self.is_thrifty = is_thrifty
        self.feed = pager.feed
        self.mirror = pager.mirror
        self.unread: dict[str, Position] = {}
        self.head_read_after = 0

    @property
    def order(self) -> Order:
        if self.feed.order is None:
            raise WrongOrderError
        return self.feed.order

    def run(self) -> None:
        now = timezone.now()
        due = self.mirror.open_rows(due_by=now)
        resting = self.mirror.resting_row(now)
        self.unread = {row.id: row for row in [*due, resting] if row}
        is_resting = self.feed.overlap_due_at is not None and now < self.feed.overlap_due_at
        if self.is_thrifty and is_resting:
            self._read_head()
        else:
            self._read_overlap()
        # A disable cancels rows that are not due. One of them stands for all the rest.
        while resting and resting.id in self.unread and not self._find(resting, alone=True):
            if resting := self.mirror.resting_row(now):
                self.unread[resting.id] = resting
        self._read_unread()
        if self.feed.must_reread_open:
            self.unread = {row.id: row for row in self.mirror.open_rows()}
            self._read_unread()
            self.pager.save(must_reread_open=False)

    def _read_overlap(self) -> None:
        started_at, requests = timezone.now(), self.pager.requests
        self._read_head((self.feed.overlap_read_at or started_at) - OVERLAP)
        rest = OVERLAP_REST * (self.pager.requests - requests)
        self.pager.save(overlap_read_at=started_at, overlap_due_at=timezone.now() + rest)

    def _read_head(self, back_to: datetime | None = None) -> None:
        started_at = timezone.now()
        horizon = back_to or (self.feed.head_read_at or started_at) - SHORT_OVERLAP

        def is_past_the_news(page: StoredPage) -> bool:
            if not page.rows or self.order.time_of(page.rows[-1]) >= horizon:
                return False
            # News this old means that a clock is wrong, or the gateway later than we allow for.
            return page.rows[-1].id not in page.changed or not self.feed.complete_since

        if self.order is Order.OLDEST:
            self._read(lambda: self._pages_around(Order.OLDEST, horizon), until=lambda page: False)
        else:
            self._read(lambda: self.pager.pages(None), until=is_past_the_news)
        self.pager.save(head_read_at=started_at)
        self.head_read_after = self.pager.requests

    def _read_unread(self) -> None:
        """In list order, so that each page serves every open row on it."""
        order = self.order
        rows = sorted(self.unread.values(), key=order.time_of, reverse=order is not Order.OLDEST)
        for row in rows:
            if self.pager.requests - self.head_read_after >= REQUESTS_BETWEEN_HEAD_READS:
                self._read_head()
            if row.id in self.unread:
                self._find(row)

    def _find(self, row: Position, *, alone: bool = False) -> bool:
        for order in Order:
            if order in self.feed.orders and row.id in self.unread:
                self._look_for(row, order, alone=alone)
        if self.unread.pop(row.id, None) is None:
            return True
        self.mirror.lose(row.id)
        return False

    def _look_for(self, row: Position, order: Order, *, alone: bool) -> None:
        time = order.time_of(row)

        def is_found() -> bool:
            return row.id not in self.unread

        def is_past(page: StoredPage) -> bool:
            # Rows of one instant are read in one run, since no bookmark can lead into their midst.
            is_beyond = bool(page.rows) and order.lists_before(time, order.time_of(page.rows[-1]))
            is_tied = bool(page.rows) and time == order.time_of(page.rows[-1])
            return is_beyond or (is_found() and (alone or not is_tied))

        self._read(lambda: self._pages_around(order, time, is_found), until=is_past)

    def _pages_around(
        self, order: Order, time: datetime, is_found: Callable[[], bool] = lambda: False
    ) -> Iterator[StoredPage]:
        """The pages from the nearest saved cursor that is seen to resume ahead of `time`."""
        for bookmark in self.pager.bookmarks_before(order, time):
            pages = self.pager.pages(bookmark.cursor)
            first = self._tick_off(next(pages))
            if is_found() or (
                first.rows and order.lists_before(order.time_of(first.rows[0]), time)
            ):
                return chain([first], pages)
            # A cursor that counts rows drifts as others come and go.
            bookmark.delete()
        return self.pager.pages(None)

    def _read(
        self, start: Callable[[], Iterator[StoredPage]], *, until: Callable[[StoredPage], bool]
    ) -> None:
        for restarts_left in range(RESTARTS, -1, -1):
            try:
                for page in start():
                    if until(self._tick_off(page)):
                        break
                return
            except CursorRefusedError:
                if not restarts_left:
                    raise

    def _tick_off(self, page: StoredPage) -> StoredPage:
        if self.feed.order is None:
            raise WrongOrderError
        for row in page.rows:
            self.unread.pop(row.id, None)
        return page
