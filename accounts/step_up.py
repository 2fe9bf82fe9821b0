"""A step-up is a fresh sign-in by the same person. Each command must carry proof of one."""

from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import credentials
from accounts.models import Credential, Person
from accounts.sign_in.provider import (
    CLOCK_SKEW,
    Claims,
    ProviderUnavailableError,
    SignInError,
    Tokens,
)
from accounts.signals import acted, stepped_up

MAX_AGE = timedelta(minutes=5)
MAX_TOKEN_LENGTH = 8192


class StepUpRequiredError(Exception):
    pass


def current(person: Person) -> Credential | None:
    credential = _unexpired().filter(person=person).first()
    return credential if credential and credential.access_token else None


def require(person: Person) -> None:
    if current(person) is None:
        raise StepUpRequiredError


def usable_credentials() -> QuerySet[Credential]:
    return _unexpired().exclude(access_token="")


def discard(credential: Credential) -> None:
    Credential.objects.filter(pk=credential.pk).delete()


def awaiting_paste(person: Person) -> QuerySet[Credential]:
    return _unexpired().filter(person=person, access_token="")


def accept(person: Person, tokens: Tokens, claims: Claims, *, asked_at: datetime) -> None:
    """Stores the token that commands will carry. Raises SignInError if the sign-in falls short."""
    _check_claims(person, claims, asked_at)
    expires_at = timezone.now() + MAX_AGE
    token = ""
    if settings.STEP_UP_TOKEN_SOURCE == "access_token":
        token, expires_at = tokens.access_token, min(expires_at, tokens.expires_at)
    elif settings.STEP_UP_TOKEN_SOURCE == "id_token":
        token = tokens.id_token
        expires_at = min(expires_at, datetime.fromtimestamp(claims["exp"], UTC))
    if not credentials.is_renewable(credentials.of_person(person)):
        # A command also needs an ordinary token, and our session can outlast the provider's.
        credentials.store(person, Credential.Kind.SIGN_IN, tokens)
    with transaction.atomic():
        credentials.store(person, Credential.Kind.STEP_UP, Tokens(token, "", "", expires_at, None))
        if token:
            stepped_up.send(Person, person=person)
        acted.send(Person, actor=person, action="step_up.passed", data={"acr": claims.get("acr")})


@transaction.atomic
def paste(person: Person, token: str) -> None:
    """Stores a step-up token that the gateway issued. Waybill's own step-up must come first."""
    if not awaiting_paste(person).update(access_token=token):
        raise StepUpRequiredError
    stepped_up.send(Person, person=person)


def record_failure(person: Person, error: SignInError) -> None:
    if isinstance(error, ProviderUnavailableError):
        acted.send(Person, actor=person, action="step_up.unavailable")
    else:
        acted.send(Person, actor=person, action="step_up.refused", data={"reason": error.reason})


def _check_claims(person: Person, claims: Claims, asked_at: datetime) -> None:
    """Checks who signed in, when and how, because a provider may ignore what was asked of it."""
    if (claims["iss"], claims["sub"]) != (person.issuer, person.subject):
        message = _("Someone else signed in. The step-up must be your own.")
        raise SignInError(message, reason="other_person")
    auth_time = claims.get("auth_time")
    now = timezone.now()
    earliest = max(asked_at - CLOCK_SKEW, now - MAX_AGE).timestamp()
    latest = (now + CLOCK_SKEW).timestamp()
    is_fresh = isinstance(auth_time, int | float) and earliest <= auth_time <= latest
    if not is_fresh:
        raise SignInError(_("The provider did not ask you to sign in afresh."), reason="stale")
    if settings.STEP_UP_ACR and claims.get("acr") not in settings.STEP_UP_ACR.split():
        raise SignInError(_("That sign-in was weaker than a step-up must be."), reason="weak")


def _unexpired() -> QuerySet[Credential]:
    """Returns unexpired step-ups, except those made before the clock was put back."""
    now = timezone.now()
    return Credential.objects.filter(
        kind=Credential.Kind.STEP_UP, expires_at__gt=now, expires_at__lte=now + MAX_AGE + CLOCK_SKEW
    )
