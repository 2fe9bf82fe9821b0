"""The gateway's client. Every request to the gateway goes through it."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

import httpx
import stamina
from django.conf import settings
from django.dispatch import Signal
from django.utils import timezone
from django.utils.translation import gettext_noop

from gateway import pacing, parsing
from gateway.errors import Failure, GatewayError, NoReplyError, RefusedError, describe
from gateway.redaction import redact
from gateway.schemas import ENVELOPE_FIELDS, dig
from gateway.transport import Reply, exchange
from gateway.truncation import cut_record

ACTIONS_PATH = "/v1/bo/reports/action-logs"
REQUESTS_PATH = "/v1/bo/logs"

MAX_READ_TRIES = 3
MAX_READ_WAIT = 5
MAX_RETRY_AFTER = 3600
# How far our time for a read may differ from the time in the gateway's request log.
MAX_READ_DRIFT = timedelta(seconds=3)

# Returns an access token. Its argument is the token that was just refused, or None.
TokenSource = Callable[[str | None], str]

# Sent after requests are made, with `calls`: a list of Call.
called = Signal()


@dataclass(frozen=True, kw_only=True)
class Call:
    """A request that Waybill made and its result, redacted."""

    at: datetime
    method: str
    path: str
    duration_ms: int
    status: int | None
    request_id: str
    sent: dict[str, Any]
    received: Any
    failure: Failure | None
    is_routine: bool  # a successful read


@dataclass(frozen=True)
class Page:
    records: list[Any]
    next_cursor: str | None  # None on the last page
    reply: Reply


def deliveries_path(endpoint_id: str) -> str:
    return f"/v1/bo/webhooks/{quote(endpoint_id, safe='')}/deliveries"


def resend_path(endpoint_id: str, delivery_id: str) -> str:
    return f"{deliveries_path(endpoint_id)}/{quote(delivery_id, safe='')}/resend"


def replay_path(endpoint_id: str) -> str:
    return f"/v1/bo/webhooks/{quote(endpoint_id, safe='')}/replay"


class Client:
    def __init__(self, token_source: TokenSource, *, has_database: bool = True) -> None:
        self.has_database = has_database  # without one, reads are neither paced nor recorded
        self._token_source = token_source
        self._token: str | None = None
        self._batch: list[Call] | None = None

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Sends one `called` signal for the whole block, since storing each call alone is slow."""
        self._batch = []
        try:
            yield
        finally:
            calls, self._batch = self._batch, None
            called.send(Client, calls=calls)

    def page(
        self,
        path: str,
        cursor: str | None = None,
        *,
        envelope: Mapping[str, str] = ENVELOPE_FIELDS,
        params: Mapping[str, str | int] | None = None,
    ) -> Page:
        query = {"limit": settings.GATEWAY_PAGE_SIZE, **(params or {})}
        if cursor:
            query[settings.GATEWAY_CURSOR_PARAM] = cursor

        @stamina.retry(
            on=_should_read_again, attempts=MAX_READ_TRIES, timeout=settings.GATEWAY_TIMEOUT
        )
        def read() -> Page:
            return _parse_page(self._request("GET", path, query=query), envelope)

        return read()

    def command(self, path: str, body: dict[str, Any] | None, *, key: str, step_up: str) -> Reply:
        """Sends a resend or replay once. The caller decides whether to repeat it with the key."""
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": key,
            "X-PG-Step-Up-Token": step_up,
        }
        return self._request("POST", path, body=body, headers=headers)

    def _request(self, method: str, path: str, **parts: Any) -> Reply:
        self._token = self._token or self._token_source(None)
        try:
            return self._call(method, path, **parts)
        except RefusedError as error:
            if error.status != 401:
                raise
            refused, self._token = self._token, self._token_source(self._token)
            if self._token == refused:
                raise
        return self._call(method, path, **parts)

    def _call(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: dict[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        is_read = method == "GET"
        if is_read and self.has_database:
            pacing.wait_for_turn()
        headers = {"Authorization": f"Bearer {self._token}", **(headers or {})}
        at, started = timezone.now(), time.monotonic()
        reply = failure = None
        try:
            reply = exchange(method, path, query=query, body=body, headers=headers)
            if not httpx.codes.is_success(reply.status):
                raise _refusal(reply)
            return reply
        except GatewayError as error:
            failure = error.failure
            raise
        finally:
            sent = {"query": query, "body": body, "key": headers.get("Idempotency-Key")}
            is_routine = is_read and not failure
            if is_routine and reply and not reply.request_id:
                at = _gateway_time(at, reply)
            call = Call(
                at=at,
                method=method,
                path=path,
                duration_ms=round((time.monotonic() - started) * 1000),
                status=reply.status if reply else None,
                request_id=reply.request_id if reply else "",
                sent={} if is_routine else redact({name: v for name, v in sent.items() if v}),
                received=cut_record(redact(reply.data)) if reply and not is_routine else None,
                failure=failure,
                is_routine=is_routine,
            )
            if self.has_database:
                self._report(call)

    def _report(self, call: Call) -> None:
        if self._batch is None:
            called.send(Client, calls=[call])
        else:
            self._batch.append(call)


def _gateway_time(at: datetime, reply: Reply) -> datetime:
    """Returns a read's time by the gateway's clock, to match the read in the gateway's log."""
    sent_at = reply.sent_at
    if sent_at and timezone.is_aware(sent_at) and abs(sent_at - at) > MAX_READ_DRIFT / 2:
        return sent_at
    return at


def _refusal(reply: Reply) -> RefusedError:
    def error_field(name: str) -> str:
        return describe(dig(reply.data, f"error.{name}") or "")

    failure = Failure(
        code=error_field("code") or "http_error",
        message=error_field("message") or gettext_noop("The gateway answered with an error."),
        message_th=error_field("message_th"),
        status=reply.status,
        request_id=reply.request_id,
    )
    is_temporary = reply.status >= 500 or reply.status in (408, 429)
    wait = dig(reply.data, "error.retry_after_seconds") or reply.headers.get("Retry-After")
    return RefusedError(
        failure,
        retryable=is_temporary or dig(reply.data, "error.retryable") is True,
        retry_after=_parse_retry_after(wait),
    )


def _parse_page(reply: Reply, envelope: Mapping[str, str]) -> Page:
    records = dig(reply.data, envelope["records"])
    has_more = dig(reply.data, envelope["has_more"])
    cursor = dig(reply.data, envelope["next_cursor"])
    is_last = has_more is False
    if isinstance(records, list) and len(records) > parsing.MAX_RECORDS:
        raise parsing.too_large()
    if isinstance(records, list) and (is_last or (cursor and str(cursor).isprintable())):
        return Page(records, None if is_last else str(cursor), reply)
    keys = ", ".join(reply.data) if isinstance(reply.data, dict) else ""
    failure = Failure(
        code="not_a_page",
        message=gettext_noop("The gateway's reply is not a page of records."),
        detail=describe(keys),
        status=reply.status,
        request_id=reply.request_id,
    )
    raise NoReplyError(failure, retryable=reply.data is None)


def _should_read_again(error: BaseException) -> bool | float:
    """Tells stamina whether to repeat a failed read, or how many seconds to wait first."""
    if not isinstance(error, GatewayError) or not error.retryable:
        return False
    if error.retry_after and error.retry_after > MAX_READ_WAIT:
        return False
    return error.retry_after or True


def _parse_retry_after(value: Any) -> float | None:
    try:
        seconds = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return min(seconds, MAX_RETRY_AFTER) if math.isfinite(seconds) and seconds > 0 else None
