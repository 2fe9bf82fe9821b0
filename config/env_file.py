"""Reads `.env`. No message quotes the file, since any line of it may hold a secret."""

import io
import logging
import os
import re
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from dotenv import dotenv_values

# dotenv is given one line at a time, so its own warnings would always name line 1.
logging.getLogger("dotenv").setLevel(logging.ERROR)


def load() -> None:
    """Adds the file's settings to the environment, which takes precedence. The demo skips this."""
    path = Path.cwd() / ".env"
    if os.environ.get("WAYBILL_DEMO_URL") or not path.exists() or path.is_dir():
        return
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ImproperlyConfigured(f".env can't be read: {error.strerror}.") from None
    except UnicodeError:
        raise ImproperlyConfigured(".env can't be read. Save it as UTF-8.") from None
    for name, value in parse(text).items():
        os.environ.setdefault(name, value)


def parse(text: str) -> dict[str, str]:
    """Parses line by line, so that an unclosed quotation mark can't swallow later settings."""
    settings: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), start=1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        raw_value = line.partition("=")[2]
        if raw_value.lstrip().startswith("'"):
            # Compose keeps a pair of backslashes there, and the library would keep one.
            line = line.replace("\\\\", "\\\\\\\\")
        values = dotenv_values(stream=io.StringIO(line), interpolate=False)
        name, value = next(iter(values.items()), ("", None))
        is_a_name = name.isascii() and name.isidentifier()
        may_be_a_comment = re.match(r"#\S", raw_value)
        if value is None or not is_a_name or may_be_a_comment or "\x00" in value:
            raise ImproperlyConfigured(
                f"Line {number} of .env can't be read. Write it as NAME=value, or as "
                "NAME='value' if the value has a $, a # or a quotation mark."
            )
        if settings.get(name.upper()) and not value:
            raise ImproperlyConfigured(
                f"Line {number} of .env empties a setting that an earlier line gave. Remove one."
            )
        settings[name.upper()] = value
    return settings
