"""Every way in names a wrong or missing setting in one line, with no traceback."""

import logging
import os
import sys
from typing import Any

import django
from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import connections

SETTINGS_CHECKS = ["gateway", "oidc", "alerts", "demo"]


def load_settings() -> Any:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    try:
        settings.INSTALLED_APPS  # noqa: B018
    except ImproperlyConfigured as error:
        sys.exit(f"waybill: {error}")
    return settings


def require_settings() -> None:
    """For what serves pages or works in the background."""
    load_settings()
    django.setup()
    logging.captureWarnings(True)
    problems = checks.run_checks(tags=SETTINGS_CHECKS, include_deployment_checks=True)
    connections.close_all()  # the processes that are forked from this one can't share them
    if errors := [problem for problem in problems if problem.is_serious()]:
        sys.exit("\n".join(f"waybill: {error.msg} {error.hint or ''}" for error in errors))
