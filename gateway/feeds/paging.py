"""Reading a feed's pages under its lease, each stored together with the progress that it made."""

import hashlib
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
from gateway.models import LEASE, Bookmark, Feed, SetAside

MAX_ROWS_AT_ONCE = 900
MAX_EMPTY_PAGES = 200

Progress = Callable[["StoredPage"], dict[str, Any]]
# Gives those of a page's rows that are to be stored.
Sieve = Callable[[Feed, list[Row]], list[Row]]

# Set when the process is told to stop, so that a long pass ends at its next page.
stopping = threading.Event()


class CursorRefusedError(WalkError):
    pass


class LeaseLostError(WalkError):
    pass


class LoopGuard(NamedTuple):
    """Notices a run of pages that goes in a circle, in constant memory (Brent's method)."""

    pages: int = 0
    landmark: str = ""
    empty_pages: int = 0
    """In a row. They all look alike, so they are counted instead."""

    def step(self, ids: list[str]) -> "LoopGuard":
        fingerprint = hashlib.sha256("\n".join(ids).encode()).hexdigest()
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
    placed: list[Row]
    """The rows whose times say where in the list the page is: those not dated ahead."""
    unreadable: list[SetAside]
    next_cursor: str | None
    guard: LoopGuard


@dataclass(frozen=True)
class StoredPage:
    """One page, or a run of them that were stored together."""

    rows: list[Row]
    placed: list[Row]
    changed: set[str]
    next_cursor: str | None
    guard: LoopGuard
    orders: list[str]
    """The orders that fit it."""


def take_lease(key: str) -> Feed | None:
    """The feed, unless another pass is reading it."""
    now, lease = timezone.now(), uuid.uuid4()
    seen, _ = Feed.objects.get_or_create(pk=key)
    unchanged = Feed.objects.filter(pk=key, lease=seen.lease, lease_until=seen.lease_until)
    if not seen.is_held(now) and unchanged.update(lease=lease, lease_until=now + LEASE):
        return Feed.objects.get(pk=key)
    return None


def keep_all(feed: Feed, rows: list[Row]) -> list[Row]:
    return rows


class Pager:
    def __init__(
        self, feed: Feed, mirror: Mirror[Any], client: Client, sift: Sieve = keep_all
    ) -> None:
        self.feed = feed
        self.mirror = mirror
        self.client = client
        self.sift = sift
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
        """Write to the feed and renew its lease, provided that the lease is still ours."""
        fields = {"lease_until": timezone.now() + LEASE} | fields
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
        gather_seconds: float = 0,
    ) -> Iterator[StoredPage]:
        """From the cursor to the end of the list, or a pause. `progress` gives fields to save.

        A transaction costs more than a page does, so a long walk gathers pages for a while, and
        goes on reading while they are stored.
        """
        runs = self._runs(cursor, guard, pause, gather_seconds)
        store = partial(self._store, progress=progress)
        # SQLite has one writer, and the time spent reading is when the others get their turn.
        is_pipelined = gather_seconds and connection.vendor != "sqlite"
        try:
            # Not `map`, which would take a StopIteration from `store` for the end of the list.
            yield from pipelined(store, runs) if is_pipelined else (store(run) for run in runs)
        except CursorRefusedError:
            self.feed.bookmarks.all().delete()
            self.save(cursor_refused_at=timezone.now())
            raise

    def bookmarks_before(self, order: Order, at: datetime) -> list[Bookmark]:
        """The few nearest saved cursors that resume ahead of a place in the list."""
        column = "attempted_at" if order is Order.ATTEMPTED else "created_at"
        lookup, direction = ("lt", "-") if order is Order.OLDEST else ("gt", "")
        ahead = self.feed.bookmarks.filter(**{f"{column}__{lookup}": at})
        return list(ahead.order_by(direction + column)[:3])

    def _runs(
        self,
        cursor: str | None,
        guard: LoopGuard,
        pause: Callable[[LoopGuard], bool],
        seconds: float,
    ) -> Iterator[list[ReadPage]]:
        is_whole_list = cursor is None
        while True:
            run: list[ReadPage] = []
            rows, deadline = 0, time.monotonic() + seconds
            try:
                with self.client.batch():
                    while not run or (
                        cursor and rows < MAX_ROWS_AT_ONCE and time.monotonic() < deadline
                    ):
                        run.append(page := self._read(cursor, guard))
                        cursor, guard, rows = page.next_cursor, page.guard, rows + len(page.rows)
            except GatewayError:
                if run:
                    yield run
                raise
            if is_whole_list and cursor is None and not guard.pages:
                self._check_empty_list()
            yield run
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
        rows, unreadable = set_aside.sort_out(records, self.mirror)
        ids = [row.id for row in rows] + [record.digest for record in unreadable]
        now = self.feed.latest(timezone.now())
        placed = [
            row
            for row in rows
            if not (clock.is_ahead(row.created_at, now) or clock.is_ahead(row.last_attempt_at, now))
        ]
        return ReadPage(rows, placed, unreadable, next_cursor, guard.step(ids))

    @transaction.atomic
    def _store(self, run: list[ReadPage], progress: Progress) -> StoredPage:
        self.save()
        dates = redating.after_a_reply(self.feed, self.mirror, self.feed.latest(timezone.now()))
        rows = self.mirror.each_once(row for page in run for row in page.rows)
        stored = self.mirror.store(self.sift(self.feed, rows), self.feed)
        self._set_aside([record for page in run for record in page.unreadable], rows)
        self._bookmark(run)
        # Only a single page is a snapshot. Between two, rows can come and shift the rest.
        orders = reduce(narrow, [page.placed for page in run], Order.values)
        placed = [row for page in run for row in page.placed]
        result = StoredPage(
            rows, placed, stored.changed, run[-1].next_cursor, run[-1].guard, orders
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
        self.pages_stored += len(run)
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

    def _set_aside(self, unreadable: list[SetAside], rows: list[Row]) -> None:
        if self.feed.set_aside_at:
            self.feed.set_aside.filter(record_id__in=[row.id for row in rows]).delete()
        if unreadable:
            self.set_aside += set_aside.keep(self.feed, unreadable)
        if unreadable or self.feed.set_aside_at:
            self.save(set_aside_at=set_aside.latest(self.feed))

    def _bookmark(self, run: list[ReadPage]) -> None:
        now = timezone.now()
        ends = {
            page.placed[-1].id: (page.placed[-1], page.next_cursor)
            for page in run
            if page.placed and page.next_cursor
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
