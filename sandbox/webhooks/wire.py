"""Sends one attempt over real HTTP, with the gateway's headers and timeouts."""

import time
from functools import cache

import httpx

from sandbox.clock import span
from sandbox.gateway.deliveries import Delivery, Outcome

CONNECT_TIMEOUT = 5
FIRST_BYTE_TIMEOUT = 10
TOTAL_TIMEOUT = 15
MAX_EXCERPT_BYTES = 8192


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
    outcome = _exchange(url, headers, body, deadline=started + TOTAL_TIMEOUT)
    return outcome._replace(duration_ms=span(time.monotonic() - started))


def timed_out(duration_ms: int | None = None) -> Outcome:
    return Outcome(504, "upstream request timeout", duration_ms, "response_timeout")


def excerpt(body: bytes) -> str:
    try:
        return body[:MAX_EXCERPT_BYTES].decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return body[:MAX_EXCERPT_BYTES].decode(errors="replace")


def _exchange(url: str, headers: dict[str, str], body: bytes, deadline: float) -> Outcome:
    kept = b""
    try:
        with _http().stream("POST", url, content=body, headers=headers) as response:
            for chunk in response.iter_raw():
                # httpx times each read by itself, so a trickle would never time out.
                if time.monotonic() > deadline:
                    return timed_out()
                if len(kept := kept + chunk) >= MAX_EXCERPT_BYTES:
                    break
    except httpx.ConnectTimeout:
        return Outcome(error="connect_timeout")
    except httpx.ConnectError:
        return Outcome(error="connection_refused")
    except httpx.TimeoutException:
        return timed_out()
    except httpx.TransportError:
        return Outcome(error="connection_reset")
    return Outcome(response.status_code, excerpt(kept))


@cache
def _http() -> httpx.Client:
    timeout = httpx.Timeout(FIRST_BYTE_TIMEOUT, connect=CONNECT_TIMEOUT)
    return httpx.Client(timeout=timeout, trust_env=False)
