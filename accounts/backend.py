from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.db.models import F
from django.utils.translation import gettext as _
from mozilla_django_oidc.auth import OIDCAuthenticationBackend

from accounts import people, step_up
from accounts.models import Person
from accounts.roles import roles_among
from accounts.sign_in import provider
from accounts.sign_in.flows import Purpose
from accounts.sign_in.provider import Claims, SignInError


class ProviderBackend(OIDCAuthenticationBackend):  # type: ignore[misc]
    """Adds what the library lacks: issuer and audience checks, refresh tokens and step-up.

    Sessions store this class's dotted path, so moving it would sign everyone out.
    """

    def get_token(self, payload: dict[str, str]) -> dict[str, Any]:
        """Redeems the code through `provider.exchange`, which limits a reply's time and size."""
        provider.check_callback_issuer(self.request.GET.get("iss"))
        grant = {name: payload[name] for name in ("grant_type", "code", "code_verifier")}
        self.tokens = provider.exchange(grant | {"redirect_uri": provider.redirect_uri()})
        return asdict(self.tokens)

    def verify_token(self, token: str, **kwargs: Any) -> Claims:
        """Replaces the library's check, which ignores the issuer, audience and clock skew."""
        claims = provider.verify(token)
        if claims.get("nonce") != kwargs["nonce"]:
            raise SignInError(_("The provider's ID token belongs to another sign-in."))
        return claims

    def get_or_create_user(self, access_token: str, id_token: str, payload: Claims) -> Person:
        """Stores the tokens for the flow's purpose. Only a sign-in can change who is signed in."""
        flow = self.request.flow
        if flow.purpose == Purpose.SIGN_IN:
            claims = payload | provider.userinfo(access_token, payload["sub"])
            return people.sign_in(claims, self.tokens)
        person: Person = self.request.user
        if flow.purpose == Purpose.STEP_UP:
            step_up.accept(person, self.tokens, payload, asked_at=flow.began_at)
        elif payload["sub"] == person.subject:
            people.connect_mirror(person, self.tokens)
        else:
            raise SignInError(_("Someone else signed in. Connect the mirror as yourself."))
        return person

    def get_user(self, user_id: int) -> Person | None:
        """Loads the person and their roles in one query, which has a row for each role."""
        active = Person.objects.filter(is_active=True, issuer=settings.OIDC_ISSUER)
        rows = list(active.filter(pk=user_id).annotate(group=F("groups__name")))
        if not rows:
            return None
        person = rows[0]
        person.roles = roles_among({row.group for row in rows})
        return person
