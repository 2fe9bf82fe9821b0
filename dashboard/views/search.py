from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.roles import Ability
from dashboard import deposits
from dashboard import search as finder
from dashboard.access import PersonRequest, allow
from dashboard.forms.filters import LONGEST_TEXT, DeliveryFilter
from dashboard.forms.moments import find_minute
from dashboard.views.lists import list_context
from gateway.redaction import MASK


@allow(Ability.READ)
def search(request: PersonRequest) -> HttpResponse:
    """An id, the merchant's own reference, a time or some text, in that order."""
    typed, now = request.GET.get("q", ""), timezone.now()
    if len(typed) > finder.LONGEST_QUERY:
        refusal = _("That is over 4,000 characters. Paste just the line with the id.")
        return _render(request, status=400, refusal=refusal)
    if url := finder.page_for(typed, request.user):
        return redirect(url)
    referred = finder.references_in(typed)
    # A long number is kept masked, and its last four digits are no proof of a match.
    if len(referred) == 1 and MASK not in referred[0].text:
        return redirect("event", referred[0].event_id)

    text, event_id = finder.unwrap(typed)[:LONGEST_TEXT], finder.event_id_in(typed)
    try:
        # A log line has a time too, but whoever pastes one is asking about its event.
        start = None if referred or event_id else find_minute(text, now)
    except ValidationError as error:
        return _render(request, status=400, query=text, refusal=error.messages[0])
    if start:
        return render(
            request, "deposits.html", {"query": text, "minute": deposits.around(start, now)}
        )
    if not text:
        return _render(request)

    form = DeliveryFilter({"q": text})
    found: dict[str, Any] = list_context("deliveries", form)
    found |= {"query": text, "references": referred}
    if form.errors:
        found |= {"refusal": form.errors["q"][0], "kept_text": text}
    elif not found["rows"] and not referred:
        found |= {"reasons": finder.why_nothing(request), "event_id": event_id}
    return _render(request, **found)


def _render(request: PersonRequest, status: int = 200, **context: Any) -> HttpResponse:
    return render(request, "search.html", context | {"form": DeliveryFilter()}, status=status)
