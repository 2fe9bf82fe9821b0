"""Calls to the OpenID provider, and checks on its replies."""

import re
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any
from urllib.parse import quote_plus, urlencode

import jwt
from django.conf import settings
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.sign_in import transport

CLOCK_SKEW = timedelta(seconds=60)
DISCOVERY_CACHE_SECONDS = 3600
DEFAULT_TOKEN_SECONDS = 300
# Never `none`, and never HS*, which would turn a public key into a shared secret.
ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)]
ALGORITHMS += ["EdDSA"]
REQUIRED_ENDPOINTS = {"authorization_endpoint", "token_endpoint", "jwks_uri"}
OPTIONAL_ENDPOINTS = {"userinfo_endpoint", "end_session_endpoint", "revocation_endpoint"}

Claims = dict[str, Any]


class SignInError(Exception):
    """The message is for the person, and holds no token. `reason` is for the audit trail."""

    def __init__(self, message: str, *, reason: str = "invalid") -> None:
        super().__init__(message)
        self.reason = reason


class ProviderUnavailableError(SignInError):
    def __init__(self, message: str = "") -> None:
        super().__init__(message or _("The sign-in provider could not be reached."))


class GrantRefusedError(SignInError):
    """The provider no longer accepts a code or a token."""

    def __init__(self, message: str = "") -> None:
        super().__init__(message or _("This sign-in is no longer valid. Sign in again."))


@dataclass(frozen=True)
class Tokens:
    access_token: str = field(repr=False)
    refresh_token: str = field(repr=False)
    id_token: str = field(repr=False)
    expires_at: datetime
    refresh_expires_at: datetime | None


def redirect_uri() -> str:
    return settings.BASE_URL + reverse("callback")


def configuration() -> dict[str, Any]:
    """Returns the provider's discovery document, cached for up to an hour."""
    return _discover(settings.OIDC_ISSUER, int(time.time() / DISCOVERY_CACHE_SECONDS))


def fresh_configuration() -> dict[str, Any]:
    """Fetches the discovery document, so that no browser is sent to a provider that is down."""
    issuer = settings.OIDC_ISSUER
    document = _request("GET", f"{issuer.rstrip('/')}/.well-known/openid-configuration")
    if document.get("issuer") != issuer:
        message = _("The provider calls itself %s, and OIDC_ISSUER must be exactly that.")
        raise ProviderUnavailableError(message % document.get("issuer"))
    if not all(document.get(name) for name in REQUIRED_ENDPOINTS):
        raise ProviderUnavailableError(_("The provider's discovery document is incomplete."))
    urls = filter(None, map(document.get, REQUIRED_ENDPOINTS | OPTIONAL_ENDPOINTS))
    # A provider behind a proxy can get this wrong, and secrets would then travel in the clear.
    if issuer.startswith("https:") and not all(str(url).startswith("https:") for url in urls):
        raise ProviderUnavailableError(_("The provider lists an address that does not use https."))
    return document


def exchange(grant: dict[str, str]) -> Tokens:
    return read_tokens(_request("POST", configuration()["token_endpoint"], **_as_client(grant)))


def revoke(refresh_token: str) -> bool:
    """Revokes a token (RFC 7009), and returns whether the provider confirmed it."""
    form = {"token": refresh_token, "token_type_hint": "refresh_token"}
    try:
        url = configuration().get("revocation_endpoint")
        return bool(url and transport.fetch("POST", url, **_as_client(form))[0] == 200)
    except (SignInError, transport.NoReplyError):
        return False


def read_tokens(reply: dict[str, Any]) -> Tokens:
    now = timezone.now()
    # Any other kind, such as DPoP, would need a proof that we don't make.
    if str(reply.get("token_type", "bearer")).lower() != "bearer":
        raise ProviderUnavailableError(_("The sign-in provider must issue bearer tokens."))
    try:
        if not re.fullmatch(r"[!-~]+", reply["access_token"]):  # it must fit in a header
            raise ValueError
        # Keycloak's `refresh_expires_in` is 0 for a token that does not expire.
        refresh_seconds = int(reply.get("refresh_expires_in") or 0)
        refresh_expires_at = now + timedelta(seconds=refresh_seconds) if refresh_seconds else None
        seconds = int(reply.get("expires_in") or DEFAULT_TOKEN_SECONDS)
        return Tokens(
            access_token=reply["access_token"],
            refresh_token=reply.get("refresh_token") or "",
            id_token=reply.get("id_token") or "",
            expires_at=now + timedelta(seconds=seconds),
            refresh_expires_at=refresh_expires_at,
        )
    except (KeyError, OverflowError, TypeError, ValueError):
        raise ProviderUnavailableError(_("The sign-in provider's reply held no token.")) from None


def verify(id_token: str) -> Claims:
    """Returns an ID token's claims, after OpenID Connect Core 3.1.3.7's checks except the nonce."""
    try:
        header = jwt.get_unverified_header(id_token)
        keys = jwt.PyJWKSet.from_dict(_request("GET", configuration()["jwks_uri"])).keys
        signers = [key for key in keys if key.public_key_use in (None, "sig")]
        key = next(key for key in signers if header.get("kid") in (None, key.key_id))
        claims = jwt.decode(
            id_token,
            key.key,
            algorithms=[alg for alg in ALGORITHMS if alg == header.get("alg")],
            audience=settings.OIDC_CLIENT_ID,
            issuer=settings.OIDC_ISSUER,
            leeway=CLOCK_SKEW,
            options={"require": ["exp", "iat", "sub"]},
        )
    except (jwt.PyJWTError, StopIteration, TypeError) as error:
        reason = str(error) or "Unknown signing key"
        raise SignInError(_("The provider's ID token was refused: %s.") % reason) from None
    audiences = claims["aud"] if isinstance(claims["aud"], list) else [claims["aud"]]
    if claims.get("azp", settings.OIDC_CLIENT_ID) != settings.OIDC_CLIENT_ID:
        raise SignInError(_("The provider's ID token was issued to another application."))
    if others := set(audiences) - {settings.OIDC_CLIENT_ID, *settings.OIDC_EXTRA_AUDIENCES}:
        raise SignInError(
            _("The provider's ID token is also for %s, which OIDC_EXTRA_AUDIENCES does not list.")
            % ", ".join(sorted(others))
        )
    return claims


def was_just_issued(id_token: str) -> bool:
    """Returns whether an ID token is under a minute old, without verifying the token."""
    issued_at = jwt.decode(id_token, options={"verify_signature": False})["iat"] if id_token else 0
    return bool(issued_at > (timezone.now() - CLOCK_SKEW).timestamp())


def check_callback_issuer(issuer: str | None) -> None:
    """Checks a callback's `iss`, which is required if the provider promises it (RFC 9207)."""
    is_promised = configuration().get("authorization_response_iss_parameter_supported")
    if issuer != settings.OIDC_ISSUER and (issuer is not None or is_promised):
        raise SignInError(_("The answer came from another issuer than OIDC_ISSUER."))


def userinfo(access_token: str, subject: str) -> Claims:
    url = configuration().get("userinfo_endpoint")
    if not url:
        return {}
    claims = _request("GET", url, headers={"Authorization": f"Bearer {access_token}"})
    if claims.get("sub") != subject:
        raise SignInError(_("The provider described a different person from the one signed in."))
    return claims


def sign_out_url(id_token: str, return_to: str) -> str:
    url = fresh_configuration().get("end_session_endpoint")
    if not url:
        return return_to
    query = {"client_id": settings.OIDC_CLIENT_ID, "post_logout_redirect_uri": return_to}
    if id_token:
        query["id_token_hint"] = id_token
    return with_query(url, query)


def with_query(url: str, query: dict[str, str]) -> str:
    return f"{url}{'&' if '?' in url else '?'}{urlencode(query)}"


@lru_cache(maxsize=4)
def _discover(issuer: str, hour: int) -> dict[str, Any]:
    return fresh_configuration()  # the arguments are only the cache's key


def _as_client(form: dict[str, str]) -> dict[str, Any]:
    """Returns the request arguments that post a form with Waybill's client credentials."""
    client_id, secret = settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET
    methods = configuration().get("token_endpoint_auth_methods_supported", ["client_secret_basic"])
    if "client_secret_basic" in methods:
        # RFC 6749 2.3.1 has both parts form-encoded first.
        return {"data": form, "auth": (quote_plus(client_id), quote_plus(secret))}
    return {"data": form | {"client_id": client_id, "client_secret": secret}}


def _request(method: str, url: str, **parts: Any) -> dict[str, Any]:
    try:
        status, data = transport.fetch(method, url, **parts)
    except transport.NoReplyError:
        raise ProviderUnavailableError from None
    if 200 <= status < 300 and data:
        return data
    is_token_refused = status == 401 and "headers" in parts
    if data.get("error") == "invalid_grant" or is_token_refused:
        raise GrantRefusedError
    if data.get("error") == "invalid_client":
        message = _("The provider refused OIDC_CLIENT_ID or OIDC_CLIENT_SECRET.")
    else:
        message = _("The sign-in provider gave no usable answer (HTTP %d).") % status
    raise ProviderUnavailableError(message)
