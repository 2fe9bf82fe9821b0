"""Sends a browser to the provider, and chooses the page to which it returns."""

from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme

from accounts.sign_in import flows
from accounts.sign_in.provider import SignInError


def begin(request: HttpRequest, purpose: flows.Purpose, next_url: str) -> HttpResponse:
    try:
        return flows.begin(request, purpose, next_url)
    except SignInError as error:
        return failure_page(request, error, next_url, purpose=purpose, status=503)


def failure_page(
    request: HttpRequest, error: SignInError, back: str, *, status: int, purpose: str = ""
) -> HttpResponse:
    context = {"reason": error, "purpose": purpose, "back": back}
    return render(request, "auth/failed.html", context, status=status)


def next_page(request: HttpRequest, default: str = "/") -> str:
    url = request.POST.get("next") or request.GET.get("next", "")
    return url if _is_local_path(url) else default


def previous_page(request: HttpRequest, default: str = "/") -> str:
    referrer = request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(referrer, allowed_hosts=request.get_host()):
        return default
    url = urlsplit(referrer)._replace(scheme="", netloc="").geturl()
    return url if _is_local_path(url) else default


def _is_local_path(url: str) -> bool:
    is_path = url.startswith("/") and url_has_allowed_host_and_scheme(url, allowed_hosts=None)
    return is_path and url.isprintable()
