from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render

from accounts.roles import Ability
from dashboard import search as finder
from dashboard.access import PersonRequest, allow
from dashboard.forms.filters import LONGEST_TEXT, DeliveryFilter
from dashboard.paging import page_of
from deliveries.models import Delivery


@allow(Ability.READ)
def search(request: PersonRequest) -> HttpResponse:
    typed = request.GET.get("q", "")
    is_too_long = len(typed) > finder.LONGEST_QUERY
    if not is_too_long and (url := finder.page_for(typed, request.user)):
        return redirect(url)
    text = finder.unwrap(typed)[:LONGEST_TEXT]
    rows = DeliveryFilter({"q": text}).select(Delivery.objects.all())
    page = page_of(rows, QueryDict(), "created_at") if text and not is_too_long else None
    context = {
        "query": text,
        "page": page,
        "is_too_long": is_too_long,
        "event_id": None if is_too_long else finder.event_id_in(typed),
        "reasons": [] if page and page.rows else finder.why_nothing(request),
        "form": DeliveryFilter(),
    }
    return render(request, "search.html", context, status=400 if is_too_long else 200)
