"""Reading a feed's pages under its lease, each stored together with the progress that it made."""

import hashlib
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_noop

from gateway import set_aside
from gateway.client import Client
from gateway.errors import Failure, RefusedError, WalkError
from gateway.mirror import Mirror
from gateway.models import Bookmark, Feed
from gateway.order import Order, Row, narrow

LEASE = timedelta(seconds=60)

# Set when the process is told to stop, so that a long pass ends at its next page.
stopping = threading.Event()


class CursorRefusedError(WalkError):
    pass


class LeaseLostError(WalkError):
    pass


@dataclass(frozen=True)
class StoredPage:
    rows: list[Row]
    changed: set[str]
    next_cursor: str | None


@dataclass
class Trail:
    """Notices a run of pages that goes in a circle, in constant memory (Brent's method)."""

    pages: int = 0
    landmark: str = ""

    def step(self, fingerprint: str) -> None:
        if fingerprint == self.landmark:
            message = gettext_noop(
                "The gateway keeps returning the same pages. Check GATEWAY_CURSOR_PARAM."
            )
            raise WalkError(Failure(code="cursor_loop", message=message))
        self.pages += 1
        if self.pages.bit_count() == 1:
            self.landmark = fingerprint


def take_lease(key: str) -> Feed | None:
    """The feed, unless another pass is reading it."""
    now, lease = timezone.now(), uuid.uuid4()
    Feed.objects.get_or_create(pk=key)
    free = Feed.objects.filter(Q(lease_until=None) | Q(lease_until__lt=now), pk=key)
    if free.update(lease=lease, lease_until=now + LEASE):
        return Feed.objects.get(pk=key)
    return None


# Each gives those of a page's rows that are to be stored. Retention adds one, from above.
sieves: list[Callable[[Feed, list[Row]], list[Row]]] = []


class Pager:
    def __init__(self, feed: Feed, mirror: Mirror[Any], client: Client) -> None:
        self.feed = feed
        self.mirror = mirror
        self.client = client
        self.requests = 0
        self.changed = 0
        self.set_aside = 0
        self._has_set_aside = feed.set_aside.exists()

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
        trail: Trail | None = None,
        progress: Callable[[StoredPage], dict[str, Any]] = lambda page: {},
    ) -> Iterator[StoredPage]:
        """From the cursor to the end of the list. `progress` gives feed fields to save."""
        trail = trail or Trail()
        while True:
            records, cursor = self._fetch(cursor)
            rows, unreadable = set_aside.sort_out(records, self.mirror)
            ids = [row.id for row in rows] + [record.digest for record in unreadable]
            trail.step(hashlib.sha256("\n".join(ids).encode()).hexdigest())
            with transaction.atomic():
                self.save()
                wanted = rows
                for sieve in sieves:
                    wanted = sieve(self.feed, wanted)
                stored = self.mirror.store(wanted, self.feed)
                self._set_aside(unreadable, rows)
                page = StoredPage(rows, stored.changed, cursor)
                self._bookmark(page)
                self.save(
                    orders=narrow(self.feed.orders, rows),
                    revision=self.feed.revision + bool(stored.changed),
                    must_reread_open=self.feed.must_reread_open or stored.closed_early,
                    **progress(page),
                )
            self.changed += len(stored.changed)
            yield page
            if cursor is None:
                return

    def bookmarks_before(self, order: Order, time: datetime) -> "list[Bookmark]":
        """The few nearest saved cursors that resume ahead of a place in the list."""
        column = "attempted_at" if order is Order.ATTEMPTED else "created_at"
        lookup, direction = ("lt", "-") if order is Order.OLDEST else ("gt", "")
        ahead = self.feed.bookmarks.filter(**{f"{column}__{lookup}": time})
        return list(ahead.order_by(direction + column)[:3])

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
            self.feed.bookmarks.all().delete()
            self.save(cursor_refused_at=timezone.now())
            raise CursorRefusedError(error.failure) from None
        return page.records, page.next_cursor

    def _set_aside(self, unreadable: list[Any], rows: list[Row]) -> None:
        if self._has_set_aside:
            self.feed.set_aside.filter(record_id__in=[row.id for row in rows]).delete()
        if unreadable:
            self.set_aside += set_aside.keep(self.feed, unreadable)
            self._has_set_aside = True

    def _bookmark(self, page: StoredPage) -> None:
        if not page.rows or page.next_cursor is None:
            return
        last = page.rows[-1]
        bookmark = Bookmark(
            feed=self.feed,
            row_id=last.id,
            created_at=last.created_at,
            attempted_at=Order.ATTEMPTED.time_of(last),
            cursor=page.next_cursor,
            saved_at=timezone.now(),
        )
        Bookmark.objects.bulk_create(
            [bookmark],
            update_conflicts=True,
            unique_fields=["feed", "row_id"],
            update_fields=["attempted_at", "cursor", "saved_at"],
        )
