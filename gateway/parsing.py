"""Parsing a reply in bounded memory. Three bytes of JSON can take seventy as a Python object."""

import json
import zlib
from typing import Any

from django.utils.translation import gettext_noop

from gateway.errors import Failure, NoReplyError

MAX_VALUES = 500_000
MAX_RECORDS = 10_000
MAX_LEVELS = 200


def too_large() -> NoReplyError:
    message = gettext_noop("The gateway's reply is too large to read. Lower GATEWAY_PAGE_SIZE.")
    return NoReplyError(Failure(code="reply_too_large", message=message))


def inflate(compressed: bytes, max_bytes: int) -> bytes:
    """Decompresses a gzip body. Returns no bytes if the body is not valid gzip."""
    try:
        content = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(compressed, max_bytes + 1)
    except zlib.error:
        return b""
    if len(content) > max_bytes:
        raise too_large()
    return content


def max_value_count(content: bytes) -> int:
    """Returns an upper bound on the number of JSON values, without parsing."""
    return 1 + sum(map(content.count, (b",", b"[", b"{")))


def json_or_none(content: bytes) -> Any:
    if max_value_count(content) > MAX_VALUES:
        raise too_large()
    try:
        data = json.loads(content.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    may_be_deep = content.count(b"[") + content.count(b"{") >= MAX_LEVELS
    return None if may_be_deep and _is_too_deep(data) else data


def _is_too_deep(data: Any) -> bool:
    """Whether nesting exceeds MAX_LEVELS. The parser's own limit varies with Python's stack."""
    level = [data]
    for _ in range(MAX_LEVELS):
        level = [
            inner
            for outer in level
            if isinstance(outer, dict | list)
            for inner in (outer.values() if isinstance(outer, dict) else outer)
        ]
        if not level:
            return False
    return True
