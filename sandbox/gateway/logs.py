"""The action log and the request log."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from sandbox.clock import Instant, iso
from sandbox.gateway.state import Gateway
from sandbox.switches import Switches

MISSING = object()


class Caller(NamedTuple):
    """Who asked for an action, and in which request."""

    subject: str
    email: str | None = None
    request_id: str | None = None
    idempotency_key: str | None = None


SYSTEM = Caller("system")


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
        return _reshape(self.content, moves) if moves else self.content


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
    row = LogRow(
        row_id, at or gateway.now, at or gateway.publish_at, content | more, "action_fields"
    )
    gateway.actions.put(row)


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
    row = LogRow(request_id, at or gateway.now, at or gateway.publish_at, content, "request_fields")
    gateway.requests.put(row)


def read_path(record: Any, path: str) -> Any:
    for key in path.split("."):
        record = record.get(key) if isinstance(record, dict) else None
    return record


def _reshape(content: dict[str, Any], moves: dict[str, str]) -> dict[str, Any]:
    record = deepcopy(content)
    # All are taken out before any is put back, so that two fields can trade places.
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
