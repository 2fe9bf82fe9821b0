"""Signed cookies, for values that are needed before a session starts or after it ends."""

from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest
from django.http.response import HttpResponseBase


def read(request: HttpRequest, name: str) -> str:
    return request.get_signed_cookie(_full_name(name), default="") or ""


def write(response: HttpResponseBase, name: str, value: str, max_age: timedelta) -> None:
    response.set_signed_cookie(
        _full_name(name),
        value,
        max_age=max_age,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def delete(response: HttpResponseBase, name: str) -> None:
    response.delete_cookie(_full_name(name), samesite="Lax")


def _full_name(name: str) -> str:
    """Prefixes the session cookie's name, which starts with `__Host-` under https."""
    return f"{settings.SESSION_COOKIE_NAME}_{name}"
