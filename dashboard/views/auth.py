from urllib.parse import urlencode, urlsplit

from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from accounts import credentials, oidc, people, provider, step_up
from accounts.models import Person
from accounts.oidc import Purpose
from accounts.provider import SignInError
from accounts.roles import Ability
from dashboard import held_forms
from dashboard.access import Anyone, PersonRequest, allow
from dashboard.forms.people import PasteForm
from dashboard.views.auth_flow import begin, next_page


@allow(Anyone.AT_ALL)
def sign_in(request: HttpRequest) -> HttpResponse:
    if request.get_host() != urlsplit(settings.BASE_URL).netloc and "moved" not in request.GET:
        # The provider sends people back to BASE_URL, and their cookie must be there to meet them.
        query = urlencode({"next": next_page(request), "moved": 1})
        return redirect(f"{settings.BASE_URL}{request.path}?{query}")
    return begin(request, Purpose.SIGN_IN, next_page(request))


@allow(Anyone.AT_ALL)
def callback(request: HttpRequest) -> HttpResponse:
    flow = oidc.take_flow(request)
    if flow is None:
        is_in = request.user.is_authenticated
        return redirect("overview") if is_in else render(request, "auth/failed.html", status=400)
    try:
        oidc.finish(request, flow)
    except SignInError as error:
        held_forms.drop_all(request)
        context = {"reason": error, "purpose": flow.purpose, "back": flow.next_url}
        return render(request, "auth/failed.html", context, status=403)
    if flow.purpose is Purpose.STEP_UP and settings.STEP_UP_TOKEN_SOURCE == "paste":
        return redirect(reverse("paste", query={"next": flow.next_url}))
    return redirect(flow.next_url)


@allow(Ability.SEND)
@require_POST
def begin_step_up(request: PersonRequest) -> HttpResponse:
    return begin(request, Purpose.STEP_UP, next_page(request))


@allow(Ability.SEND)
def paste(request: PersonRequest) -> HttpResponse:
    if not step_up.awaits_paste(request.user):
        return begin(request, Purpose.STEP_UP, next_page(request))
    form = PasteForm(request.POST or None)
    if form.is_valid():
        step_up.paste(request.user, form.cleaned_data["token"])
        return redirect(next_page(request))
    return render(request, "auth/paste.html", {"form": form, "next": next_page(request)})


@allow(Anyone.AT_ALL)
@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    """Open to anyone, so that it works even while roles can't be confirmed."""
    if not isinstance(request.user, Person):
        return redirect("signed-out")
    credential = credentials.of_person(request.user).first()
    people.sign_out(request.user)
    auth.logout(request)
    here = settings.BASE_URL + reverse("signed-out")
    try:
        return redirect(provider.sign_out_url(credential.id_token if credential else "", here))
    except SignInError:
        return redirect(here)


@allow(Anyone.AT_ALL)
def signed_out(request: HttpRequest) -> HttpResponse:
    return render(request, "auth/signed_out.html")


@allow(Anyone.AT_ALL)
@require_POST
def set_language(request: HttpRequest) -> HttpResponse:
    response = redirect(next_page(request))
    if (language := request.POST.get("language", "")) in dict(settings.LANGUAGES):
        response.set_cookie(settings.LANGUAGE_COOKIE_NAME, language, httponly=True, samesite="Lax")
        if isinstance(request.user, Person):
            Person.objects.filter(pk=request.user.pk).update(language=language)
    return response
