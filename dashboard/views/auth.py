from urllib.parse import urlencode, urlsplit

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET, require_POST
from mozilla_django_oidc.views import OIDCLogoutView

from accounts import credentials, people, step_up
from accounts.models import Flow, Person
from accounts.roles import Ability
from accounts.sign_in import cookies, flows, provider, sign_outs
from accounts.sign_in.flows import Purpose
from accounts.sign_in.provider import ProviderUnavailableError, SignInError
from dashboard.access import Anyone, PersonRequest, allow
from dashboard.forms import held_forms
from dashboard.forms.people import PasteForm
from dashboard.views.auth_flow import begin, failure_page, next_page


@allow(Anyone.AT_ALL)
def sign_in(request: HttpRequest) -> HttpResponse:
    if request.get_host() != urlsplit(settings.BASE_URL).netloc and "moved" not in request.GET:
        # The provider sends people back to BASE_URL, so the flow's cookie must be set on that host.
        query = urlencode({"next": next_page(request), "moved": 1})
        return redirect(f"{settings.BASE_URL}{request.path}?{query}")
    return begin(request, Purpose.SIGN_IN, next_page(request))


@allow(Anyone.AT_ALL)
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    flow = flows.take(request.GET.get("state", ""))
    if flow is None:
        if request.user.is_authenticated:
            return redirect("overview")
        return render(request, "auth/failed.html", status=400)
    try:
        response: HttpResponse = flows.CallbackView.as_view()(request, flow)
    except SignInError as error:
        response = _flow_failed(request, flow, error)
    except people.GrantNotRevokedError as error:
        messages.warning(request, str(error))
        response = redirect(flow.next_url)
    cookies.delete(response, flow.cookie_name)
    return response


def _flow_failed(request: HttpRequest, flow: Flow, error: SignInError) -> HttpResponse:
    if flow.purpose == Purpose.STEP_UP and held_forms.interrupt(request, flow.next_url, str(error)):
        return redirect(flow.next_url)
    status = 503 if isinstance(error, ProviderUnavailableError) else 403
    return failure_page(request, error, flow.next_url, purpose=flow.purpose, status=status)


@allow(Ability.SEND)
@require_POST
def begin_step_up(request: PersonRequest) -> HttpResponse:
    return begin(request, Purpose.STEP_UP, next_page(request))


@allow(Ability.SEND)
def paste(request: PersonRequest) -> HttpResponse:
    if not step_up.awaiting_paste(request.user).exists():
        return begin(request, Purpose.STEP_UP, next_page(request))
    form = PasteForm(request.POST or None)
    if form.is_valid():
        step_up.paste(request.user, form.cleaned_data["token"])
        return redirect(next_page(request))
    return render(request, "auth/paste.html", {"form": form, "next": next_page(request)})


class SignOut(OIDCLogoutView):  # type: ignore[misc]
    allowed = Anyone.AT_ALL  # so that it works even while roles can't be confirmed
    id_token = ""

    def post(self, request: HttpRequest) -> HttpResponse:
        # With no session the person is unknown, so their other devices stay signed in.
        extent = sign_outs.extent(request) or sign_outs.Extent.THIS_BROWSER
        if isinstance(request.user, Person):
            extent = sign_outs.Extent.EVERY_DEVICE
            if credential := credentials.of_person(request.user).first():
                self.id_token = credential.id_token
            people.sign_out(request.user)
        response: HttpResponse = super().post(request)
        sign_outs.remember(response, extent)
        return response

    @property
    def redirect_url(self) -> str:
        signed_out_url = settings.BASE_URL + reverse("signed-out")
        try:
            return provider.sign_out_url(self.id_token, signed_out_url)
        except SignInError as error:
            messages.warning(self.request, f"{error} " + _("You may still be signed in there."))
            return signed_out_url


@allow(Anyone.AT_ALL)
def signed_out(request: HttpRequest) -> HttpResponse:
    if request.user.is_authenticated:
        return redirect("overview")
    is_everywhere = sign_outs.extent(request) == sign_outs.Extent.EVERY_DEVICE
    return render(request, "auth/signed_out.html", {"is_everywhere": is_everywhere})


@allow(Anyone.AT_ALL)
@require_POST
def set_language(request: HttpRequest) -> HttpResponse:
    response = redirect(next_page(request))
    language = request.POST.get("language", "")
    if language in dict(settings.LANGUAGES):
        response.set_cookie(settings.LANGUAGE_COOKIE_NAME, language, httponly=True, samesite="Lax")
        if isinstance(request.user, Person):
            Person.objects.filter(pk=request.user.pk).update(language=language)
    return response
