"""One attempt, over real HTTP."""

import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from sandbox.clock import span
from sandbox.gateway.deliveries import Delivery, Outcome

CONNECT_SECONDS = 5
FIRST_BYTE_SECONDS = 10
TOTAL_SECONDS = 15
KEPT_BYTES = 8192


def headers(delivery: Delivery, signature: str) -> dict[str, str]:
    return {
        "Content-Type": "application/json; charset=utf-8",
        "User-Agent": "PG-Webhooks/1.0",
        "X-PG-Signature": signature,
        "X-PG-Event-Id": delivery.event.id,
        "X-PG-Event-Type": delivery.event.type,
        "X-PG-Delivery-Id": delivery.id,
        "X-PG-Attempt": str(delivery.next_attempt),
        "X-PG-Api-Version": "2026-08-01",
        "X-PG-Livemode": "true",
        **({"X-PG-Resend": "manual"} if delivery.is_resend else {}),
    }


def post(url: str, headers: dict[str, str], body: bytes) -> Outcome:
    started = time.monotonic()
    outcome = _exchange(url, headers, body, deadline=started + TOTAL_SECONDS)
    return outcome._replace(duration_ms=span(time.monotonic() - started))


def timed_out(duration_ms: int | None = None) -> Outcome:
    return Outcome(504, "upstream request timeout", duration_ms, "response_timeout")


def excerpt(body: bytes) -> str:
    try:
        return body[:KEPT_BYTES].decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return body[:KEPT_BYTES].decode(errors="replace")


def _exchange(url: str, headers: dict[str, str], body: bytes, deadline: float) -> Outcome:
    address = urlsplit(url)
    with closing(HTTPConnection(address.netloc, timeout=CONNECT_SECONDS)) as connection:
        try:
            connection.connect()
        except TimeoutError:
            return Outcome(error="connect_timeout")
        except OSError:
            return Outcome(error="connection_refused")
        try:
            socket = connection.sock
            socket.settimeout(FIRST_BYTE_SECONDS)
            connection.request("POST", address.path, body, headers)
            response = connection.getresponse()
            if not response.isclosed():
                socket.settimeout(max(deadline - time.monotonic(), 0.001))
            return Outcome(response.status, excerpt(response.read(KEPT_BYTES)))
        except TimeoutError:
            return timed_out()
        except (HTTPException, OSError):
            return Outcome(error="connection_reset")
