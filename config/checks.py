"""Anyone can sign in to the demo, so its people and keys must stay out of a real installation.

Only `waybill demo` can set `settings.DEMO_URL`: no variable and no file does.
"""

from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core import checks
from django.db import DatabaseError

from accounts.models import Person
from config import environment

OWN_DATA = "Give this installation its own WAYBILL_DATA_DIR, DATABASE_URL and keys."


@checks.register("demo", deploy=True)
def nothing_is_the_demos(**kwargs: Any) -> list[checks.CheckMessage]:
    if settings.DEMO_URL:
        return []
    if environment.text("WAYBILL_DEMO_URL"):
        hint = "Unset it. To try Waybill, run `waybill demo`."
        return [checks.Error("WAYBILL_DEMO_URL is for the demo alone.", hint, id="config.E001")]
    if _has_demo_keys():
        return [checks.Error("These keys are the demo's.", OWN_DATA, id="config.E002")]
    if _has_demo_people():
        return [checks.Error("This database is the demo's.", OWN_DATA, id="config.E003")]
    return []


@checks.register("gateway", deploy=True)
def the_demo_reads_no_real_gateway(**kwargs: Any) -> list[checks.CheckMessage]:
    """Shell commands may be tried on the demo's folder, but only against the sandbox."""
    host = urlsplit(settings.GATEWAY_URL).hostname
    if host and not environment.is_loopback(host) and _has_demo_keys():
        message = "The demo's keys can't be used with a real GATEWAY_URL."
        return [checks.Error(message, OWN_DATA, id="config.E004")]
    return []


def _has_demo_keys() -> bool:
    keys = [
        settings.SECRET_KEY,
        *settings.SECRET_KEY_FALLBACKS,
        *settings.TOKEN_KEYS,
        *settings.AUDIT_SIGNING_KEYS,
    ]
    return any(key.startswith(environment.DEMO_KEY_PREFIX) for key in keys)


def _has_demo_people() -> bool:
    try:
        return Person.objects.filter(is_demo=True).exists()
    except DatabaseError:
        return False  # it is new or away, and neither should keep Waybill from starting
