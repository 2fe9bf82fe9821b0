"""The authorization code flow, with PKCE, for its three purposes."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum, auto
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _
from mozilla_django_oidc.views import OIDCAuthenticationRequestView

from accounts import credentials, provider, step_up
from accounts.models import Person
from accounts.provider import GrantRefusedError, SignInError
from accounts.roles import Ability

SCOPES = ["openid", "email", "profile"]
# How a provider says that it can't give the `acr` that was asked for (RFC 9470, section 5).
UNMET = "unmet_authentication_requirements"


class Purpose(StrEnum):
    SIGN_IN = auto()
    STEP_UP = auto()
    MIRROR = auto()


@dataclass(frozen=True)
class Flow:
    purpose: Purpose
    next_url: str
    nonce: str
    code_verifier: str
    asked_at: datetime


class AuthorizationRequest(OIDCAuthenticationRequestView):  # type: ignore[misc]
    """Makes the state, nonce and PKCE verifier, with settings that come from discovery."""

    purpose = Purpose.SIGN_IN

    @staticmethod
    def get_settings(attr: str, *default: Any) -> Any:
        ours = {
            "OIDC_OP_AUTHORIZATION_ENDPOINT": "",
            "OIDC_RP_CLIENT_ID": settings.OIDC_CLIENT_ID,
            "OIDC_AUTHENTICATION_CALLBACK_URL": "callback",
            "OIDC_USE_PKCE": True,
        }
        return ours[attr] if attr in ours else default[0]

    def get_extra_params(self, request: HttpRequest) -> dict[str, str]:
        scopes = " ".join([*SCOPES, *settings.OIDC_EXTRA_SCOPES])
        params = {"redirect_uri": redirect_uri(), "scope": scopes}
        if self.purpose is Purpose.STEP_UP:
            params |= {"prompt": "login", "max_age": "0"}
            params |= {"acr_values": settings.STEP_UP_ACR} if settings.STEP_UP_ACR else {}
        elif self.purpose is Purpose.MIRROR:
            # OpenID Connect Core 11 grants offline access only with explicit consent.
            params |= {"scope": f"{scopes} offline_access", "prompt": "consent"}
        return params


def redirect_uri() -> str:
    return settings.BASE_URL + reverse("callback")


def begin(request: HttpRequest, purpose: Purpose, next_url: str) -> str:
    """Where to send the browser."""
    endpoint = provider.configuration()["authorization_endpoint"]
    query = dict(parse_qsl(urlsplit(AuthorizationRequest(purpose=purpose).get(request).url).query))
    # Kept with the state, so that flows in two tabs each return to their own page.
    request.session["oidc_states"][query["state"]] |= {"purpose": purpose, "next": next_url}
    request.session.modified = True
    return provider.with_query(endpoint, query)


def take_flow(request: HttpRequest) -> Flow | None:
    """The flow that a callback belongs to. Each is given out once."""
    kept = request.session.get("oidc_states", {}).pop(request.GET.get("state"), None)
    if kept is None:
        return None
    request.session.save()
    asked_at = datetime.fromtimestamp(kept["added_on"], UTC)
    return Flow(
        Purpose(kept["purpose"]), kept["next"], kept["nonce"], kept["code_verifier"], asked_at
    )


def finish(request: HttpRequest, flow: Flow) -> None:
    """Raises SignInError, and then leaves whoever was signed in as they were."""
    person = request.user if isinstance(request.user, Person) else None
    if flow.purpose is Purpose.SIGN_IN:
        tokens, claims = _redeem(request, flow)
        auth.login(request, auth.authenticate(request, tokens=tokens, claims=claims))
    elif person is None:
        raise GrantRefusedError
    elif flow.purpose is Purpose.STEP_UP:
        try:
            tokens, claims = _redeem(request, flow)
        except SignInError:
            reasons = {None: "invalid", UNMET: "weak"}
            step_up.note_refusal(person, reasons.get(request.GET.get("error"), "cancelled"))
            raise
        step_up.accept(person, tokens, claims, asked_at=flow.asked_at)
    else:
        person.require(Ability.ADMINISTER)
        tokens, claims = _redeem(request, flow)
        if claims["sub"] != person.subject:
            raise SignInError(_("Someone else signed in. Connect the mirror as yourself."))
        credentials.keep_for_mirror(person, tokens)


def _redeem(request: HttpRequest, flow: Flow) -> tuple[provider.Tokens, provider.Claims]:
    if request.GET.get("error") == UNMET:
        raise SignInError(_("The provider can't give you as strong a sign-in as a step-up needs."))
    if "error" in request.GET or "code" not in request.GET:
        reason = request.GET.get("error", "")[:60]
        raise SignInError(_("The sign-in was cancelled or refused (%s).") % reason)
    provider.check_answerer(request.GET.get("iss"))
    tokens = provider.exchange(
        {
            "grant_type": "authorization_code",
            "code": request.GET["code"],
            "code_verifier": flow.code_verifier,
            "redirect_uri": redirect_uri(),
        }
    )
    claims = provider.verify(tokens.id_token)
    if claims.get("nonce") != flow.nonce:
        raise SignInError(_("The provider's ID token belongs to another sign-in."))
    return tokens, claims
