"""The interface between the feed walker and the app that stores a feed's rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from gateway.feeds.order import Order, Position, Row
from gateway.models import Feed
from gateway.schemas import ENVELOPE_FIELDS

R = TypeVar("R", bound=Row)


@dataclass(frozen=True)
class Stored:
    """The result of storing a page."""

    changed: set[str]  # the ids of new or altered rows
    closed_early: bool = False  # a row closed before it was due, so others may have too
    own_reads: int = 0  # rows skipped because they record our own reads


class Mirror(ABC, Generic[R]):
    key: str
    path: str
    interval: timedelta
    fields: Mapping[str, str] = ENVELOPE_FIELDS
    possible_orders: Sequence[Order] = (Order.NEWEST, Order.OLDEST)

    @abstractmethod
    def read(self, raw: Any) -> R:
        """Validates and redacts one record, or raises UnreadableError."""

    @abstractmethod
    def store(self, records: Sequence[R], feed: Feed) -> Stored:
        """Stores one page. Runs in a transaction, and never twice at once for a feed."""

    def is_newer(self, row: R, other: R) -> bool:
        """Whether `row` shows a later state than `other`, which has the same id."""
        return False

    def each_once(self, rows: Iterable[R]) -> list[R]:
        """Removes duplicate ids, keeping each row's latest state where that was first listed."""
        by_id: dict[str, R] = {}
        for row in rows:
            if row.id in by_id and self.is_newer(row, by_id[row.id]):
                del by_id[row.id]
            by_id.setdefault(row.id, row)
        return list(by_id.values())

    def open_rows(self, *, due_by: datetime | None = None) -> list[Position]:
        """Returns the rows that can still change, or only those expected to by `due_by`."""
        return []

    def oldest_row_not_due(self, now: datetime) -> Position | None:
        """Returns the oldest open row that is not due."""
        return None

    def misdated_rows(self, now: datetime) -> list[Position]:
        """Returns a few rows dated in the future, which the gateway may yet correct."""
        return []

    def has_recent_rows(self, now: datetime) -> bool:
        """Whether any stored row is too new for the gateway to have pruned."""
        return False

    def redate(self, now: datetime) -> None:
        """Resets to `now` the stored times that came from a clock that ran ahead."""

    def mark_unlisted(self, row_id: str) -> None:
        """Marks an open row as no longer listed, so that it is not searched for again."""

    def walk_ended(self) -> None:
        """Called when a full walk has stored every row that the gateway lists."""

    def became_fresh(self, feed: Feed) -> None:
        """Called when every change before the feed's `fresh_at` has been stored."""

    def pass_ended(self) -> None:
        """Called after every pass, successful or not, outside any transaction."""
