"""The gateway's records, validated and redacted. Nothing raw gets past this module."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from gateway.redaction import redact, redact_secrets, redact_text
from gateway.redaction.originals import Original
from gateway.truncation import MAX_RECORD_LENGTH, cut, cut_record, sha256
from gateway.truncation import canonical as canonical

MAX_ID_LENGTH = 255
MAX_LABEL_LENGTH = 500
# Placeholders such as the year 1 or 9999 would overflow date arithmetic.
YEARS = range(1970, 2400)

# The event that tells the other endpoints of an auto-disable.
DISABLE_NOTICE = "webhook.endpoint.disabled"

ENVELOPE_FIELDS = {"records": "data", "has_more": "has_more", "next_cursor": "next_cursor"}
ACTION_FIELDS = ENVELOPE_FIELDS | {
    "id": "id",
    "created_at": "created_at",
    "actor_id": "actor.id",
    "actor_name": "actor.email",
    "action": "action",
    "target": "target.id",
    "request_id": "request_id",
}
REQUEST_FIELDS = ENVELOPE_FIELDS | {
    "id": "request_id",
    "created_at": "created_at",
    "method": "method",
    "path": "path",
    "status": "status",
    "error_code": "error.code",
    "sent": "request",
    "received": "response",
}

T = TypeVar("T")
Time = Annotated[datetime, msgspec.Meta(tz=True)]
Number = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class UnreadableError(ValueError):
    """A record lacks a field that the mirror needs."""


class DeliveryRecord(msgspec.Struct, kw_only=True):
    id: str
    event_id: str
    event_type: str | None = None
    status: Literal["pending", "delivered", "failed", "canceled"]
    attempt: Number | None = None
    resend: bool | None = None
    created_at: Time
    last_attempt_at: Time | None = None
    next_retry_at: Time | None = None
    response_status: Number | None = None
    response_body_excerpt: str | None = None
    duration_ms: Number | None = None
    error: str | None = None


# Fields that are left empty if they can't be read, so that the delivery is still mirrored.
OPTIONAL_FIELDS = {
    "attempt": Number,
    "next_retry_at": Time,
    "response_status": Number,
    "duration_ms": Number,
    "event_type": str,
    "response_body_excerpt": str,
    "error": str,
}


class LogRecord(msgspec.Struct, kw_only=True):
    """A record of the action log or request log: its redacted body and extracted fields."""

    id: str
    created_at: datetime
    body: str
    whole_digest: str  # of the body before truncation
    original: Original
    fields: dict[str, str]
    last_attempt_at: None = None


def read_delivery(raw: Any) -> DeliveryRecord:
    try:
        record = _convert(raw, DeliveryRecord)
    except UnreadableError:
        if not isinstance(raw, dict):
            raise
        details = {
            name: _read_optional(raw.get(name), kind) for name, kind in OPTIONAL_FIELDS.items()
        }
        record = _convert(raw | details, DeliveryRecord)
    _read_id(record.id, "id")
    _read_id(record.event_id, "event_id")
    _check_years(record.created_at, record.last_attempt_at)
    if record.next_retry_at and record.next_retry_at.year not in YEARS:
        record.next_retry_at = None
    record.event_type = _label(record.event_type)
    record.error = _label(record.error)
    record.resend = bool(record.resend)
    record.response_body_excerpt = cut(redact_text(record.response_body_excerpt or ""))
    return record


def read_log_record(raw: Any, paths: Mapping[str, str]) -> LogRecord:
    record_id = _read_id(dig(raw, paths["id"]), paths["id"])
    created_at = _read_time(dig(raw, paths["created_at"]), paths["created_at"])
    body = redact(raw)
    fields = {name: _label(dig(body, path)) for name, path in paths.items()}
    whole = canonical(body)
    return LogRecord(
        id=record_id,
        created_at=created_at,
        body=canonical(cut_record(body)) if len(whole) > MAX_RECORD_LENGTH else whole,
        whole_digest=sha256(whole),
        original=Original(raw),
        fields=fields,
    )


def is_usable_id(text: str) -> bool:
    return 0 < len(text) <= MAX_ID_LENGTH and text.isprintable() and redact_secrets(text) == text


def dig(value: Any, path: str) -> Any:
    """Returns the value at a dotted path, or None."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def stamp(time: datetime) -> str:
    """Formats a time as the gateway does: UTC, with milliseconds."""
    text: str = msgspec.to_builtins(time.astimezone(UTC))  # in a third of `isoformat`'s time
    return f"{text[:23]}Z" if "." in text else f"{text[:19]}.000Z"


def _convert(value: Any, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UnreadableError(_label(error)) from None


def _read_optional(value: Any, kind: Any) -> Any:
    if kind is str:
        return value if value is None or isinstance(value, str) else canonical(redact(value))
    if isinstance(value, float) and math.isfinite(value):
        value = round(value)
    try:
        return _convert(value, kind)
    except UnreadableError:
        return None


def _read_id(value: Any, path: str) -> str:
    text = str(value) if type(value) in (str, int) else ""
    if not is_usable_id(text):
        raise UnreadableError(f"No usable id at `{path}`")
    return text


def _read_time(value: Any, path: str) -> datetime:
    if type(value) in (int, float) and value > 10**11:
        value /= 1000  # as seconds it would be past the year 5000, so it counts milliseconds
    try:
        time: datetime = msgspec.convert(value, Time, strict=False)
    except (msgspec.ValidationError, UnicodeError):
        raise UnreadableError(f"No time with a time zone at `{path}`") from None
    _check_years(time)
    return time.astimezone(UTC)


def _check_years(*times: datetime | None) -> None:
    if any(time and time.year not in YEARS for time in times):
        raise UnreadableError("A time is outside the years 1970 to 2399")


def _label(value: Any) -> str:
    if value is None or isinstance(value, dict | list):
        return ""
    return cut(redact_text(str(value)), MAX_LABEL_LENGTH)
