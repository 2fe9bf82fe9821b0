"""Holding a submitted form while its sender steps up, and carrying it out on their return."""

import secrets
from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.oidc import Purpose
from accounts.step_up import StepUpRequiredError
from dashboard.access import PersonRequest
from dashboard.views.auth_flow import begin
from gateway.redaction import redact_secrets, redact_text

SESSION_KEY = "held_forms"
HELD_SECONDS = 600


def steps_up(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """The view is given the submitted data, or None, and may raise StepUpRequiredError."""

    @wraps(view)
    def wrapper(request: PersonRequest, **kwargs: Any) -> HttpResponse:
        data = request.POST if request.method == "POST" else _take(request)
        try:
            return view(request, data, **kwargs)
        except StepUpRequiredError:
            return begin(request, Purpose.STEP_UP, _hold(request, data or QueryDict()))

    return wrapper


def drop_all(request: HttpRequest) -> None:
    request.session.pop(SESSION_KEY, None)


def _hold(request: HttpRequest, data: QueryDict) -> str:
    key, now = secrets.token_urlsafe(16), timezone.now().timestamp()
    held = {
        k: form for k, form in request.session.get(SESSION_KEY, {}).items() if form["until"] > now
    }
    held[key] = {"path": request.path, "data": _redacted(data), "until": now + HELD_SECONDS}
    request.session[SESSION_KEY] = held
    query = request.GET.copy()
    query["resume"] = key
    return f"{request.get_full_path().partition('?')[0]}?{query.urlencode()}"


def _take(request: HttpRequest) -> QueryDict | None:
    form = request.session.get(SESSION_KEY, {}).pop(request.GET.get("resume"), None)
    if form is None:
        return None
    request.session.modified = True
    is_valid = form["path"] == request.path and timezone.now().timestamp() < form["until"]
    if not is_valid:
        messages.error(request, _("The step-up took too long, so nothing was done. Try again."))
    return QueryDict(form["data"]) if is_valid else None


def _redacted(data: QueryDict) -> str:
    """The session is in the database. An id may be a long number, and other text may not."""
    return urlencode(
        {
            name: (redact_secrets if name.endswith("_id") else redact_text)(str(value))
            for name, value in data.items()
        }
    )
