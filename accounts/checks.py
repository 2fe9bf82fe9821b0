from typing import Any

from django.conf import settings
from django.core import checks


@checks.register("oidc", deploy=True)
def provider_is_named(**kwargs: Any) -> list[checks.CheckMessage]:
    hint = f"Register Waybill with your provider, redirecting to {settings.BASE_URL}/auth/callback/"
    return [
        checks.Error(f"{name} is not set.", hint=hint, id="accounts.E001")
        for name in ("OIDC_ISSUER", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET")
        if not getattr(settings, name)
    ]
