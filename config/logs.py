"""Log formatters that redact, because a library's message or a traceback may quote a secret."""

import logging
import re
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from gateway.redaction import redact, redact_text

TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%z"

# A query string may hold an authorization code, or whatever someone searched for.
_QUERY = re.compile(r"\?[\w.%-]+=[^\s\"']*")


class RedactingFormatter(logging.Formatter):
    def __init__(self, *args: object) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s %(message)s", TIME_FORMAT)

    def format(self, record: logging.LogRecord) -> str:
        return redact_text(_QUERY.sub("", super().format(record)))


class RedactingJsonFormatter(JsonFormatter):
    """Redacts each field before encoding it, so that every line is valid JSON."""

    def __init__(self, *args: object) -> None:
        super().__init__(
            "%(asctime)s %(levelname)s %(name)s %(message)s",
            TIME_FORMAT,
            rename_fields={"asctime": "time", "levelname": "level", "name": "logger"},
            json_ensure_ascii=False,
        )

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        # Django attaches whole requests to its records, and Celery whole tasks.
        plain = {
            name: _QUERY.sub("", value) if isinstance(value, str) else value
            for name, value in log_data.items()
            if isinstance(value, str | int | float)
        }
        return dict(redact(plain))
