"""What a browser remembers of a sign-out, until someone signs in on it again.

The provider may still have a session in that browser, and would let anyone back in unasked.
"""

from datetime import timedelta
from enum import StrEnum, auto

from django.http import HttpRequest
from django.http.response import HttpResponseBase

from accounts.sign_in import cookies

COOKIE = "signed_out"
LIFE = timedelta(days=365)


class Reach(StrEnum):
    EVERY_DEVICE = auto()
    THIS_BROWSER = auto()


def reach(request: HttpRequest) -> str:
    """Empty if there has been no sign-out since the last sign-in."""
    return cookies.read(request, COOKIE)


def remember(response: HttpResponseBase, how_far: str) -> None:
    cookies.write(response, COOKIE, how_far, LIFE)


def forget(response: HttpResponseBase) -> None:
    cookies.delete(response, COOKIE)
