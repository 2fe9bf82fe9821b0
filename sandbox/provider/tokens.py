"""Checking, issuing and revoking tokens from inside the sandbox."""

import json
import secrets
from datetime import datetime
from functools import lru_cache
from hashlib import sha256
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode
from oauth2_provider.models import AccessToken, RefreshToken
from oauth2_provider.views import TokenView

from sandbox import clock
from sandbox.provider import client
from sandbox.provider.people import BASIC_ACR, STEP_UP_ACR, Person, SignIn
from sandbox.runtime import Runtime

OFFLINE = "offline_access"
SCOPES = ["openid", "email", "profile", OFFLINE]


def holder(access_token: str) -> Person | None:
    match _stored(access_token):
        case (person_key, expires) if timezone.now() < expires:
            return Runtime.current.world.directory.people.get(person_key)
    return None


def step_up(token: str, person: Person) -> SignIn | None:
    sign_in = Runtime.current.world.directory.step_ups.get(token)
    return sign_in if sign_in and sign_in.person_key == person.key and is_fresh(sign_in) else None


def is_fresh(sign_in: SignIn) -> bool:
    switches = Runtime.current.world.switches
    is_spent = sign_in.is_used and switches.step_up_single_use
    is_in_date = clock.now() < sign_in.at + clock.span(switches.step_up_ttl)
    return sign_in.is_step_up and is_in_date and not is_spent


def sign_in_now(person: Person, *, is_step_up: bool, session_id: str = "") -> SignIn:
    is_strong = is_step_up and Runtime.current.world.switches.acr == "honoured"
    acr = STEP_UP_ACR if is_strong else BASIC_ACR
    return SignIn(person.key, clock.now(), acr, session_id, is_step_up)


def issue(sign_in: SignIn) -> dict[str, Any]:
    """Runs the whole authorization code flow without a browser, and returns the tokens."""
    server, runtime = TokenView.get_oauthlib_core().server, Runtime.current
    verifier = secrets.token_urlsafe(48)
    challenge = urlsafe_base64_encode(sha256(verifier.encode()).digest())
    client_params = {
        "client_id": client.CLIENT_ID,
        "redirect_uri": client.application().redirect_uris.split()[0],
    }
    flow_params = {
        "response_type": "code",
        "code_challenge": challenge,
        "code_challenge_method": "S256",
        "scope": " ".join(SCOPES),
    }
    headers, _, _ = server.create_authorization_response(
        f"{runtime.url}/?{urlencode(client_params | flow_params)}",
        scopes=SCOPES,
        credentials={"user": client.account(sign_in.person_key), "sign_in": sign_in},
    )
    grant = {
        "grant_type": "authorization_code",
        "code": parse_qs(urlsplit(headers["Location"]).query)["code"][0],
        "code_verifier": verifier,
        "client_secret": runtime.keys.client_secret,
    }
    _, body, _ = server.create_token_response(runtime.url, "POST", urlencode(client_params | grant))
    return dict(json.loads(body))


def revoke_person(person: Person) -> None:
    RefreshToken.objects.filter(user__username=person.key).delete()
    AccessToken.objects.filter(user__username=person.key).delete()
    directory = Runtime.current.world.directory
    for sign_in in [*directory.step_ups.values(), *directory.sessions.values()]:
        sign_in.is_step_up &= sign_in.person_key != person.key


def end_session(session_id: str) -> None:
    """Revokes one browser's tokens, except those with offline access."""
    directory = Runtime.current.world.directory
    if directory.sessions.pop(session_id, None) is None:
        return
    granted = {
        token: each for token, each in directory.grants.items() if each.session_id == session_id
    }
    for sign_in in granted.values():
        sign_in.is_step_up = False
    held = RefreshToken.objects.filter(token_checksum__in=map(_checksum, granted))
    for refresh_token in held.exclude(access_token__scope__contains=OFFLINE):
        refresh_token.revoke()


@lru_cache
def _stored(access_token: str) -> tuple[str, datetime] | None:
    """Returns a token's owner and expiry. Cached, as the query costs more than serving a page."""
    found = AccessToken.objects.filter(token_checksum=_checksum(access_token))
    return next(iter(found.values_list("user__username", "expires")), None)


@receiver([post_save, post_delete], sender=AccessToken)
def _forget_stored(**_: Any) -> None:
    _stored.cache_clear()


def _checksum(token: str) -> str:
    return sha256(token.encode()).hexdigest()
