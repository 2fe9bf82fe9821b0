from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.http import HttpRequest
from django.utils.translation import gettext as _
from mozilla_django_oidc.auth import OIDCAuthenticationBackend

from accounts import credentials, people
from accounts.models import Credential, Person
from accounts.roles import roles_among
from accounts.sign_in import provider
from accounts.sign_in.provider import Claims, SignInError, Tokens
from accounts.signals import acted

_ONCE_FOR_EACH_ROLE = Person.objects.filter(is_active=True).annotate(group=F("groups__name"))


class ProviderBackend(OIDCAuthenticationBackend):  # type: ignore[misc]
    """Knows people by subject rather than email, and keeps tokens only for those it accepts."""

    def __init__(self) -> None:
        """Django makes a backend for every request, so this must not wait for discovery."""

    def authenticate(
        self, request: HttpRequest | None, *, tokens: Tokens, claims: Claims, **kwargs: Any
    ) -> Person:
        claims = claims | provider.userinfo(tokens.access_token, claims["sub"])
        with transaction.atomic():
            person = people.recognise(claims)
            if person.is_active:
                if settings.OIDC_ROLES_CLAIM:
                    people.take_roles_from(claims, person)
                credentials.keep(person, Credential.Kind.SIGN_IN, tokens)
            action = "person.signed_in" if person.is_active else "person.refused"
            acted.send(Person, actor=person, action=action)
        if not person.is_active:
            raise SignInError(_("Your access has been switched off. Ask an admin."))
        return person

    def get_user(self, user_id: int) -> Person | None:
        """With their roles, which every request goes on to ask for."""
        rows = list(_ONCE_FOR_EACH_ROLE.filter(pk=user_id, issuer=settings.OIDC_ISSUER))
        if not rows:
            return None
        rows[0].roles = roles_among({row.group for row in rows})
        return rows[0]
