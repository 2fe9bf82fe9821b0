"""Sends one HTTP request to the gateway and reads the reply, in bounded time and memory."""

import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.parse import urlencode

import httpx
from django.conf import settings
from django.utils.translation import gettext_noop

from gateway import parsing
from gateway.errors import Failure, NoReplyError, NotSentError, describe
from gateway.redaction import redact_secrets
from gateway.schemas import MAX_ID_LENGTH, dig

MAX_REPLY_BYTES = 16 * 1024 * 1024
HEADERS = {"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": "Waybill"}


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx.Headers
    data: Any  # None unless the body is JSON

    @property
    def request_id(self) -> str:
        found = dig(self.data, "request_id") or dig(self.data, "error.request_id")
        return _id(found or self.headers.get("X-Request-Id"))

    @property
    def delivery_id(self) -> str:
        return _id(dig(self.data, "delivery_id"))

    @property
    def sent_at(self) -> datetime | None:
        """The reply's `Date` header, which is by the gateway's clock."""
        try:
            return parsedate_to_datetime(self.headers.get("Date", ""))
        except (ValueError, OverflowError):
            return None


@cache
def _http() -> httpx.Client:
    # Every person's requests share this client, so it must not store cookies.
    return httpx.Client(cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])))


def exchange(
    method: str, path: str, *, query: Mapping[str, Any] | None, body: Any, headers: dict[str, str]
) -> Reply:
    timeout = settings.GATEWAY_TIMEOUT
    deadline = time.monotonic() + timeout
    # Not `build_request`, which would parse the URL and the headers a second time.
    request = httpx.Request(
        method,
        settings.GATEWAY_URL + path + (f"?{urlencode(query)}" if query else ""),
        json=body,
        headers=HEADERS | headers,
        extensions={"timeout": httpx.Timeout(timeout).as_dict()},
    )
    # `from None` drops httpx's errors, because they hold the request and its tokens.
    try:
        with closing(_http().send(request, stream=True)) as response:
            content = _read_body(response, deadline)
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout) as error:
        message = gettext_noop("The gateway could not be reached.")
        failure = Failure(code="unreachable", message=message, detail=describe(error))
        raise NotSentError(failure, retryable=True) from None
    except httpx.TimeoutException:
        message = gettext_noop("The gateway did not answer in time.")
        raise NoReplyError(Failure(code="timeout", message=message), retryable=True) from None
    except httpx.HTTPError:
        message = gettext_noop("The connection broke before the gateway had answered.")
        raise NoReplyError(Failure(code="dropped", message=message), retryable=True) from None
    return Reply(response.status_code, response.headers, parsing.json_or_none(content))


def _read_body(response: httpx.Response, deadline: float) -> bytes:
    content = bytearray()
    # Raw, because httpx would inflate a small reply to any size before we could measure it.
    for chunk in response.iter_raw():
        content += chunk
        # httpx times each read by itself, so a reply that trickles would never time out.
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("past the deadline")
        if len(content) > MAX_REPLY_BYTES:
            raise parsing.too_large()
    is_gzip = response.headers.get("Content-Encoding", "").lower() == "gzip"
    return parsing.inflate(bytes(content), MAX_REPLY_BYTES) if is_gzip else bytes(content)


def _id(value: Any) -> str:
    return redact_secrets(str(value or ""))[:MAX_ID_LENGTH]
