"""The errors that a request to the gateway can raise."""

import traceback
from dataclasses import asdict, dataclass
from typing import Any

from django.utils.translation import get_language, gettext, gettext_noop

from gateway.redaction import redact_text
from gateway.truncation import cut

MAX_DETAIL_LENGTH = 500
CRASHED = "crashed"


def describe(text: object) -> str:
    """Returns an error's text, redacted and shortened for `Failure.detail`."""
    return cut(redact_text(str(text)), MAX_DETAIL_LENGTH)


@dataclass(frozen=True, kw_only=True)
class Failure:
    """What went wrong, redacted and ready to store and to show."""

    code: str
    message: str
    message_th: str = ""
    detail: str = ""
    status: int | None = None
    request_id: str = ""

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if isinstance(error, GatewayError):
            return error.failure
        message = gettext_noop("Waybill failed while reading the gateway. Its log has the details.")
        # Only the first line, since an error may go on to quote what it was given.
        lines = traceback.format_exception_only(error)
        summary = next(line for line in lines if not line.startswith(" "))
        return cls(code=CRASHED, message=message, detail=describe(summary).partition("\n")[0])

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def text(self) -> str:
        """The message in the reader's language: the gateway's own Thai, or our translation."""
        in_thai = self.message_th if get_language() == "th" else ""
        message = in_thai or gettext(self.message)
        return f"{message} ({self.detail})" if self.detail else message

    def __str__(self) -> str:
        parts = [self.code, f"HTTP {self.status}" if self.status else "", self.request_id]
        return f"{self.text} [{', '.join(filter(None, parts))}]"


class GatewayError(Exception):
    def __init__(
        self, failure: Failure, *, retryable: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(failure)
        self.failure = failure
        self.retryable = retryable
        self.retry_after = retry_after

    @property
    def is_rate_limit(self) -> bool:
        return self.failure.status == 429

    @property
    def may_have_acted(self) -> bool:
        """Whether the gateway may have carried out the request despite the error."""
        return False


class RefusedError(GatewayError):
    """The gateway, or a proxy before it, answered with a status other than 2xx."""

    @property
    def status(self) -> int:
        return self.failure.status or 0

    @property
    def may_have_acted(self) -> bool:
        return self.status >= 500 or self.status == 408


class NotSentError(GatewayError):
    """The request was never sent: there was no connection, or no token."""


class NoReplyError(GatewayError):
    """The request was sent, and no usable reply came back."""

    may_have_acted = True


class WalkError(GatewayError):
    """A pass over a feed can't go on."""
