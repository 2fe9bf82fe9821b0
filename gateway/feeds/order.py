"""The orders in which the gateway might list a feed, and how to tell them apart."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple, Protocol

from django.db import models
from django.utils.translation import gettext_lazy as _

# A shorter list can look ordered by chance, and costs a single request to read whole.
MIN_ROWS_TO_TRUST_ORDER = 20
# How far from its place a row may be listed, as when two servers stamp rows for one list.
MAX_DISORDER = timedelta(minutes=1)
# In a shorter page, all rows but one can be in order by chance.
MIN_ROWS_TO_ALLOW_STRAY = 6


class Row(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def created_at(self) -> datetime: ...
    @property
    def last_attempt_at(self) -> datetime | None: ...


class Position(NamedTuple):
    id: str
    created_at: datetime
    last_attempt_at: datetime | None
    first_seen_at: datetime


class Order(models.TextChoices):
    # If two orders fit, the first listed here is used: its reads also cover the second.
    ATTEMPTED = "attempted", _("Latest attempt first")
    NEWEST = "newest", _("Newest first")
    OLDEST = "oldest", _("Oldest first")

    def time_of(self, row: Row) -> datetime:
        if self is Order.ATTEMPTED:
            return row.last_attempt_at or row.created_at
        return row.created_at

    def lists_before(self, one: datetime, other: datetime) -> bool:
        return one < other if self is Order.OLDEST else one > other

    def fits(self, page: Sequence[Row], *, strays: int = 0) -> bool:
        """Whether the page is nearly in this order, allowing `strays` (0 or 1) misplaced rows."""
        # The place of a row with no attempt is undocumented, so such rows are ignored.
        attempts = [row.last_attempt_at for row in page if row.last_attempt_at]
        times = attempts if attempts and self is Order.ATTEMPTED else [r.created_at for r in page]
        # Rows close in time pass the MAX_DISORDER check in any order, so count directions too.
        backward = sum(self.lists_before(later, earlier) for earlier, later in pairwise(times))
        if not backward:
            return True
        forward = sum(self.lists_before(earlier, later) for earlier, later in pairwise(times))
        if backward > 3 * forward + 2:
            return False
        clash = self._first_clash(times)
        if clash and strays:
            return any(not self._first_clash(times[:n] + times[n + 1 :]) for n in clash)
        return not clash

    def _first_clash(self, times: list[datetime]) -> tuple[int, int] | None:
        """Returns the indexes of the first two times out of order by over MAX_DISORDER."""
        furthest = 0
        for index, time in enumerate(times):
            if not self.lists_before(time, times[furthest]):
                furthest = index
            elif abs(time - times[furthest]) > MAX_DISORDER:
                return furthest, index
        return None


def narrow(orders: Iterable[str], page: Sequence[Row]) -> list[str]:
    """Returns the orders that the page does not rule out."""
    fitting = [order for order in Order if order.fits(page)]
    # Allow one misplaced row only if no order fits: ATTEMPTED may explain a retried row.
    if not fitting and len(page) >= MIN_ROWS_TO_ALLOW_STRAY:
        fitting = [order for order in Order if order.fits(page, strays=1)]
    return [order for order in orders if order in fitting]


def leading(orders: Sequence[str], rows_seen: int) -> Order | None:
    """Returns the order to read by, or None until it is known which end has the newest rows."""
    if rows_seen < MIN_ROWS_TO_TRUST_ORDER or (Order.OLDEST in orders and len(orders) > 1):
        return None
    return next((order for order in Order if order in orders), None)
