"""Sign-in, step-up and connecting the mirror, through mozilla-django-oidc's views.

The library keeps pending sign-ins in the session. Tabs that open together each start a session and
only the last survives, so the library is given a separate session for each `Flow`.
"""

import copy
from datetime import timedelta
from enum import StrEnum, auto
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends import signed_cookies
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from mozilla_django_oidc.views import OIDCAuthenticationCallbackView, OIDCAuthenticationRequestView

from accounts import step_up
from accounts.models import Flow
from accounts.roles import Ability
from accounts.sign_in import cookies, provider, sign_outs
from accounts.sign_in.provider import GrantRefusedError, ProviderUnavailableError, SignInError

FLOW_TIMEOUT = timedelta(hours=1)
MAX_FLOW_AGE = timedelta(days=1)  # a flow that has timed out still knows which page to go back to


class Purpose(StrEnum):
    SIGN_IN = auto()
    STEP_UP = auto()
    MIRROR = auto()


class AuthorizationView(OIDCAuthenticationRequestView):  # type: ignore[misc]
    """Builds the authorization request, with the library's state, nonce and PKCE challenge."""

    def get_extra_params(self, request: Any) -> dict[str, str]:
        scope = " ".join(["openid", "email", "profile", *settings.OIDC_EXTRA_SCOPES])
        params = {"scope": scope, "redirect_uri": provider.redirect_uri()}
        if request.flow.purpose == Purpose.STEP_UP:
            params |= {"prompt": "login", "max_age": "0"}
            if settings.STEP_UP_ACR:
                params["acr_values"] = settings.STEP_UP_ACR
        elif request.flow.purpose == Purpose.MIRROR:
            # OpenID Connect Core 11 grants offline access only with explicit consent.
            params |= {"scope": f"{scope} offline_access", "prompt": "consent"}
        elif sign_outs.extent(request):
            params["prompt"] = "login"
        return params


class CallbackView(OIDCAuthenticationCallbackView):  # type: ignore[misc]
    """Finishes a flow. A failure raises SignInError, and signs nobody out."""

    def get(self, request: HttpRequest, flow: Flow) -> Any:
        self.flow = flow
        began_in_this_browser = cookies.read(request, flow.cookie_name)
        if not began_in_this_browser or timezone.now() - flow.began_at > FLOW_TIMEOUT:
            raise SignInError(_("This sign-in link has been used, or is too old."))
        if flow.purpose != Purpose.SIGN_IN and not request.user.is_authenticated:
            raise GrantRefusedError(_("Your session had ended."))
        if flow.purpose == Purpose.MIRROR:
            self.request.user.require(Ability.ADMINISTER)
        try:
            if request.GET.get("error"):
                return self.login_failure()  # the library would sign the person out first
            return super().get(_request_for_library(request, flow))
        except SignInError as error:
            if flow.purpose == Purpose.STEP_UP:
                step_up.record_failure(self.request.user, error)
            raise

    def login_success(self) -> HttpResponse:
        if self.flow.purpose == Purpose.STEP_UP and settings.STEP_UP_TOKEN_SOURCE == "paste":
            return HttpResponseRedirect(reverse("paste", query={"next": self.flow.next_url}))
        response = HttpResponseRedirect(self.flow.next_url)
        if self.flow.purpose == Purpose.SIGN_IN:
            auth.login(self.request, self.user)
            sign_outs.forget(response)
        return response

    def login_failure(self) -> None:
        code = self.request.GET.get("error", "")
        if code == "unmet_authentication_requirements":  # RFC 9470, section 5
            message = _("The provider can't give you as strong a sign-in as a step-up needs.")
            raise SignInError(message, reason="weak")
        if code in ("server_error", "temporarily_unavailable"):  # RFC 6749, section 4.1.2.1
            raise ProviderUnavailableError(_("The sign-in provider has a fault (%s).") % code)
        message = _("The sign-in was cancelled or refused (%s).") % code[:60]
        raise SignInError(message, reason="cancelled" if code else "invalid")


def begin(request: HttpRequest, purpose: Purpose, next_url: str) -> HttpResponse:
    """Redirects to the provider. Raises SignInError if the provider is down."""
    endpoint = provider.fresh_configuration()["authorization_endpoint"]
    flow = Flow(purpose=purpose, next_url=next_url, began_at=timezone.now())
    library_request = _request_for_library(request, flow)
    params = dict(parse_qsl(urlsplit(AuthorizationView().get(library_request).url).query))
    flow.state = params["state"]
    flow.library_data = dict(library_request.session.items())
    flow.save(force_insert=True)
    response = HttpResponseRedirect(provider.with_query(endpoint, params))
    cookies.write(response, flow.cookie_name, "1", FLOW_TIMEOUT)
    return response


def take(state: str) -> Flow | None:
    """Deletes and returns a flow. Of two callbacks that arrive together, only one gets the flow."""
    flow = Flow.objects.filter(state=state).first()
    was_deleted, _counts = Flow.objects.filter(state=state).delete()
    return flow if was_deleted else None


def prune() -> None:
    Flow.objects.filter(began_at__lt=timezone.now() - MAX_FLOW_AGE).delete()


def _request_for_library(request: HttpRequest, flow: Flow) -> HttpRequest:
    """Returns a copy of the request that carries the flow, and the flow's session in memory."""
    library_request = copy.copy(request)
    library_request.flow = flow  # type: ignore[attr-defined]
    library_request.session = signed_cookies.SessionStore()  # its cookie is never sent
    library_request.session.update(flow.library_data)
    return library_request
