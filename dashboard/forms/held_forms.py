"""Keeping a submitted form through a detour: a step-up, a sign-in or a provider's fault.

Only a step-up that passes in time carries the form out. After any other detour its sender gets it
back filled in, with the reason and with word that nothing was done.
"""

import secrets
from collections.abc import Callable
from datetime import timedelta
from urllib.parse import urlsplit

from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from accounts.models import Person
from accounts.sign_in import cookies
from dashboard.forms.base import PlainForm
from dashboard.models import HeldForm
from dashboard.views.auth_flow import previous_page

PARAMETER = "resume"
BROWSER_COOKIE = "browser"
STEP_UP_TIMEOUT = timedelta(minutes=10)
KEPT = timedelta(days=1)
# Anyone can post a form, signed in or not.
MAX_FORMS = 2000
MAX_CHARACTERS = 64_000

# Given the address to come back to, makes the response that starts the detour.
Leave = Callable[[str], HttpResponse]


def detour(request: HttpRequest, interruption: str, leave: Leave) -> HttpResponse:
    """For a request that could not reach its view."""
    if request.method != "POST":
        return leave(request.get_full_path())
    view = request.resolver_match.func if request.resolver_match else None
    form_class = getattr(getattr(view, "view_class", None), "form_class", None)
    if form_class is None or _size(request.POST) > MAX_CHARACTERS:
        messages.warning(request, _(interruption) + " " + _("Nothing was done."))
        return leave(previous_page(request))
    return hold(request, form_class, request.POST, leave, interruption=interruption)


def hold(
    request: HttpRequest,
    form_class: type[PlainForm],
    data: QueryDict,
    leave: Leave,
    *,
    interruption: str = "",
) -> HttpResponse:
    typed = {name: values for name, values in data.lists() if name in form_class.base_fields}
    kept = {name: [form_class.redact(name, text) for text in typed[name]] for name in typed}
    held = HeldForm.objects.create(
        key=secrets.token_urlsafe(16),
        browser=cookies.read(request, BROWSER_COOKIE) or secrets.token_urlsafe(16),
        person=request.user if isinstance(request.user, Person) else None,
        path=request.path,
        data=kept,
        was_redacted=kept != typed,
        held_at=timezone.now(),
        interruption=interruption,
    )
    HeldForm.objects.filter(pk__lte=held.pk - MAX_FORMS).delete()
    query = request.GET.copy()
    query[PARAMETER] = held.key
    response = leave(f"{request.get_full_path().partition('?')[0]}?{query.urlencode()}")
    cookies.write(response, BROWSER_COOKIE, held.browser, KEPT)
    return response


def find(request: HttpRequest) -> HeldForm | None:
    """The form that this request has come back for."""
    held = _named_by(request, request.get_full_path()).filter(path=request.path).first()
    if held and not held.interruption and not held.result_url:
        is_in_time = timedelta() <= timezone.now() - held.held_at < STEP_UP_TIMEOUT
        if not is_in_time:
            held.interruption = gettext_noop("The step-up took too long.")
    return held


def data_of(held: HeldForm) -> QueryDict:
    data = QueryDict(mutable=True)
    for name, values in held.data.items():
        data.setlist(name, values)
    return data


def interrupt(request: HttpRequest, url: str, interruption: str) -> bool:
    """Stops the form that waits at this address from being carried out. False if none does."""
    return bool(_named_by(request, url).update(interruption=interruption))


def finish(request: HttpRequest, result_url: str) -> None:
    """Whoever comes back for the form after this is shown its result."""
    _named_by(request, request.get_full_path()).update(result_url=result_url, data={})


def prune() -> None:
    HeldForm.objects.filter(held_at__lt=timezone.now() - KEPT).delete()


def _named_by(request: HttpRequest, url: str) -> QuerySet[HeldForm]:
    key = QueryDict(urlsplit(url).query).get(PARAMETER)
    if key is None:
        return HeldForm.objects.none()
    found = HeldForm.objects.filter(key=key, browser=cookies.read(request, BROWSER_COOKIE))
    if isinstance(request.user, Person):
        return found.filter(Q(person=request.user) | Q(person=None))
    return found


def _size(data: QueryDict) -> int:
    return sum(len(value) for _name, values in data.lists() for value in values)
