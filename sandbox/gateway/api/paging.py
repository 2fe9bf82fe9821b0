"""Pages of a feed, and the cursors between them."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

import msgspec
from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode

from sandbox.clock import MINUTE, SECOND, Instant, span
from sandbox.gateway.errors import ApiError
from sandbox.gateway.feeds import Feed, Position
from sandbox.gateway.state import Gateway
from sandbox.switches import Order

DEFAULT_LIMIT = 50
TOP: Position = (-(2**62), 0)


class Cursor(msgspec.Struct, array_like=True):
    order: str
    after: Position
    offset: int
    issued_at: Instant
    follows_empty_page: bool = False


def page(
    gateway: Gateway,
    feed: Feed,
    query: Mapping[str, Any],
    order: Order,
    *,
    status: str | None = None,
    key: str = "data",
) -> dict[str, Any]:
    switches = gateway.switches
    count_read(gateway)
    positions = feed.positions(order, status, gateway.now, switches.disorder)
    start = 0
    if cursor := read_cursor(gateway, query, order):
        is_keyset = switches.cursor_kind == "keyset"
        start = bisect_right(positions, cursor.after) if is_keyset else cursor.offset
    end = start + read_limit(gateway, query)
    feed.pages_served += 1
    every = switches.empty_page_every
    if every and feed.pages_served % every == 0 and not (cursor and cursor.follows_empty_page):
        end = start
    following = None
    if end < len(positions):
        after = positions[end - 1] if end else TOP
        following = Cursor(order, after, end, gateway.now, follows_empty_page=end == start)
    records = feed.records(positions[start:end], switches)
    if switches.repeats_ids and records:
        records.append(before_first_attempt(records[0]))
    return envelope(records, following, key)


def count_read(gateway: Gateway) -> None:
    """Counts a read against the limit that all lists share, which resets on the minute."""
    minute, elapsed = divmod(gateway.now, MINUTE)
    reads = gateway.reads[1] if gateway.reads[0] == minute else 0
    if limit := gateway.switches.reads_per_minute:
        if reads >= limit:
            raise ApiError("rate_limited", retry_after=(MINUTE - elapsed) / SECOND)
        gateway.reads = minute, reads + 1


def before_first_attempt(record: Any) -> Any:
    """Returns a delivery as it was before its first attempt. Other records are unchanged."""
    if not isinstance(record, dict) or not record.get("last_attempt_at"):
        return record
    answer = ["last_attempt_at", "response_status", "response_body_excerpt", "duration_ms", "error"]
    untried = {"status": "pending", "attempt": 0, "next_retry_at": record.get("created_at")}
    return record | dict.fromkeys(answer) | untried


def envelope(records: list[Any], following: Cursor | None, key: str = "data") -> dict[str, Any]:
    text = following and urlsafe_base64_encode(msgspec.msgpack.encode(following))
    return {key: records, "has_more": following is not None, "next_cursor": text}


def read_limit(gateway: Gateway, query: Mapping[str, Any]) -> int:
    limit = read_number(query, "limit", default=DEFAULT_LIMIT, minimum=1)
    return min(limit, gateway.switches.max_page_size)


def read_number(query: Mapping[str, Any], name: str, *, default: int, minimum: int) -> int:
    try:
        number = int(query.get(name, default))
    except ValueError:
        raise ApiError("invalid_parameter", parameter=name) from None
    if number < minimum:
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
