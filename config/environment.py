"""Reads settings from the environment. Each error names the setting and what it accepts."""

import ipaddress
import os
import secrets
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import environ
from django.core.exceptions import ImproperlyConfigured

MIN_KEY_LENGTH = 32
KEY_SETTINGS = ("SECRET_KEY", "TOKEN_KEYS", "AUDIT_SIGNING_KEY")
DEMO_KEY_PREFIX = "only-for-the-demo."


def text(name: str, default: str = "") -> str:
    value = os.environ.get(name, "").strip()
    # Given `NAME= # a comment`, Compose and systemd pass the comment on as the value.
    return default if not value or value.startswith("# ") else value


def items(name: str, default: str = "") -> list[str]:
    return [item.strip() for item in text(name, default).split(",") if item.strip()]


def number(name: str, default: int, *, low: int, high: int) -> int:
    value = text(name, str(default))
    if not (value.isdecimal() and low <= int(value) <= high):
        raise ImproperlyConfigured(f"{name} must be a whole number from {low} to {high}.")
    return int(value)


def limit(name: str, *, low: int, high: int) -> int | None:
    """Returns a number, or None for no limit if the setting is unset or 0."""
    return None if text(name, "0") == "0" else number(name, 0, low=low, high=high)


def choice(name: str, choices: Collection[str], default: str) -> str:
    value = text(name, default).lower()
    if value not in choices:
        raise ImproperlyConfigured(f"{name} must be one of: {', '.join(choices)}.")
    return value


def pairs(name: str) -> dict[str, str]:
    """Parses `a=1,b` as {"a": "1", "b": ""}."""
    parts = (item.partition("=") for item in items(name))
    found = {key.strip(): value.strip() for key, _, value in parts}
    if any(len(key.split()) != 1 for key in found):
        raise ImproperlyConfigured(f"{name} must be a list such as a=one,b=two, split by commas.")
    return found


def field_paths(name: str, defaults: Mapping[str, str]) -> dict[str, str]:
    paths = pairs(name)
    if not all(field in defaults and path for field, path in paths.items()):
        raise ImproperlyConfigured(
            f"{name} takes field=dotted.path pairs, for these fields: {', '.join(defaults)}."
        )
    return {**defaults, **paths}


def url(name: str, default: str = "") -> str:
    value = text(name, default)
    if not value:
        return ""
    try:
        parts = urlsplit(value)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ImproperlyConfigured(f"{name} must be a whole address, such as https://host.example.")
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        raise ImproperlyConfigured(f"{name} must use https. Plain http is for loopback only.")
    return value


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def time_zone(name: str, default: str) -> str:
    try:
        return ZoneInfo(text(name, default)).key
    except (KeyError, ValueError, OSError):
        raise ImproperlyConfigured(f"{name} must be a time zone's name, like {default}.") from None


def redis_url(name: str) -> str:
    value = text(name)
    if value and not value.startswith(("redis://", "rediss://")):
        raise ImproperlyConfigured(f"{name} must start with redis:// or rediss://.")
    return value


def database(name: str, sqlite_file: Path) -> dict[str, Any]:
    value = text(name)
    if value and not value.startswith(("postgres://", "postgresql://", "sqlite://")):
        raise ImproperlyConfigured(f"{name} must start with postgres:// or sqlite://.")
    try:
        config: dict[str, Any] = environ.Env.db_url_config(value) if value else {}
    except ValueError:
        raise ImproperlyConfigured(
            f"{name} must look like postgres://user:password@host:5432/name."
        ) from None
    if value.startswith("postgres"):
        options = {"connect_timeout": 5, **config.get("OPTIONS", {})}
        config |= {"ENGINE": "db.postgresql", "OPTIONS": options}
        return config | {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": config.get("NAME", sqlite_file),
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "init_command": "PRAGMA journal_mode=WAL",
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
        },
    }


def folder(name: str, default: Path) -> Path:
    path = Path(text(name) or default).expanduser().resolve()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"{name}: can't make {path}: {error.strerror}.") from None
    return path


def require_on_many_machines(*names: str) -> None:
    if missing := [name for name in names if not text(name)]:
        hint = " Make a key with `openssl rand -base64 48`." if {*missing} & {*KEY_SETTINGS} else ""
        raise ImproperlyConfigured(
            f"With REDIS_URL set, every machine needs the same {', '.join(missing)}.{hint}"
        )


def keys(name: str, data_dir: Path) -> list[str]:
    """Returns the setting's keys, newest first, or else a key generated in the data folder."""
    found = items(name) or [generated_key(name, data_dir)]
    if any(len(key) < MIN_KEY_LENGTH for key in found):
        raise ImproperlyConfigured(
            f"{name} needs at least {MIN_KEY_LENGTH} characters. Try `openssl rand -base64 48`."
        )
    return found


def key_file(name: str, data_dir: Path) -> Path:
    return data_dir / f"{name.lower()}.key"


def generated_key(name: str, data_dir: Path, prefix: str = "") -> str:
    path = key_file(name, data_dir)
    if not path.exists():
        # Linking a finished file lets processes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(prefix + secrets.token_urlsafe(48))
            draft.flush()
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
    return path.read_text().strip()
