"""The provider's only OAuth client, and the Django users that own the toolkit's tokens."""

from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.models import User
from django.core.management import call_command
from oauth2_provider.models import Application

CLIENT_ID = "waybill"


def install(client_secret: str, waybill_url: str) -> None:
    call_command("migrate", run_syncdb=True, verbosity=0, skip_checks=True)
    Application.objects.update_or_create(
        client_id=CLIENT_ID,
        defaults={
            "name": "Waybill",
            "client_type": Application.CLIENT_CONFIDENTIAL,
            "authorization_grant_type": Application.GRANT_AUTHORIZATION_CODE,
            "algorithm": Application.RS256_ALGORITHM,
            "client_secret": client_secret,
            "hash_client_secret": False,
            "redirect_uris": _addresses(waybill_url, "/auth/callback/"),
            "post_logout_redirect_uris": _addresses(waybill_url, "/auth/signed-out/"),
        },
    )


def application() -> Any:
    return Application.objects.get(client_id=CLIENT_ID)


def account(person_key: str) -> Any:
    return User.objects.get_or_create(username=person_key)[0]


def _addresses(waybill_url: str, path: str) -> str:
    """Returns the allowed redirect URIs. The toolkit accepts any port on a loopback address."""
    prefix = urlsplit(waybill_url).path
    bases = (waybill_url, f"http://127.0.0.1{prefix}", f"http://localhost{prefix}")
    return " ".join(base + path for base in bases)
