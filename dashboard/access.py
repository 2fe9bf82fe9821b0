"""Every view declares who may open it. A view with no declaration is closed to everyone."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import Any, TypeVar

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import translation
from django.utils.cache import patch_cache_control, patch_vary_headers
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop
from django_htmx.http import HttpResponseClientRedirect, retarget
from django_htmx.middleware import HtmxDetails

from accounts import people
from accounts.models import Person
from accounts.roles import Ability
from accounts.sign_in import sign_outs
from accounts.sign_in.provider import GrantRefusedError, SignInError
from dashboard.forms import held_forms
from dashboard.views.auth_flow import failure_page

View = TypeVar("View", bound=Callable[..., Any])


class Anyone(Enum):
    AT_ALL = auto()
    SIGNED_IN = auto()


class PersonRequest(HttpRequest):
    """The type of a request from a signed-in person."""

    user: Person
    htmx: HtmxDetails
    LANGUAGE_CODE: str


def allow(who: Ability | Anyone) -> Callable[[View], View]:
    def mark(view: View) -> View:
        view.allowed = who  # type: ignore[attr-defined]
        return view

    return mark


class AccessMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if "\x00" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return render(request, "400.html", status=400)  # no database can look for a NUL
        if _is_too_large(request):
            return render(request, "400.html", status=413)
        # A session that names a person but no longer authenticates them was ended elsewhere.
        was_signed_out = auth.SESSION_KEY in request.session and not request.user.is_authenticated
        if was_signed_out and request.path == reverse("sign-in"):
            request.session.flush()
            response: HttpResponse = redirect(request.get_full_path())  # to return with the cookie
        else:
            response = self.get_response(request)
        if was_signed_out and not request.user.is_authenticated:
            sign_outs.remember(response, sign_outs.Extent.THIS_BROWSER)
        patch_cache_control(response, no_store=True)
        patch_vary_headers(response, ["HX-Request"])
        return response

    def process_view(
        self, request: PersonRequest, view: Callable[..., Any], *args: Any
    ) -> HttpResponse | None:
        allowed = getattr(getattr(view, "view_class", view), "allowed", None)
        if allowed is Anyone.AT_ALL:
            return None
        if not request.user.is_authenticated:
            return _to_sign_in(request)
        if request.headers.get("Waybill-Person") not in (None, str(request.user.pk)):
            return _refuse_poll(request, status=409)  # from a page that someone else opened
        if request.user.language:
            request.LANGUAGE_CODE = request.user.language
            translation.activate(request.LANGUAGE_CODE)
        try:
            people.reread_roles(request.user)
        except GrantRefusedError:
            auth.logout(request)
            return _to_sign_in(request)
        except SignInError as error:
            show_failure = partial(failure_page, request, error, status=503)
            return held_forms.detour(request, str(error), show_failure)
        if allowed is Anyone.SIGNED_IN or (allowed and request.user.can(allowed)):
            return None
        raise PermissionDenied(_("Your role does not allow this."))


def _is_too_large(request: HttpRequest) -> bool:
    """Applies Django's size limit to files too, which its CSRF check would write to the disk."""
    length = request.headers.get("Content-Length", "")
    is_long = length.isdecimal() and int(length) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    return is_long and request.path != reverse("reconcile")  # which has a limit of its own


def _to_sign_in(request: PersonRequest) -> HttpResponse:
    if request.htmx.boosted:
        # htmx can't follow a redirect to the provider, so the browser navigates instead.
        return HttpResponseClientRedirect(redirect_to_login(request.get_full_path()).url)
    if request.htmx:
        sign_in_url = redirect_to_login(request.htmx.current_url_abs_path or "/").url
        return _refuse_poll(request, status=401, sign_in_url=sign_in_url)
    return held_forms.detour(request, gettext_noop("Your session had ended."), redirect_to_login)


def _refuse_poll(request: HttpRequest, *, status: int, **context: str) -> HttpResponse:
    """Adds a notice to the polling page, and leaves the rest of the page unchanged."""
    response = render(request, "auth/poll_refused.html", context, status=status)
    return retarget(response, "#poll-refused")
