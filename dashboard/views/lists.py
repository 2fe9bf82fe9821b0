"""What the four lists have in common."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.lists.filters import Filter
from dashboard.lists.listings import LISTINGS
from dashboard.lists.paging import page_of


def list_context(name: str, form: Filter) -> dict[str, Any]:
    listing = LISTINGS[name]
    rows = form.select(listing.page_queryset)
    page = page_of(rows, form.data, form.time_field, ascending=listing.ascending)
    return {"listing": name, "form": form, "page": page}


def render_list(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    return render(request, template, context, status=200 if context["form"].is_valid() else 400)
