"""Checks that run at start-up.

Anyone can sign in to the demo, so its people and keys must stay out of a real installation.
"""

from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core import checks
from django.db import DatabaseError

from accounts.models import Person
from config import environment

OWN_DATA_HINT = "Give this installation its own WAYBILL_DATA_DIR, DATABASE_URL and keys."


@checks.register("gateway", deploy=True)
def check_gateway_settings(**kwargs: Any) -> list[checks.CheckMessage]:
    examples = {
        "GATEWAY_URL": "https://api.gateway.example",
        "GATEWAY_ENDPOINTS": "whep_A=Wallet,whep_B",
    }
    return [
        checks.Error(f"{name} is not set.", hint=f"For example {name}={example}", id="gateway.E001")
        for name, example in examples.items()
        if not getattr(settings, name)
    ]


@checks.register("oidc", deploy=True)
def check_provider_settings(**kwargs: Any) -> list[checks.CheckMessage]:
    hint = f"Register Waybill with your provider, redirecting to {settings.BASE_URL}/auth/callback/"
    return [
        checks.Error(f"{name} is not set.", hint=hint, id="accounts.E001")
        for name in ("OIDC_ISSUER", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET")
        if not getattr(settings, name)
    ]


@checks.register("demo", deploy=True)
def check_no_demo_data(**kwargs: Any) -> list[checks.CheckMessage]:
    if settings.DEMO_URL:  # only `waybill demo` can set this: no variable or file does
        return []
    if environment.text("WAYBILL_DEMO_URL"):
        hint = "Unset it. To try Waybill, run `waybill demo`."
        return [checks.Error("WAYBILL_DEMO_URL is for the demo alone.", hint, id="config.E001")]
    if _has_demo_keys():
        return [checks.Error("These keys are the demo's.", OWN_DATA_HINT, id="config.E002")]
    if _has_demo_people():
        return [checks.Error("This database is the demo's.", OWN_DATA_HINT, id="config.E003")]
    return []


@checks.register("gateway", deploy=True)
def check_demo_gateway(**kwargs: Any) -> list[checks.CheckMessage]:
    """Allows shell commands on the demo's folder only against the sandbox."""
    host = urlsplit(settings.GATEWAY_URL).hostname
    if host and not environment.is_loopback(host) and _has_demo_keys():
        message = "The demo's keys can't be used with a real GATEWAY_URL."
        return [checks.Error(message, OWN_DATA_HINT, id="config.E004")]
    return []


def _has_demo_keys() -> bool:
    keys = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    keys += settings.TOKEN_KEYS + settings.AUDIT_SIGNING_KEYS
    return any(key.startswith(environment.DEMO_KEY_PREFIX) for key in keys)


def _has_demo_people() -> bool:
    try:
        return Person.objects.filter(is_demo=True).exists()
    except DatabaseError:
        return False  # a new or unreachable database must not keep Waybill from starting
