from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.lists.filters import DeliveryFilter
from dashboard.search import ids
from dashboard.search import lookup as finder
from dashboard.search.lookup import MAX_IDS, MAX_QUERY_LENGTH, Mention
from dashboard.search.moments.reading import read
from dashboard.views.lists import list_context
from deliveries.events import deposits

EMPTY_RESULTS: dict[str, Any] = {
    "query": "",
    "reading": None,
    "mentions": [],
    "page": None,
    "reasons": [],
    "refusal": "",
    "kept_text": "",
    "has_id_rows": False,
    "is_about_ids": False,
}


@allow(Ability.READ)
def search(request: PersonRequest) -> HttpResponse:
    """Reads the query as ids and references, else as a time, else as text."""
    typed, now = request.GET.get("q", ""), timezone.now()
    if len(typed) >= MAX_QUERY_LENGTH:
        refusal = _("That is 4,000 characters or more. Paste just the lines with the ids.")
        return _render(request, {"refusal": refusal}, status=400)
    text = ids.unwrap(typed)
    if not text:
        return _render(request, {})
    mentions, reading = finder.mentions_in(text, request.user), read(typed, now)
    if url := finder.only_page(mentions):
        if reading and reading.answer and not reading.is_timestamp:
            notice = _("This was found by its id. For the deposits of %s, search with no id.")
            messages.info(request, notice % reading.answer.label)
        return redirect(url)

    context = {"query": typed.strip(), "reading": reading} | _mentions_context(mentions)
    # A log line has a time too, but whoever pastes one is asking about its ids.
    is_about_ids = any(each.is_known or each.unknown_event_id for each in mentions)
    if reading and reading.minute and not is_about_ids:
        context["minute"] = deposits.around(reading.minute, now)
        return render(request, "search/deposits.html", context)

    if not all(mention.places for mention in mentions) or not (mentions or reading):
        context["reasons"] = finder.why_nothing(request)
    if len(mentions) > 1 or any(each.places or each.longer_ids for each in mentions):
        return _render(request, context | {"has_id_rows": True, "is_about_ids": is_about_ids})

    # What is left may be words from an error page, even if it looks like an id or a day.
    form = DeliveryFilter({"q": text})
    context |= list_context("deliveries", form) | {"text": text, "is_about_ids": is_about_ids}
    if form.errors and not (mentions or reading):
        context |= {"refusal": form.errors["q"][0], "kept_text": text}
    return _render(request, context)


def _mentions_context(mentions: list[Mention]) -> dict[str, Any]:
    shown, rest = mentions[:MAX_IDS], mentions[MAX_IDS:]
    event_ids = {place.event_id for each in shown for place in each.shown_places if place.event_id}
    outcomes = deposits.outcomes_of(event_ids, timezone.now())
    return {
        "mentions": [
            (each, [(place, outcomes.get(place.event_id)) for place in each.shown_places])
            for each in shown
        ],
        "id_count": len(mentions),
        "unknown_count": sum(not each.places for each in mentions),
        "unshown_ids": " ".join(each.text for each in rest),
    }


def _render(request: PersonRequest, context: dict[str, Any], status: int = 200) -> HttpResponse:
    context = EMPTY_RESULTS | context | {"form": DeliveryFilter()}
    return render(request, "search/index.html", context, status=status)
