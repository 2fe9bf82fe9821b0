import json
import secrets
from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.views import View
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from oauth2_provider.exceptions import OAuthToolkitError
from oauth2_provider.views import ConnectDiscoveryInfoView
from oauth2_provider.views.mixins import OAuthLibMixin
from oauthlib.common import add_params_to_uri

from sandbox import clock
from sandbox.provider import client, tokens
from sandbox.provider.people import BASIC_ACR, STEP_UP_ACR, SignIn
from sandbox.runtime import Runtime

SESSION_COOKIE = "sandbox_session"


class Discovery(ConnectDiscoveryInfoView):  # type: ignore[misc]
    def get(self, request: HttpRequest) -> HttpResponse:
        overrides = {
            "acr_values_supported": [BASIC_ACR, STEP_UP_ACR],
            "id_token_signing_alg_values_supported": ["RS256"],
            "revocation_endpoint": Runtime.current.url + reverse("oauth2_provider:revoke-token"),
        }
        return JsonResponse(json.loads(super().get(request).content) | overrides)


# The form holds no secret to protect, and the client's state and PKCE bind the code to its browser.
@method_decorator([csrf_exempt, never_cache], name="dispatch")
class Authorize(OAuthLibMixin, View):  # type: ignore[misc]
    """The authorization endpoint, which is also the sign-in page."""

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        try:
            self.scopes, self.credentials = self.validate_authorization_request(request)
            return super().dispatch(request, *args, **kwargs)
        except OAuthToolkitError as error:
            can_redirect, details = self.error_response(error)
            if can_redirect:
                return HttpResponseRedirect(details["url"])
            return _problem(request, details["error"].description)

    def get(self, request: HttpRequest) -> HttpResponse:
        sign_in = _session(request)
        if sign_in and self._accepts(sign_in):
            return self._grant(replace(sign_in, is_step_up=False))
        if "none" in self._words("prompt"):
            return self._refuse("login_required")
        people = Runtime.current.world.directory.people.values()
        context = {"people": people, "is_step_up": self._asks_for_step_up(), "sign_in": sign_in}
        return render(request, "sandbox/sign_in.html", context)

    def post(self, request: HttpRequest) -> HttpResponse:
        directory = Runtime.current.world.directory
        person = directory.people.get(request.POST.get("person", ""))
        if person is None or "cancel" in request.POST:
            return self._refuse("access_denied")
        earlier = _session(request)
        is_same_person = earlier and earlier.person_key == person.key
        session_id = earlier.session_id if earlier and is_same_person else secrets.token_urlsafe()
        sign_in = tokens.sign_in_now(
            person, is_step_up=self._asks_for_step_up(), session_id=session_id
        )
        directory.sessions[session_id] = sign_in
        response = self._grant(sign_in)
        response.set_cookie(
            SESSION_COOKIE, session_id, path="/oidc/", httponly=True, samesite="Lax"
        )
        return response

    def _words(self, parameter: str) -> list[str]:
        return self.request.GET.get(parameter, "").split()

    def _max_age(self) -> int | None:
        if "login" in self._words("prompt"):
            return 0
        text = self.request.GET.get("max_age", "")
        return int(text) if text.isdecimal() else None

    def _asks_for_strong_acr(self) -> bool:
        switches = Runtime.current.world.switches
        return STEP_UP_ACR in self._words("acr_values") and switches.acr == "honoured"

    def _asks_for_step_up(self) -> bool:
        return self._max_age() == 0 or self._asks_for_strong_acr()

    def _accepts(self, sign_in: SignIn) -> bool:
        """Whether the browser's earlier sign-in is recent and strong enough."""
        if Runtime.current.world.switches.max_age == "ignored":
            return True
        max_age = self._max_age()
        is_recent = max_age is None or max(clock.now() - sign_in.at, 0) < clock.span(max_age)
        return is_recent and (sign_in.acr == STEP_UP_ACR or not self._asks_for_strong_acr())

    def _grant(self, sign_in: SignIn) -> HttpResponse:
        self.request.user = client.account(sign_in.person_key)
        credentials = self.credentials | {"sign_in": sign_in}
        url, *_ = self.create_authorization_response(
            self.request, " ".join(self.scopes), credentials, allow=True
        )
        return HttpResponseRedirect(url)

    def _refuse(self, error: str) -> HttpResponse:
        return _send_back(
            self.credentials["redirect_uri"], error=error, state=self.credentials["state"]
        )


@csrf_exempt
def sign_out(request: HttpRequest) -> HttpResponse:
    params = request.POST or request.GET
    url = params.get("post_logout_redirect_uri")
    if url and not client.application().post_logout_redirect_uri_allowed(url):
        return _problem(request, "That address is not registered for use after signing out.")
    tokens.end_session(request.COOKIES.get(SESSION_COOKIE, ""))
    response = _send_back(url or "/", state=params.get("state"))
    response.delete_cookie(SESSION_COOKIE, path="/oidc/")
    return response


@never_cache
def step_up_token(request: HttpRequest) -> HttpResponse:
    """Shows a step-up token to paste, in case the real gateway hands them out that way."""
    sign_in = _session(request)
    if not sign_in or not tokens.is_fresh(sign_in):
        return _problem(request, "Step up in Waybill first, then load this page again.", status=403)
    token = f"stu_{secrets.token_hex(16)}"
    Runtime.current.world.directory.step_ups[token] = sign_in
    return render(request, "sandbox/step_up_token.html", {"token": token})


def _session(request: HttpRequest) -> SignIn | None:
    return Runtime.current.world.directory.sessions.get(request.COOKIES.get(SESSION_COOKIE, ""))


def _send_back(url: str, **parameters: str | None) -> HttpResponse:
    given = [(name, value) for name, value in parameters.items() if value]
    return HttpResponseRedirect(add_params_to_uri(url, given))


def _problem(request: HttpRequest, reason: str, status: int = 400) -> HttpResponse:
    return render(request, "sandbox/problem.html", {"reason": reason}, status=status)
