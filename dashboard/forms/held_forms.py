"""Stores a submitted form during a detour: a step-up, a sign-in or a provider's fault.

Only a step-up that passes in time submits the form. After any other detour, the form is shown
again, filled in, with the reason and a notice that nothing was done.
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
MAX_AGE = timedelta(days=1)
# Anyone can post a form, signed in or not.
MAX_FORMS = 2000
MAX_CHARACTERS = 64_000

# Takes the URL to return to, and returns the response that starts the detour.
Leave = Callable[[str], HttpResponse]


def detour(request: HttpRequest, interruption: str, leave: Leave) -> HttpResponse:
    """Starts a detour for a request that could not reach its view, holding its form if possible."""
    if request.method != "POST":
        return leave(request.get_full_path())
    view = request.resolver_match.func if request.resolver_match else None
    form_class = getattr(getattr(view, "view_class", None), "form_class", None)
    size = sum(len(value) for _name, values in request.POST.lists() for value in values)
    if form_class is None or size > MAX_CHARACTERS:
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
    cookies.write(response, BROWSER_COOKIE, held.browser, MAX_AGE)
    return response


def find(request: HttpRequest) -> HeldForm | None:
    """Returns the held form that the request's URL names, if any."""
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
    """Stops the held form that `url` names from being submitted. Returns whether one was found."""
    return bool(_named_by(request, url).update(interruption=interruption))


def finish(request: HttpRequest, result_url: str) -> None:
    """Marks the held form as done, so that a return to its URL redirects to the result."""
    _named_by(request, request.get_full_path()).update(result_url=result_url, data={})


def prune() -> None:
    HeldForm.objects.filter(held_at__lt=timezone.now() - MAX_AGE).delete()


def _named_by(request: HttpRequest, url: str) -> QuerySet[HeldForm]:
    key = QueryDict(urlsplit(url).query).get(PARAMETER)
    if key is None:
        return HeldForm.objects.none()
    found = HeldForm.objects.filter(key=key, browser=cookies.read(request, BROWSER_COOKIE))
    if isinstance(request.user, Person):
        return found.filter(Q(person=request.user) | Q(person=None))
    return found
