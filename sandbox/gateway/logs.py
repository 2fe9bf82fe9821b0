"""The action log and the request log. Their real shape is unknown, so fields can be moved."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from sandbox.clock import Instant, iso
from sandbox.gateway.state import Gateway
from sandbox.switches import Switches


class Caller(NamedTuple):
    """Who asked for an action, and in which request."""

    subject: str
    email: str | None = None
    request_id: str | None = None
    idempotency_key: str | None = None


SYSTEM = Caller("system")
MISSING = object()


@dataclass(slots=True)
class LogRow:
    id: str
    created_at: Instant
    publish_at: Instant
    content: dict[str, Any]
    shape_switch: str
    status: ClassVar[None] = None
    last_attempt_at: ClassVar[None] = None

    def record(self, switches: Switches) -> dict[str, Any]:
        moves = getattr(switches, self.shape_switch)
        return reshape(self.content, moves) if moves else self.content


def log_action(
    gateway: Gateway,
    caller: Caller,
    action: str,
    target_id: str,
    *,
    at: Instant | None = None,
    **more: Any,
) -> None:
    row_id = gateway.new_id("act", at)
    content = {
        "id": row_id,
        "created_at": iso(at or gateway.now),
        "actor": {"id": caller.subject, "email": caller.email},
        "action": action,
        "target": {"id": target_id},
        "request_id": caller.request_id,
        "details": {},
    }
    gateway.actions.put(_row(gateway, row_id, at, content | more, "action_fields"))


def log_request(
    gateway: Gateway,
    request_id: str,
    method: str,
    path: str,
    status: int,
    *,
    request: Any,
    response: dict[str, Any],
    at: Instant | None = None,
) -> None:
    content = {
        "request_id": request_id,
        "created_at": iso(at or gateway.now),
        "method": method,
        "path": path,
        "status": status,
        "error": {"code": response["error"]["code"]} if "error" in response else None,
        "request": request,
        "response": response,
    }
    gateway.requests.put(_row(gateway, request_id, at, content, "request_fields"))


def _row(
    gateway: Gateway, row_id: str, at: Instant | None, content: dict[str, Any], shape_switch: str
) -> LogRow:
    """Builds a log row. A row dated in the past is published at once, with no delay."""
    return LogRow(row_id, at or gateway.now, at or gateway.publish_at, content, shape_switch)


def read_path(record: Any, path: str) -> Any:
    for key in path.split("."):
        record = record.get(key) if isinstance(record, dict) else None
    return record


def reshape(content: dict[str, Any], moves: dict[str, str]) -> dict[str, Any]:
    """Returns a copy of a record with its fields moved, each from one dotted path to another."""
    record = deepcopy(content)
    # Remove every field before placing any, so that two fields can trade places.
    values = {new: _take(record, old.split(".")) for old, new in moves.items()}
    for path, value in values.items():
        if value is not MISSING:
            _place(record, path.split("."), value)
    return record


def _take(record: Any, keys: list[str]) -> Any:
    key, *rest = keys
    if not isinstance(record, dict) or key not in record:
        return MISSING
    if not rest:
        return record.pop(key)
    value = _take(record[key], rest)
    if record[key] == {}:
        del record[key]
    return value


def _place(record: dict[str, Any], keys: list[str], value: Any) -> None:
    for key in keys[:-1]:
        if not isinstance(record.get(key), dict):
            record[key] = {}
        record = record[key]
    record[keys[-1]] = value
