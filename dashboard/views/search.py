from typing import Any

from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render

from accounts.roles import Ability
from dashboard import search as finder
from dashboard.access import PersonRequest, allow
from dashboard.forms.filters import LONGEST_TEXT, DeliveryFilter
from dashboard.paging import page_of
from deliveries.models import Delivery
from gateway.redaction import MASK


@allow(Ability.READ)
def search(request: PersonRequest) -> HttpResponse:
    typed = request.GET.get("q", "")
    context: dict[str, Any] = {"form": DeliveryFilter()}
    if len(typed) > finder.LONGEST_QUERY:
        return render(request, "search.html", context | {"is_too_long": True}, status=400)
    if url := finder.page_for(typed, request.user):
        return redirect(url)
    referred = finder.references_in(typed)
    # A long number is kept masked, and its last four digits are no proof of a match.
    if len(referred) == 1 and MASK not in referred[0].text:
        return redirect("event", referred[0].event_id)

    if text := finder.unwrap(typed)[:LONGEST_TEXT]:
        rows = DeliveryFilter({"q": text}).select(Delivery.objects.all())
        page = page_of(rows, QueryDict(), "created_at")
        context |= {"query": text, "page": page, "references": referred}
        if not page.rows and not referred:
            context |= {
                "reasons": finder.why_nothing(request),
                "event_id": finder.event_id_in(typed),
            }
    return render(request, "search.html", context)
