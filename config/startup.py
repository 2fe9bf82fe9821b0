"""Start-up checks that report a wrong or missing setting in one line, with no traceback."""

import logging
import os
import sys
from pathlib import Path
from typing import Any

import django
import platformdirs
from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import connections

from config import env_file
from config import environment as env

SETTINGS_CHECKS = ["gateway", "oidc", "alerts", "demo"]


def load_settings() -> Any:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    try:
        settings.INSTALLED_APPS  # noqa: B018
    except ImproperlyConfigured as error:
        sys.exit(f"waybill: {error}")
    return settings


def require_installation(*, signs: bool) -> None:
    """Exits unless Waybill is set up. Avoids Django's settings, which create a folder and keys."""
    try:
        env_file.load()
        folder = env.text("WAYBILL_DATA_DIR") or platformdirs.user_data_path("waybill")
        data_dir = Path(folder).expanduser()
        database = env.database("DATABASE_URL", data_dir / "waybill.sqlite3")
    except ImproperlyConfigured as error:
        sys.exit(f"waybill: {error}")
    if "sqlite" in database["ENGINE"] and not Path(database["NAME"]).is_file():
        sys.exit(
            f"waybill: Waybill is not set up here: there is no database at {database['NAME']}.\n"
            "Check WAYBILL_DATA_DIR and DATABASE_URL, or run `waybill migrate` to set it up."
        )
    key_file = env.key_file("AUDIT_SIGNING_KEY", data_dir)
    if signs and not env.text("AUDIT_SIGNING_KEY") and not key_file.is_file():
        sys.exit(
            f"waybill: Waybill is not set up here: there is no signing key at {key_file}.\n"
            "Check WAYBILL_DATA_DIR and AUDIT_SIGNING_KEY."
        )


def given_signing_keys() -> list[str]:
    """Returns the keys in AUDIT_SIGNING_KEY, without needing a data folder."""
    try:
        env_file.load()
        return env.keys("AUDIT_SIGNING_KEY", Path()) if env.items("AUDIT_SIGNING_KEY") else []
    except ImproperlyConfigured as error:
        sys.exit(f"waybill: {error}")


def require_settings() -> None:
    """Exits unless the settings are complete enough to serve pages or run a worker."""
    load_settings()
    django.setup()
    logging.captureWarnings(True)
    problems = checks.run_checks(tags=SETTINGS_CHECKS, include_deployment_checks=True)
    connections.close_all()  # forked processes can't share database connections
    if errors := [problem for problem in problems if problem.is_serious()]:
        sys.exit("\n".join(f"waybill: {error.msg} {error.hint or ''}" for error in errors))
