"""Signed cookies for what must outlive a session, or be known before there is one."""

from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest
from django.http.response import HttpResponseBase


def read(request: HttpRequest, name: str) -> str:
    return request.get_signed_cookie(_full_name(name), default="") or ""


def write(response: HttpResponseBase, name: str, value: str, life: timedelta) -> None:
    response.set_signed_cookie(
        _full_name(name),
        value,
        max_age=life,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def delete(response: HttpResponseBase, name: str) -> None:
    response.delete_cookie(_full_name(name), samesite="Lax")


def _full_name(name: str) -> str:
    """Under https the session cookie's name has the `__Host-` prefix, and so these have too."""
    return f"{settings.SESSION_COOKIE_NAME}_{name}"
