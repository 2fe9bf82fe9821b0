from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme

from accounts import oidc
from accounts.provider import SignInError


def begin(request: HttpRequest, purpose: oidc.Purpose, next_url: str) -> HttpResponse:
    try:
        return redirect(oidc.begin(request, purpose, next_url))
    except SignInError as error:
        return render(request, "auth/failed.html", {"reason": error}, status=503)


def next_page(request: HttpRequest, default: str = "/") -> str:
    url = request.POST.get("next") or request.GET.get("next", "")
    is_ours = url.startswith("/") and url_has_allowed_host_and_scheme(url, allowed_hosts=None)
    return url if is_ours and url.isprintable() else default
