"""Reading only the pages that can have changed, once a feed's order is known.

Those are the head (the list's newest rows) and the pages of open rows that are due. One round of
catching up may span several passes under a rate limit. Each resumes where the last one stopped.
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

# A row that is published up to this long after its own time is found without a full walk.
OVERLAP = timedelta(minutes=10)
# During a replay the overlap is hundreds of pages. So background passes read only SHORT_OVERLAP
# for a while after a full one: OVERLAP_REST times its requests, so 200 s after 200 pages.
OVERLAP_REST = timedelta(seconds=1)
MAX_OVERLAP_REST = timedelta(minutes=30)
# Reading a request log that is mostly our own reads only adds to it, so read its overlap rarely.
OWN_READS_REST = timedelta(minutes=5)
SHORT_OVERLAP = timedelta(seconds=20)
# However many open rows are due, the head is read again after this many requests.
REQUESTS_BETWEEN_HEAD_READS = 40
# A killed worker can't save its round, and loses at most this many requests of progress.
REQUESTS_BETWEEN_SAVES = 40
MAX_RESTARTS = 2


class WrongOrderError(Exception):
    """A page contradicts every order that we knew of."""


class CatchUp:
    def __init__(self, pager: Pager, *, may_shorten_overlap: bool) -> None:
        self.pager = pager
        self.may_shorten_overlap = may_shorten_overlap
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
        """Runs one round. On return, every change made before the round began is mirrored."""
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
            saved_ids = set(self.round.unread)
            self.unread = {row.id: row for row in rows if row and row.id in saved_ids}
        else:
            rows += [
                *self.mirror.open_rows(due_by=self.now),
                self.mirror.oldest_row_not_due(self.now),
            ]
            self.unread = {row.id: row for row in rows if row}

    def _take_steps(self) -> None:
        if self.round.head:
            self._finish_head(self.round.head)
        elif self.round.step is Step.HEAD:
            is_resting = clock.is_in_force(
                self.feed.overlap_due_at, timezone.now(), longest=MAX_OVERLAP_REST
            )
            self._read_head(is_overlap=not (self.may_shorten_overlap and is_resting))
        if self.round.step in (Step.HEAD, Step.RESTING_ROW):
            self.round.step = Step.RESTING_ROW
            self._read_row_not_due()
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
        self._finish_head(self.round.head)

    def _finish_head(self, head: HeadRead) -> None:
        def is_past_changes(page: StoredPage) -> bool:
            head.requests += 1
            if self.order is Order.OLDEST or not page.well_dated:
                return False
            last = page.well_dated[-1]
            if self.order.time_of(last) >= head.back_to:
                return False
            # A change this old means a wrong clock or a very late row, so keep reading.
            return last.id not in page.changed or not self.feed.complete_since

        def start() -> Iterator[StoredPage]:
            if self.order is Order.OLDEST:
                return self._pages_around(Order.OLDEST, head.back_to)
            return self.pager.pages(None)

        self._read("head", start, until=is_past_changes)
        read_at = self.feed.earliest(head.started_at)
        fields = {"head_read_at": read_at}
        if head.is_overlap:
            rest = min(OVERLAP_REST * head.requests, MAX_OVERLAP_REST)
            if self.pager.is_mostly_own_reads:
                rest = max(rest, OWN_READS_REST)
            fields |= {"overlap_read_at": read_at, "overlap_due_at": timezone.now() + rest}
        self.pager.save(**fields)
        self.round.head, self.round.requests_since_head = None, 0

    def _read_row_not_due(self) -> None:
        """Checks one open row that is not due, since a disable cancels all such rows at once."""
        row = self.mirror.oldest_row_not_due(self.feed.latest(self.round.started_at))
        while row and row.id in self.unread and self._find(row, stop_when_found=True):
            if row := self.mirror.oldest_row_not_due(self.feed.latest(self.round.started_at)):
                self.unread[row.id] = row

    def _read_unread(self) -> None:
        """Finds the unread rows in list order, so that no page is fetched twice."""
        order = self.order
        rows = sorted(self.unread.values(), key=order.time_of, reverse=order is not Order.OLDEST)
        for row in rows:
            if self.round.requests_since_head >= REQUESTS_BETWEEN_HEAD_READS:
                self._read_head()
            if row.id in self.unread:
                self._find(row)

    def _find(self, row: Position, *, stop_when_found: bool = False) -> bool:
        """Reads the pages where a row should be. Returns True if it is no longer listed."""
        orders = [order for order in Order if order in self.feed.orders]
        is_misdated = any(clock.is_ahead(order.time_of(row), self.now) for order in orders)
        if is_misdated:
            # The row's own time is wrong, so search near the time when it was first seen.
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
                self._look_for(name, row.id, *span, stop_when_found=stop_when_found)
                self.round.fruitless.add(name)
        self.round.fruitless -= set(searches)
        # A retry may have moved the row to the head after an earlier pass read the head.
        may_have_moved = self.is_resumed and Order.ATTEMPTED in orders
        was_found = self.unread.pop(row.id, None) is None
        if was_found or is_misdated or may_have_moved:
            return False
        self.mirror.mark_unlisted(row.id)
        return True

    def _look_for(
        self,
        name: str,
        row_id: str,
        order: Order,
        earliest: datetime,
        latest: datetime,
        *,
        stop_when_found: bool,
    ) -> None:
        start, end = (earliest, latest) if order is Order.OLDEST else (latest, earliest)

        def is_found() -> bool:
            return row_id not in self.unread

        def is_past(page: StoredPage) -> bool:
            if not page.well_dated:
                return is_found()
            reached = order.time_of(page.well_dated[-1])
            # Keep reading rows with the same time, since no bookmark can point between them.
            return order.lists_before(end, reached) or (
                is_found() and (stop_when_found or reached != end)
            )

        self._read(name, lambda: self._pages_around(order, start, is_found), until=is_past)

    def _pages_around(
        self, order: Order, time: datetime, is_found: Callable[[], bool] = lambda: False
    ) -> Iterator[StoredPage]:
        """Returns pages from the nearest bookmark that proves to resume before `time`."""
        for bookmark in self.pager.bookmarks_before(order, time):
            pages = self.pager.pages(bookmark.cursor)
            for first in map(self._mark_read, pages):
                if first.rows or not first.next_cursor:
                    break
                bookmark.cursor = first.next_cursor  # the same place, past an empty page
                self.feed.bookmarks.filter(pk=bookmark.pk).update(cursor=bookmark.cursor)
            if is_found() or (
                first.well_dated and order.lists_before(order.time_of(first.well_dated[0]), time)
            ):
                return chain([first], pages)
            # The bookmark has drifted, as an offset cursor does when rows come and go.
            bookmark.delete()
        return self.pager.pages(None)

    def _read(
        self,
        name: str,
        start: Callable[[], Iterator[StoredPage]],
        *,
        until: Callable[[StoredPage], bool],
    ) -> None:
        """Reads pages from `start`, or from the cursor that an earlier pass saved as `name`."""
        cursors = self.round.cursors
        for restarts_left in range(MAX_RESTARTS, -1, -1):
            try:
                for page in self.pager.pages(cursors[name]) if name in cursors else start():
                    self._mark_read(page)
                    self.round.requests_since_head += 1
                    if until(page) or not page.next_cursor:
                        break
                    cursors[name] = page.next_cursor
                    if self.unsaved_pages >= REQUESTS_BETWEEN_SAVES:
                        self._save_round()
            except CursorRefusedError:
                cursors.pop(name, None)
                self.unsaved_pages += 1  # save, so that the next pass skips the refused cursor
                if not restarts_left:
                    raise
            else:
                cursors.pop(name, None)
                return

    def _mark_read(self, page: StoredPage) -> StoredPage:
        if self.feed.order is None:
            raise WrongOrderError
        for row in page.rows:
            self.unread.pop(row.id, None)
        self.unsaved_pages += 1
        return page
