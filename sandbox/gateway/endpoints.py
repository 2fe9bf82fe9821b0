from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from sandbox.clock import Instant
from sandbox.gateway.deliveries import Delivery
from sandbox.gateway.feeds import Feed


@dataclass(eq=False)
class Outage:
    """An unbroken run of failed attempts."""

    since: Instant
    failed_delivery_ids: set[str] = field(default_factory=set)
    warnings: list[int] = field(default_factory=list)


class Tally(NamedTuple):
    """Counts the attempts in a 24-hour period that begins with the first of them."""

    since: Instant = 0
    successes: int = 0
    failures: int = 0


@dataclass(eq=False)
class Endpoint:
    id: str
    name: str
    enabled_at: Instant
    disabled_at: Instant | None = None
    last_success_at: Instant | None = None
    is_gone: bool = False
    is_deleted: bool = False
    outage: Outage | None = None
    tally: Tally = Tally()  # noqa: RUF009
    feed: Feed = field(default_factory=Feed)
    recent_resends: deque[Instant] = field(default_factory=deque)

    @property
    def is_enabled(self) -> bool:
        return self.disabled_at is None

    def deliveries(self) -> list[Delivery]:
        return [row for row in self.feed if isinstance(row, Delivery)]

    def deliveries_by_event(self) -> defaultdict[str, list[Delivery]]:
        grouped = defaultdict(list)
        for delivery in self.deliveries():
            grouped[delivery.event.id].append(delivery)
        return grouped
