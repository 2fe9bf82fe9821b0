"""Why a channel did not accept an alert. Only a code and a status are stored, never a secret."""

import logging
import re
from dataclasses import dataclass

from django.db import models
from django.utils.translation import gettext_lazy as _


class Reason(models.TextChoices):
    HTTP = "http", _("It answered HTTP %(status)s.")
    SMTP = "smtp", _("The mail server answered %(status)s.")
    REFUSED = "refused", _("Connection refused.")
    TIMEOUT = "timeout", _("It timed out.")
    DNS = "dns", _("Its host name was not found.")
    TLS = "tls", _("A secure connection could not be made. Check its certificate and port.")
    CONNECTION = "connection", _("The connection failed.")
    NO_RECIPIENT = "no_recipient", _("It has no one to send to.")
    BAD_URL = "bad_url", _("Its URL can't be used.")
    ERROR = "error", _("An unexpected error stopped the sending.")
    UNKNOWN = "unknown", _("It did not accept the alert, and gave no reason that Waybill knows.")


# What Apprise logs for each reason. The first pattern that matches decides.
PATTERNS = {
    Reason.REFUSED: r"connection refused|actively refused",
    Reason.TIMEOUT: r"timed out|did not finish within",
    Reason.DNS: r"failed to resolve|not known|name resolution|getaddrinfo",
    Reason.TLS: r"\[SSL|SSLError|STARTTLS",
    Reason.HTTP: r"\b(?:error|status|code|HTTP)[=: ]+([1-5]\d\d)\b",
    Reason.SMTP: r"\(([45]\d\d), ",
    Reason.CONNECTION: r"connection error|Socket Exception",
    Reason.NO_RECIPIENT: r"\bno [\w ]{1,40} to notify",
    Reason.ERROR: r"raised an exception",
}


@dataclass(frozen=True)
class Failure:
    reason: Reason
    status: int | None = None

    def __str__(self) -> str:
        return str(self.reason.label) % {"status": self.status}

    @property
    def is_refusal(self) -> bool:
        """Whether the service rejected the alert for good, and not just for the moment."""
        if self.status is None:
            return False
        if self.reason == Reason.SMTP:
            return self.status >= 500
        return 400 <= self.status < 500 and self.status not in (408, 429)


def redact_log_record(record: logging.LogRecord) -> bool:
    """Cuts an Apprise log record down to what PATTERNS match, since the rest may hold secrets."""
    line = record.getMessage()
    # Other debug lines quote the alert, whose own text could match a pattern.
    if record.levelno < logging.WARNING and not line.startswith("Socket Exception"):
        return False
    matches = (re.search(pattern, line, re.IGNORECASE) for pattern in PATTERNS.values())
    record.msg = "\n".join(match[0] for match in matches if match)
    record.args, record.exc_info = None, None
    return bool(record.msg)


def from_log(log: str) -> Failure:
    for reason, pattern in PATTERNS.items():
        if found := re.search(pattern, log, re.IGNORECASE):
            return Failure(reason, int(found[1]) if found.groups() else None)
    return Failure(Reason.UNKNOWN)
