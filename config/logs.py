import logging

from gateway.redaction import redact_text


class RedactingFormatter(logging.Formatter):
    """The last guard: a library's message or a traceback may quote what we must not keep."""

    def __init__(self, *args: object) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s %(message)s", "%Y-%m-%dT%H:%M:%S%z")

    def format(self, record: logging.LogRecord) -> str:
        return redact_text(super().format(record))
