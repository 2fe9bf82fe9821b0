"""Every refusal that the API can give, and the envelope that carries it."""

import tomllib
from pathlib import Path
from typing import Any

TYPES = {
    401: "authentication_error",
    403: "permission_error",
    409: "conflict_error",
    429: "rate_limit_error",
}

_TABLE = tomllib.loads(Path(__file__).with_name("refusals.toml").read_text(encoding="utf-8"))
REFUSALS = {
    code: (int(status), english, thai)
    for status, messages in _TABLE.items()
    for code, (english, thai) in messages.items()
}


class ApiError(Exception):
    def __init__(self, code: str, *, retry_after: float | None = None, **details: str) -> None:
        super().__init__(code)
        self.code, self.retry_after, self.details = code, retry_after, details
        self.status, self.message, self.message_th = REFUSALS[code]

    @classmethod
    def for_status(cls, status: int, retry_after: float | None = None) -> "ApiError":
        """Returns the most general refusal with this status, which is listed first."""
        codes = (code for code, refusal in REFUSALS.items() if refusal[0] == status)
        fallback = "internal_error" if status >= 500 else "invalid_request"
        error = cls(next(codes, fallback), retry_after=retry_after)
        error.status = status
        return error

    def envelope(self, request_id: str) -> dict[str, Any]:
        is_server_error = self.status >= 500
        return {
            "error": {
                "code": self.code,
                "type": "api_error"
                if is_server_error
                else TYPES.get(self.status, "invalid_request_error"),
                "message": self.message,
                "message_th": self.message_th,
                "retryable": is_server_error or self.status == 429,
                "retry_after_seconds": self.retry_after,
                "request_id": request_id,
                "details": self.details,
            }
        }
