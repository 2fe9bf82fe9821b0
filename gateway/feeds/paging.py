"""Fetching a feed's pages under its lease, and storing each with the feed's progress."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial, reduce
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.utils import timezone
from django.utils.translation import gettext_noop

from gateway import clock
from gateway.client import Client
from gateway.errors import Failure, GatewayError, RefusedError, WalkError
from gateway.feeds import redating, set_aside
from gateway.feeds.mirror import Mirror
from gateway.feeds.order import Order, Row, narrow
from gateway.feeds.pipelining import pipelined
from gateway.models import LEASE_TIMEOUT, Bookmark, Feed
from gateway.truncation import sha256

MAX_ROWS_AT_ONCE = 900
MAX_EMPTY_PAGES = 200

Progress = Callable[["StoredPage"], dict[str, Any]]
# Filters a page's rows before they are stored.
RowFilter = Callable[[Feed, list[Row]], list[Row]]

# Set when the process is told to stop, so that a long pass ends at its next page.
stopping = threading.Event()


class CursorRefusedError(WalkError):
    pass


class LeaseLostError(WalkError):
    pass


class LoopGuard(NamedTuple):
    """Detects cursors that lead round in a circle, in constant memory (Brent's method)."""

    pages: int = 0
    landmark: str = ""
    empty_pages: int = 0  # consecutive; counted because they all have the same fingerprint

    def step(self, ids: list[str]) -> "LoopGuard":
        fingerprint = sha256("\n".join(ids))
        if (ids and fingerprint == self.landmark) or self.empty_pages >= MAX_EMPTY_PAGES:
            message = gettext_noop(
                "The gateway keeps returning the same pages. Check GATEWAY_CURSOR_PARAM."
            )
            raise WalkError(Failure(code="cursor_loop", message=message))
        if not ids:
            return self._replace(empty_pages=self.empty_pages + 1)
        pages = self.pages + 1
        return LoopGuard(pages, fingerprint if pages.bit_count() == 1 else self.landmark)


START = LoopGuard()


@dataclass(frozen=True)
class ReadPage:
    rows: list[Row]
    well_dated: list[Row]  # the rows not dated in the future, which locate the page in the list
    unreadable: list[set_aside.Unreadable]
    next_cursor: str | None
    guard: LoopGuard


@dataclass(frozen=True)
class StoredPage:
    """One page, or a batch of pages that were stored together."""

    rows: list[Row]
    well_dated: list[Row]
    changed: set[str]
    next_cursor: str | None
    guard: LoopGuard
    orders: list[str]  # the orders that the page does not rule out


def take_lease(key: str) -> Feed | None:
    """Leases the feed and returns it, or returns None if another pass holds the lease."""
    now, lease = timezone.now(), uuid.uuid4()
    seen, _ = Feed.objects.get_or_create(pk=key)
    unchanged = Feed.objects.filter(pk=key, lease=seen.lease, lease_until=seen.lease_until)
    if not seen.is_held(now) and unchanged.update(lease=lease, lease_until=now + LEASE_TIMEOUT):
        return Feed.objects.get(pk=key)
    return None


class Pager:
    def __init__(
        self, feed: Feed, mirror: Mirror[Any], client: Client, filter_rows: RowFilter
    ) -> None:
        self.feed = feed
        self.mirror = mirror
        self.client = client
        self.filter_rows = filter_rows
        self.requests = 0
        self.changed = 0
        self.set_aside = 0
        self.pages_stored = 0
        self.rows = 0
        self.own_reads = 0

    @property
    def is_mostly_own_reads(self) -> bool:
        return 2 * self.own_reads > self.rows

    def save(self, **fields: Any) -> None:
        """Updates the feed and renews its lease, or raises LeaseLostError."""
        fields = {"lease_until": timezone.now() + LEASE_TIMEOUT} | fields
        if not Feed.objects.filter(pk=self.feed.pk, lease=self.feed.lease).update(**fields):
            message = gettext_noop("Another worker took this feed over.")
            raise LeaseLostError(Failure(code="lease_lost", message=message))
        for name, value in fields.items():
            setattr(self.feed, name, value)

    def pages(
        self,
        cursor: str | None,
        *,
        guard: LoopGuard = START,
        progress: Progress = lambda page: {},
        pause: Callable[[LoopGuard], bool] = lambda guard: False,
        batch_seconds: float = 0,
    ) -> Iterator[StoredPage]:
        """Stores and yields pages from the cursor, until the list ends or `pause` is true.

        `progress` returns Feed fields to save with each page. Transactions are slow, so a long walk
        stores `batch_seconds` of pages together, and keeps fetching meanwhile.
        """
        batches = self._batches(cursor, guard, pause, batch_seconds)
        store = partial(self._store, progress=progress)
        # SQLite allows one writer, so leave the time spent fetching free for other writers.
        is_pipelined = batch_seconds and connection.vendor != "sqlite"
        try:
            # Not `map`, which would take a StopIteration from `store` for the end of the list.
            yield from pipelined(store, batches) if is_pipelined else (store(b) for b in batches)
        except CursorRefusedError:
            self.feed.bookmarks.all().delete()
            self.save(cursor_refused_at=timezone.now())
            raise

    def bookmarks_before(self, order: Order, at: datetime) -> list[Bookmark]:
        """Returns the three saved cursors that are nearest to a time, and come before it."""
        column = "attempted_at" if order is Order.ATTEMPTED else "created_at"
        lookup, direction = ("lt", "-") if order is Order.OLDEST else ("gt", "")
        ahead = self.feed.bookmarks.filter(**{f"{column}__{lookup}": at})
        return list(ahead.order_by(direction + column)[:3])

    def _batches(
        self,
        cursor: str | None,
        guard: LoopGuard,
        pause: Callable[[LoopGuard], bool],
        seconds: float,
    ) -> Iterator[list[ReadPage]]:
        is_whole_list = cursor is None
        while True:
            batch: list[ReadPage] = []
            rows, deadline = 0, time.monotonic() + seconds
            try:
                with self.client.batch():
                    while True:
                        page = self._read(cursor, guard)
                        batch.append(page)
                        cursor, guard, rows = page.next_cursor, page.guard, rows + len(page.rows)
                        if not cursor or rows >= MAX_ROWS_AT_ONCE or time.monotonic() >= deadline:
                            break
            except GatewayError:
                if batch:
                    yield batch
                raise
            if is_whole_list and cursor is None and not guard.pages:
                self._check_empty_list()
            yield batch
            if cursor is None or pause(guard):
                return

    def _check_empty_list(self) -> None:
        if self.mirror.has_recent_rows(self.feed.latest(timezone.now())):
            message = gettext_noop(
                "The gateway's list is empty, though it had recent rows. Ask the gateway's support."
            )
            raise WalkError(Failure(code="list_emptied", message=message))

    def _read(self, cursor: str | None, guard: LoopGuard) -> ReadPage:
        records, next_cursor = self._fetch(cursor)
        rows, unreadable = set_aside.parse_records(records, self.mirror)
        ids = [row.id for row in rows] + [record.digest for record, _ in unreadable]
        now = self.feed.latest(timezone.now())
        well_dated = [
            row
            for row in rows
            if not (clock.is_ahead(row.created_at, now) or clock.is_ahead(row.last_attempt_at, now))
        ]
        return ReadPage(rows, well_dated, unreadable, next_cursor, guard.step(ids))

    @transaction.atomic
    def _store(self, batch: list[ReadPage], progress: Progress) -> StoredPage:
        self.save()
        now = self.feed.latest(timezone.now())
        dates = redating.reset_future_history(self.feed, self.mirror, now)
        rows = self.mirror.each_once(row for page in batch for row in page.rows)
        stored = self.mirror.store(self.filter_rows(self.feed, rows), self.feed)
        self._set_aside([record for page in batch for record in page.unreadable], rows)
        self._bookmark(batch)
        # Judge the order page by page, since rows can shift between two fetches.
        orders = reduce(narrow, [page.well_dated for page in batch], Order.values)
        well_dated = [row for page in batch for row in page.well_dated]
        result = StoredPage(
            rows, well_dated, stored.changed, batch[-1].next_cursor, batch[-1].guard, orders
        )
        self.save(
            orders=[order for order in self.feed.orders if order in orders],
            revision=self.feed.revision + bool(stored.changed),
            must_reread_open=self.feed.must_reread_open or stored.closed_early,
            clock_skew=self.feed.clock_skew,
            **dates,
            **progress(result),
        )
        self.changed += len(stored.changed)
        self.pages_stored += len(batch)
        self.rows += len(rows)
        self.own_reads += stored.own_reads
        return result

    def _fetch(self, cursor: str | None) -> tuple[list[Any], str | None]:
        if stopping.is_set():
            message = gettext_noop("Waybill was stopped during this pass.")
            raise WalkError(Failure(code="stopped", message=message))
        self.requests += 1
        try:
            page = self.client.page(self.mirror.path, cursor, envelope=self.mirror.fields)
        except RefusedError as error:
            if not cursor or error.status not in (400, 404, 410, 422):
                raise
            raise CursorRefusedError(error.failure) from None
        self.feed.clock_skew = clock.skew(page.reply.sent_at, timezone.now())
        return page.records, page.next_cursor

    def _set_aside(self, unreadable: list[set_aside.Unreadable], rows: list[Row]) -> None:
        if self.feed.set_aside_at:
            self.feed.set_aside.filter(record_id__in=[row.id for row in rows]).delete()
        if unreadable:
            self.set_aside += set_aside.store(self.feed, unreadable)
        if unreadable or self.feed.set_aside_at:
            self.save(set_aside_at=set_aside.latest(self.feed))

    def _bookmark(self, batch: list[ReadPage]) -> None:
        now = timezone.now()
        ends = {
            page.well_dated[-1].id: (page.well_dated[-1], page.next_cursor)
            for page in batch
            if page.well_dated and page.next_cursor
        }
        Bookmark.objects.bulk_create(
            [
                Bookmark(
                    feed=self.feed,
                    row_id=row.id,
                    created_at=row.created_at,
                    attempted_at=Order.ATTEMPTED.time_of(row),
                    cursor=cursor,
                    saved_at=now,
                )
                for row, cursor in ends.values()
            ],
            update_conflicts=True,
            unique_fields=["feed", "row_id"],
            update_fields=["attempted_at", "cursor", "saved_at"],
        )
