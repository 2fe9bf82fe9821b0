"""The orders in which the gateway might list a feed, and how to tell them apart."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple, Protocol

from django.db import models
from django.utils.translation import gettext_lazy as _

# A shorter list can look ordered by chance, and costs a single request to read whole.
ROWS_TO_TRUST_AN_ORDER = 20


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


class Order(models.TextChoices):
    # While two orders fit, the earlier one here leads: its reads are right under the next too.
    ATTEMPTED = "attempted", _("Latest attempt first")
    NEWEST = "newest", _("Newest first")
    OLDEST = "oldest", _("Oldest first")

    def time_of(self, row: Row) -> datetime:
        if self is Order.ATTEMPTED:
            return row.last_attempt_at or row.created_at
        return row.created_at

    def lists_before(self, one: datetime, other: datetime) -> bool:
        return one < other if self is Order.OLDEST else one > other

    def fits(self, page: Sequence[Row]) -> bool:
        # Where rows with no attempt go among the others is anyone's guess, so that proves nothing.
        attempts = [row.last_attempt_at for row in page if row.last_attempt_at]
        times = attempts if attempts and self is Order.ATTEMPTED else [r.created_at for r in page]
        return not any(self.lists_before(later, earlier) for earlier, later in pairwise(times))


def narrow(orders: Iterable[str], page: Sequence[Row]) -> list[str]:
    """Those of the orders that the page leaves possible."""
    return [order for order in orders if Order(order).fits(page)]


def leading(orders: Sequence[str], rows_seen: int) -> Order | None:
    """The order to read by, or None while it is not even known which end is the new one."""
    if rows_seen < ROWS_TO_TRUST_AN_ORDER or (Order.OLDEST in orders and len(orders) > 1):
        return None
    return next((order for order in Order if order in orders), None)
