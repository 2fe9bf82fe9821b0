"""A feed is one list that the API pages through: an endpoint's deliveries, or a log."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias
from zlib import crc32

from sandbox.clock import Instant, span
from sandbox.switches import Order, Switches

# A rank, then the row's serial number to break ties. Both are negated to list the latest first.
Position: TypeAlias = tuple[int, int]

# Beyond this many changed rows, sorting afresh is quicker than moving each one.
MAX_MOVES = 500


class Row(Protocol):
    id: str
    created_at: Instant
    publish_at: Instant

    @property
    def status(self) -> object: ...

    @property
    def last_attempt_at(self) -> Instant | None: ...

    def record(self, switches: Switches) -> Any: ...


@dataclass(slots=True)
class RawRow:
    """A record that is served exactly as it was given, whatever it holds."""

    id: str
    created_at: Instant
    publish_at: Instant
    last_attempt_at: Instant | None
    status: object
    content: Any

    def record(self, switches: Switches) -> Any:
        return self.content


@dataclass
class Listing:
    """The published rows in one order, kept sorted so that a page costs the same at any size."""

    order: Order
    status: str | None
    stale: set[int]
    positions: list[Position] = field(default_factory=list)
    placed: dict[int, Position] = field(default_factory=dict)
    disorder: int = 0

    def refresh(self, rows: dict[int, Row], now: Instant) -> None:
        stale, self.stale = self.stale, set()
        moves = [self._place(serial, rows.get(serial), now) for serial in stale]
        if len(moves) > MAX_MOVES:
            self.positions = sorted(self.placed.values())
            return
        for old, new in moves:
            if old:
                del self.positions[bisect_left(self.positions, old)]
            if new:
                insort(self.positions, new)

    def _place(
        self, serial: int, row: Row | None, now: Instant
    ) -> tuple[Position | None, Position | None]:
        old = self.placed.pop(serial, None)
        if row and row.publish_at > now:
            self.stale.add(serial)
        elif row and self.status in (None, row.status):
            self.placed[serial] = self._position(serial, row)
        return old, self.placed.get(serial)

    def _position(self, serial: int, row: Row) -> Position:
        lag = self.disorder * (serial % 2)
        match self.order:
            case "oldest":
                return row.created_at + lag, serial
            case "newest":
                return -row.created_at - lag, -serial
            case "attempted":
                return -(row.last_attempt_at or row.created_at) - lag, -serial
            case "shuffled":
                return crc32(ascii(row.id).encode()), serial


class Feed:
    pages_served = 0

    def __init__(self) -> None:
        self._serials: dict[str, int] = {}
        self._rows: dict[int, Row] = {}
        self._listings: dict[tuple[Order, str | None], Listing] = {}

    def __iter__(self) -> Iterator[Row]:
        return iter(self._rows.values())

    def get(self, row_id: str) -> Row | None:
        return self._rows.get(self._serials.get(row_id, 0))

    def put(self, row: Row) -> None:
        """Adds a row, replaces the row with the same id, or registers that a row has changed."""
        serial = self._serials.setdefault(row.id, len(self._serials) + 1)
        self._rows[serial] = row
        self._mark_stale(serial)

    def remove(self, row_id: str) -> None:
        del self._rows[self._serials[row_id]]
        self._mark_stale(self._serials[row_id])

    def positions(
        self, order: Order, status: str | None, now: Instant, disorder: float = 0
    ) -> list[Position]:
        listing = self._listings.get((order, status))
        if listing is None or listing.disorder != span(disorder):
            listing = Listing(order, status, stale=set(self._rows), disorder=span(disorder))
            self._listings[order, status] = listing
        listing.refresh(self._rows, now)
        return listing.positions

    def records(self, positions: list[Position], switches: Switches) -> list[Any]:
        return [self._rows[abs(serial)].record(switches) for _, serial in positions]

    def _mark_stale(self, serial: int) -> None:
        for listing in self._listings.values():
            listing.stale.add(serial)
