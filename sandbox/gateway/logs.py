"""The action log and the request log."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from sandbox.clock import Instant, iso
from sandbox.gateway.shapes import reshape
from sandbox.gateway.state import Gateway
from sandbox.switches import Switches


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
    """A row that is dated in the past is history, and shows at once."""
    return LogRow(row_id, at or gateway.now, at or gateway.publish_at, content, shape_switch)
