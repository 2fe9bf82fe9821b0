"""One HTTP exchange with the provider, bounded in time and size."""

import json
import time
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx

TIMEOUT = 10
MAX_REPLY_BYTES = 1024 * 1024


class NoReplyError(Exception):
    pass


def fetch(method: str, url: str, **parts: Any) -> tuple[int, dict[str, Any]]:
    """Returns the status and the JSON object in the body, or {} for any other body."""
    deadline, content = time.monotonic() + TIMEOUT, bytearray()
    try:
        with _http().stream(method, url, timeout=TIMEOUT, **parts) as response:
            for chunk in response.iter_raw():
                content += chunk
                # httpx times each read by itself, so a trickle would outlast a refresh's lease.
                if time.monotonic() > deadline or len(content) > MAX_REPLY_BYTES:
                    raise NoReplyError
    except (httpx.HTTPError, httpx.InvalidURL):
        raise NoReplyError from None  # httpx's error holds the request, and so its secrets
    try:
        data = json.loads(content)
    except (ValueError, RecursionError):
        data = None
    return response.status_code, data if isinstance(data, dict) else {}


@cache
def _http() -> httpx.Client:
    # The client is shared, so a cookie from one person's call must not go out with another's.
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    # No compression, because httpx would inflate a reply to any size before we could measure it.
    headers = {"Accept": "application/json", "Accept-Encoding": "identity"}
    return httpx.Client(headers=headers, cookies=no_cookies)
