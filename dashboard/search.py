"""The search box: straight to whatever an id names, however it was pasted."""

import re
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.roles import Ability
from auditlog.models import Entry, Request
from dashboard import times
from dashboard.frame import frame_of
from deliveries.models import Delivery, HandledMark, Reference
from deliveries.reconcile import references
from deliveries.replays import blind
from gateway.schemas import MAX_ID_LENGTH

LONGEST_QUERY = 4000
MOST_IDS = 50

_WRAPPING = " \t\r\n\"'`“”‘’<>()[]{},;.\u200b\ufeff"
_ID = re.compile(
    r"(?<![0-9A-Za-z])[A-Za-z]{2,8}_[0-9A-Za-z]{1,200}(?![0-9A-Za-z])|[0-9A-Za-z-]{16,200}"
)


def unwrap(text: str) -> str:
    return text.strip(_WRAPPING)


def spellings(text: str) -> list[str]:
    """The whole text and each id within it, as typed and in the cases that gateways use."""
    found = dict.fromkeys([unwrap(text), *_ID.findall(text)])
    every = []
    for each in [each for each in found if 0 < len(each) <= MAX_ID_LENGTH][:MOST_IDS]:
        prefix, underscore, rest = each.partition("_")
        every += [each, prefix.lower() + underscore + rest.upper(), each.lower(), each.upper()]
    return list(dict.fromkeys(every))


def page_for(text: str, person: Person) -> str | None:
    """A log line may hold several ids. People ask about events, so an event's wins."""
    ids = spellings(text)
    for name, matches in _places(ids, person):
        for key in matches[:1]:
            return reverse(name, args=[key])
    for endpoint_id in settings.GATEWAY_ENDPOINTS:
        if endpoint_id.lower() in ids:
            return reverse("endpoint", args=[endpoint_id])
    return None


def _places(ids: list[str], person: Person) -> Iterator[tuple[str, QuerySet[Any, Any]]]:
    """Each kind of page, with the keys that the ids have there."""
    for model in (Delivery, HandledMark):
        yield "event", model.objects.filter(event_id__in=ids).values_list("event_id", flat=True)
    yield "delivery", Delivery.objects.filter(pk__in=ids).values_list("pk", flat=True)
    requests = Request.objects.filter(request_id__in=ids).order_by("source")
    yield "request", requests.values_list("pk", flat=True)
    if person.can(Ability.READ_AUDIT):
        entries = Entry.objects.order_by("-number").values_list("pk", flat=True)
        yield "entry", entries.filter(gateway_id__in=ids)
        yield "entry", entries.filter(request_id__in=ids)


def references_in(text: str) -> list[Reference]:
    """The merchant's own names for events, learned from the inboxes that were reconciled."""
    return list(references.matching(spellings(text))[:MOST_IDS])


def event_id_in(text: str) -> str | None:
    """An event's id that we have no row for, in the gateway's spelling."""
    found = (each for each in _ID.findall(text) if each.lower().startswith("evt_"))
    return next((f"evt_{each[4:].upper()}" for each in found), None)


def why_nothing(request: HttpRequest) -> list[str]:
    """What could explain an event's absence from the mirror."""
    frame = frame_of(request)
    data, reasons = frame.deliveries, []
    if data.at is None or not data.is_complete:
        reasons.append(_("The mirror has not finished reading the gateway's history."))
    elif data.is_stale:
        reasons.append(
            _("The data is %s old. Anything newer is missing.") % times.span(frame.now - data.at)
        )
    if data.has_unread:
        reasons.append(
            _("Some of the gateway's records could not be read, so rows may be missing.")
        )
    for endpoint, _health in frame.endpoints:
        reasons += [
            _(
                "%(endpoint)s was disabled from about %(start)s until %(end)s. "
                "Events then got no delivery."
            )
            % {
                "endpoint": endpoint,
                "start": times.moment(gap.start),
                "end": times.moment(gap.end) if gap.end else _("now"),
            }
            for gap in blind.gaps(endpoint, frame.now)
        ]
    reasons.append(
        _(
            "The gateway's list of deliveries has no deposit ids, names or amounts. A deposit id "
            "is found once an inbox export that holds it has been reconciled."
        )
    )
    return reasons
