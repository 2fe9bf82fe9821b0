"""What the four lists have in common."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.exports import LISTINGS
from dashboard.forms.filters import Filter
from dashboard.paging import page_of

# These can run to kilobytes, and no list shows them.
UNSHOWN = {"deliveries": ["response_body_excerpt"], "requests": ["body"]}


def render_list(
    request: HttpRequest, name: str, form: Filter, template: str, **context: Any
) -> HttpResponse:
    listing = LISTINGS[name]
    rows = listing.select(form).defer(*UNSHOWN.get(name, []))
    page = page_of(rows, request.GET, form.time_field, ascending=listing.ascending)
    context |= {"listing": name, "form": form, "page": page}
    return render(request, template, context, status=200 if form.is_valid() else 400)
