"""A cookie that remembers a sign-out until the next sign-in in the same browser.

The provider may still have a session in that browser, so the next sign-in must ask it to prompt.
"""

from datetime import timedelta
from enum import StrEnum, auto

from django.http import HttpRequest
from django.http.response import HttpResponseBase

from accounts.sign_in import cookies

COOKIE = "signed_out"
MAX_AGE = timedelta(days=365)


class Extent(StrEnum):
    EVERY_DEVICE = auto()
    THIS_BROWSER = auto()


def extent(request: HttpRequest) -> str:
    """Returns the sign-out's `Extent`, or "" if nobody has signed out since the last sign-in."""
    return cookies.read(request, COOKIE)


def remember(response: HttpResponseBase, extent: str) -> None:
    cookies.write(response, COOKIE, extent, MAX_AGE)


def forget(response: HttpResponseBase) -> None:
    cookies.delete(response, COOKIE)
