from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop
from django_htmx.http import reswap

from dashboard.forms import held_forms


def forbidden(request: HttpRequest, exception: PermissionDenied) -> HttpResponse:
    """Renders the 403 page. In reply to a poll, it replaces all that the page was showing."""
    return reswap(render(request, "403.html", {"exception": exception}, status=403), "innerHTML")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Holds a form whose CSRF token a new sign-in has replaced, and refuses any other."""
    own_origins = [settings.BASE_URL, f"{request.scheme}://{request.get_host()}"]
    is_from_us = request.headers.get("Origin", settings.BASE_URL) in own_origins
    if is_from_us and "csrfmiddlewaretoken" in request.POST:
        interruption = gettext_noop("There has been a new sign-in since this form was opened.")
        return held_forms.detour(request, interruption, redirect)
    message = _("This form is out of date, so nothing was done. Go back, reload and try again.")
    return forbidden(request, PermissionDenied(message))
