"""Verbs that write records directly: many at once, or one of any shape."""

from collections.abc import Callable
from typing import Any

from sandbox import clock
from sandbox.control import backlog
from sandbox.control.lookups import (
    ControlError,
    Count,
    Moment,
    Quantity,
    find_endpoint,
    find_feed,
    world,
)
from sandbox.demo import office
from sandbox.gateway.feeds import RawRow
from sandbox.gateway.logs import read_path
from sandbox.gateway.state import Gateway
from sandbox.runtime import DEFAULT_ENDPOINT


def load(
    count: Count,
    endpoint: str = DEFAULT_ENDPOINT,
    days: Quantity = 30,
    pending: Count = 0,
    pending_days: Quantity = 4,
) -> None:
    backlog.load(world(), find_endpoint(endpoint), count, days, pending, pending_days)


def load_actions(count: Count, days: Quantity = 30) -> None:
    _fill(office.staff_action, count, days)


def load_requests(count: Count, days: Quantity = 30) -> None:
    _fill(office.merchant_request, count, days)


def put(feed: str, record: Any, publish_at: Moment | None = None) -> None:
    gateway = world().gateway
    shapes = {
        "actions": gateway.switches.action_fields,
        "requests": gateway.switches.request_fields,
    }

    def read(path: str) -> Any:
        return read_path(record, shapes.get(feed, {}).get(path, path))

    row_id = read("request_id" if feed == "requests" else "id")
    row = RawRow(
        id=gateway.new_id("raw") if row_id is None else str(row_id),
        created_at=clock.parse(read("created_at")) or gateway.now,
        publish_at=clock.instant(publish_at) + world().skew if publish_at else 0,
        last_attempt_at=None if feed in shapes else clock.parse(read("last_attempt_at")),
        status=read("status"),
        content=record,
    )
    find_feed(feed).put(row)


def remove(feed: str, id: str) -> None:  # noqa: A002
    if find_feed(feed).get(id) is None:
        raise ControlError(f"{feed} has no row {id!r}.")
    find_feed(feed).remove(id)


def _fill(write: Callable[[Gateway, clock.Instant], object], count: int, days: float) -> None:
    gateway = world().gateway
    for at in backlog.spread(count, days * clock.DAY, gateway.now):
        write(gateway, at)
