"""The authorization code flow, with PKCE, for its three purposes."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from mozilla_django_oidc.utils import generate_code_challenge

from accounts import people, step_up
from accounts.models import Flow, Person
from accounts.roles import Ability
from accounts.sign_in import cookies, provider, sign_outs
from accounts.sign_in.provider import GrantRefusedError, ProviderUnavailableError, SignInError

Purpose = Flow.Purpose

SCOPES = ["openid", "email", "profile"]
# How a provider says that it can't give the `acr` that was asked for (RFC 9470, section 5).
UNMET = "unmet_authentication_requirements"
# How it says that the fault is its own (RFC 6749, section 4.1.2.1).
PROVIDER_FAULTS = ("server_error", "temporarily_unavailable")
FLOW_TIMEOUT = timedelta(hours=1)
# A flow that has timed out still knows which page to go back to.
FLOW_KEPT = timedelta(days=1)


def redirect_uri() -> str:
    return settings.BASE_URL + reverse("callback")


def begin(request: HttpRequest, purpose: Purpose, next_url: str) -> HttpResponse:
    """Redirects to the provider. Raises SignInError if the browser would find it down."""
    endpoint = provider.fresh_configuration()["authorization_endpoint"]
    flow = Flow.objects.create(
        state=secrets.token_hex(16),
        purpose=purpose,
        next_url=next_url,
        nonce=secrets.token_hex(16),
        code_verifier=secrets.token_urlsafe(48),
        asked_at=timezone.now(),
    )
    response = HttpResponseRedirect(provider.with_query(endpoint, _parameters(request, flow)))
    cookies.write(response, flow.cookie_name, "1", FLOW_TIMEOUT)
    return response


def take_flow(request: HttpRequest) -> Flow | None:
    """The flow that a callback belongs to. Each is given out once."""
    flow = Flow.objects.filter(state=request.GET.get("state", "")).first()
    if flow and Flow.objects.filter(pk=flow.pk).delete()[0]:
        return flow
    return None


def finish(request: HttpRequest, flow: Flow) -> None:
    """Raises SignInError, and then leaves whoever was signed in as they were."""
    is_this_browsers = bool(cookies.read(request, flow.cookie_name))
    if not is_this_browsers or timezone.now() - flow.asked_at > FLOW_TIMEOUT:
        raise SignInError(_("This sign-in link has been used, or is too old."))
    person = request.user if isinstance(request.user, Person) else None
    if flow.purpose == Purpose.SIGN_IN:
        tokens, claims = _redeem(request, flow)
        auth.login(request, auth.authenticate(request, tokens=tokens, claims=claims))
    elif person is None:
        raise GrantRefusedError(_("Your session had ended."))
    elif flow.purpose == Purpose.STEP_UP:
        _finish_step_up(request, flow, person)
    else:
        person.require(Ability.ADMINISTER)
        tokens, claims = _redeem(request, flow)
        if claims["sub"] != person.subject:
            raise SignInError(_("Someone else signed in. Connect the mirror as yourself."))
        people.connect_mirror(person, tokens)


def prune_flows() -> None:
    Flow.objects.filter(asked_at__lt=timezone.now() - FLOW_KEPT).delete()


def _parameters(request: HttpRequest, flow: Flow) -> dict[str, str]:
    parameters = {
        "response_type": "code",
        "client_id": settings.OIDC_CLIENT_ID,
        "redirect_uri": redirect_uri(),
        "scope": " ".join([*SCOPES, *settings.OIDC_EXTRA_SCOPES]),
        "state": flow.state,
        "nonce": flow.nonce,
        "code_challenge": generate_code_challenge(flow.code_verifier, "S256"),
        "code_challenge_method": "S256",
    }
    if flow.purpose == Purpose.STEP_UP:
        parameters |= {"prompt": "login", "max_age": "0"}
        if settings.STEP_UP_ACR:
            parameters["acr_values"] = settings.STEP_UP_ACR
    elif flow.purpose == Purpose.MIRROR:
        # OpenID Connect Core 11 grants offline access only with explicit consent.
        parameters |= {"scope": f"{parameters['scope']} offline_access", "prompt": "consent"}
    elif sign_outs.reach(request):
        parameters["prompt"] = "login"
    return parameters


def _finish_step_up(request: HttpRequest, flow: Flow, person: Person) -> None:
    try:
        tokens, claims = _redeem(request, flow)
    except ProviderUnavailableError:
        step_up.note_provider_fault(person)
        raise
    except SignInError:
        reasons = {None: "invalid", UNMET: "weak"}
        step_up.note_refusal(person, reasons.get(request.GET.get("error"), "cancelled"))
        raise
    step_up.accept(person, tokens, claims, asked_at=flow.asked_at)


def _redeem(request: HttpRequest, flow: Flow) -> tuple[provider.Tokens, provider.Claims]:
    error = request.GET.get("error", "")
    if error == UNMET:
        raise SignInError(_("The provider can't give you as strong a sign-in as a step-up needs."))
    if error in PROVIDER_FAULTS:
        raise ProviderUnavailableError(_("The sign-in provider has a fault (%s).") % error)
    if error or "code" not in request.GET:
        raise SignInError(_("The sign-in was cancelled or refused (%s).") % error[:60])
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
