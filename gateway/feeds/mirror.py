"""What the feed walker needs from the app that keeps a feed's rows."""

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
    changed: set[str]
    """The ids of the rows that were new or different."""

    closed_early: bool = False
    """A row closed though it was not due, so any other open row may have too."""

    own_reads: int = 0
    """How many of the rows were left out as records of our own reads."""


class Mirror(ABC, Generic[R]):
    key: str
    path: str
    interval: timedelta
    fields: Mapping[str, str] = ENVELOPE_FIELDS
    possible_orders: Sequence[Order] = (Order.NEWEST, Order.OLDEST)

    @abstractmethod
    def read(self, raw: Any) -> R:
        """Validate and redact one record, or raise UnreadableError."""

    @abstractmethod
    def store(self, records: Sequence[R], feed: Feed) -> Stored:
        """Keep one page. Runs in a transaction, and never twice at once for a feed."""

    def is_newer(self, row: R, other: R) -> bool:
        """Of two listings of one id, whether `row` shows a later state."""
        return False

    def each_once(self, rows: Iterable[R]) -> list[R]:
        """The latest state of each row, in the place where that was first listed."""
        by_id: dict[str, R] = {}
        for row in rows:
            if row.id in by_id and self.is_newer(row, by_id[row.id]):
                del by_id[row.id]
            by_id.setdefault(row.id, row)
        return list(by_id.values())

    def open_rows(self, *, due_by: datetime | None = None) -> list[Position]:
        """The rows that can still change: all of them, or those expected to by then."""
        return []

    def resting_row(self, now: datetime) -> Position | None:
        """The oldest open row that is not due."""
        return None

    def misdated_rows(self, now: datetime) -> list[Position]:
        """A few rows that are dated in the future, which the gateway may yet correct."""
        return []

    def has_recent_rows(self, now: datetime) -> bool:
        """Whether it holds a row that is too new for the gateway to have pruned."""
        return False

    def redate(self, now: datetime) -> None:
        """Bring back to `now` whatever was stamped by a clock that ran ahead."""

    def lose(self, row_id: str) -> None:
        """Note that an open row is no longer listed, so that it is not looked for again."""

    def walk_ended(self) -> None:
        """Every row that the gateway lists has been stored since the walk began."""

    def became_fresh(self, feed: Feed) -> None:
        """Every change before the feed's `fresh_at` has been stored."""

    def pass_ended(self, feed: Feed) -> None:
        """Whether or not it succeeded. Runs outside any transaction."""
