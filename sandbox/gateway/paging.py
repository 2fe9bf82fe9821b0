"""Pages of a feed, and the cursors between them."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

import msgspec
from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode

from sandbox.clock import Instant, span
from sandbox.gateway.errors import ApiError
from sandbox.gateway.feeds import Feed, Position
from sandbox.gateway.state import Gateway
from sandbox.switches import Order

DEFAULT_LIMIT = 50


class Cursor(msgspec.Struct, array_like=True):
    order: str
    after: Position
    offset: int
    issued_at: Instant


def page(
    gateway: Gateway,
    feed: Feed,
    query: Mapping[str, Any],
    order: Order,
    *,
    status: str | None = None,
    key: str = "data",
) -> dict[str, Any]:
    positions = feed.positions(order, status, gateway.now)
    start = 0
    if cursor := read_cursor(gateway, query, order):
        is_keyset = gateway.switches.cursor_kind == "keyset"
        start = bisect_right(positions, cursor.after) if is_keyset else cursor.offset
    end = start + read_limit(gateway, query)
    has_more = end < len(positions)
    following = Cursor(order, positions[end - 1], end, gateway.now) if has_more else None
    return envelope(feed.records(positions[start:end], gateway.switches), following, key)


def envelope(records: list[Any], following: Cursor | None, key: str = "data") -> dict[str, Any]:
    text = following and urlsafe_base64_encode(msgspec.msgpack.encode(following))
    return {key: records, "has_more": following is not None, "next_cursor": text}


def read_limit(gateway: Gateway, query: Mapping[str, Any]) -> int:
    limit = read_number(query, "limit", default=DEFAULT_LIMIT, least=1)
    return min(limit, gateway.switches.max_page_size)


def read_number(query: Mapping[str, Any], name: str, *, default: int, least: int) -> int:
    try:
        number = int(query.get(name, default))
    except ValueError:
        raise ApiError("invalid_parameter", parameter=name) from None
    if number < least:
        raise ApiError("invalid_parameter", parameter=name)
    return number


def read_cursor(gateway: Gateway, query: Mapping[str, Any], order: str) -> Cursor | None:
    text = query.get(gateway.switches.cursor_param)
    if not text:
        return None
    try:
        cursor = msgspec.msgpack.decode(urlsafe_base64_decode(text), type=Cursor)
    except (ValueError, msgspec.DecodeError):
        raise ApiError("invalid_cursor") from None
    life = gateway.switches.cursor_ttl
    if cursor.order != order or (life is not None and gateway.now >= cursor.issued_at + span(life)):
        raise ApiError("invalid_cursor")
    return cursor
