"""Looking up each id in a pasted text: which page it names, if any."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts.models import Person
from accounts.roles import Ability
from auditlog.models import Entry, Request
from dashboard.search import ids
from dashboard.ui import times
from dashboard.ui.frame import frame_of
from deliveries.mirror import disables
from deliveries.models import Delivery, HandledMark, Note
from deliveries.receipts import references
from gateway.redaction import MASK

MAX_QUERY_LENGTH = 4000
MAX_IDS = 50
MAX_EVENTS_PER_REFERENCE = 50
MAX_SUGGESTIONS = 5


@dataclass(frozen=True)
class Place:
    """A page that an id leads to."""

    kind: str  # the name of its route
    key: str | int
    event_id: str = ""
    reference: str = ""  # as it is kept, if that is what matched

    @property
    def url(self) -> str:
        return reverse(self.kind, args=[self.key])

    @property
    def is_certain(self) -> bool:
        """Whether the match is exact. 1.0.0 stored long numbers masked, but for four digits."""
        return MASK not in self.reference


@dataclass(frozen=True)
class Mention:
    """One id in the text, as it was typed. Only a reference can name several places."""

    text: str
    places: list[Place]

    @property
    def is_known(self) -> bool:
        return any(place.is_certain for place in self.places)

    @property
    def unknown_event_id(self) -> str:
        """The id in the gateway's spelling, if it is of an event that is not mirrored."""
        is_event = self.text.lower().startswith("evt_")
        return ids.in_gateway_case(self.text) if is_event and not self.places else ""

    @cached_property
    def longer_ids(self) -> list[str]:
        return events_that_start_with(self.text) if self.unknown_event_id else []

    @property
    def shown_places(self) -> list[Place]:
        return self.places[:MAX_EVENTS_PER_REFERENCE]


def mentions_in(text: str, person: Person) -> list[Mention]:
    """Returns each id once, in the order typed. An unknown word counts only if shaped like one."""
    known = _look_up(ids.candidates(text), person)
    whole = ids.unwrap(text)
    if whole.lower() in known:
        return [Mention(whole, known[whole.lower()])]
    found: dict[str, Mention] = {}
    for word in ids.words_in(text):
        for each in [word] if word.lower() in known else ids.parts_of(word):
            if each.lower() in known or ids.ID.fullmatch(each):
                found.setdefault(each.lower(), Mention(each, known.get(each.lower(), [])))
    return list(found.values())


def only_page(mentions: list[Mention]) -> str | None:
    """Returns the address of the one page that all the ids lead to, if there is one."""
    if not mentions or not all(mention.is_known for mention in mentions):
        return None
    places = {place for mention in mentions for place in mention.places}
    if any(place.event_id for place in places):
        places = {place for place in places if place.kind != "endpoint"}
    if len({place.url for place in places}) == 1:
        return places.pop().url
    event_ids = {place.event_id for place in places}
    return reverse("event", args=[*event_ids]) if len(event_ids) == 1 and all(event_ids) else None


def events_that_start_with(event_id: str) -> list[str]:
    """Returns a few event ids that begin with this one, which may have been cut short."""
    found = set()
    for start in {event_id, ids.in_gateway_case(event_id)}:
        # These follow it in the index. LIKE would read every row.
        following = Delivery.objects.filter(event_id__gt=start).order_by("event_id")
        nearest = following.values_list("event_id", flat=True).distinct()[:MAX_SUGGESTIONS]
        found |= {each for each in nearest if each.startswith(start)}
    return sorted(found)[:MAX_SUGGESTIONS]


def _look_up(candidates: list[str], person: Person) -> dict[str, list[Place]]:
    """Returns the places of each candidate that has any, by its lower-case spelling."""
    known: dict[str, list[Place]] = {}
    for text, place in _places(ids.spellings(candidates), person):
        known.setdefault(text.lower(), [place])
        if len(known) == len(candidates):
            return known
    return known | _by_reference([each for each in candidates if each.lower() not in known])


def _places(spellings: list[str], person: Person) -> Iterator[tuple[str, Place]]:
    """Yields each spelling that has a page, with that page. The best page comes first."""
    for model in (Delivery, HandledMark, Note):
        rows = model.objects.filter(event_id__in=spellings)
        for event_id in rows.values_list("event_id", flat=True).distinct():
            yield event_id, Place("event", event_id, event_id)
    for pk, event_id in Delivery.objects.filter(pk__in=spellings).values_list("pk", "event_id"):
        yield pk, Place("delivery", pk, event_id)
    typed = {each.lower() for each in spellings}
    for pk in settings.GATEWAY_ENDPOINTS:
        if pk.lower() in typed:
            yield pk, Place("endpoint", pk)
    requests = Request.objects.filter(request_id__in=spellings).order_by("source")
    for request_id, number in requests.values_list("request_id", "pk"):
        yield request_id, Place("request", number)
    if person.can(Ability.READ_AUDIT):
        for column in ("gateway_id", "request_id"):
            entries = Entry.objects.filter(**{f"{column}__in": spellings}).order_by("-number")
            for text, number in entries.values_list(column, "pk"):
                yield text, Place("entry", number)


def _by_reference(candidates: list[str]) -> dict[str, list[Place]]:
    """Looks the candidates up among the merchant's own references, from reconciled inboxes."""
    found: dict[str, list[Place]] = defaultdict(list)
    # Most texts hold no reference, and one query shows that.
    if references.matching(candidates).exists():
        for text in candidates:
            for match in references.matching([text])[: MAX_EVENTS_PER_REFERENCE + 1]:
                place = Place("event", match.event_id, match.event_id, match.text)
                found[text.lower()].append(place)
    return dict(found)


def why_nothing(request: HttpRequest) -> list[str]:
    """Returns the possible reasons why an event is not in the mirror."""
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
                "start": times.moment(period.start),
                "end": times.moment(period.end) if period.end else _("now"),
            }
            for period in disables.periods(endpoint, frame.now)
        ]
    reasons.append(
        _(
            "The gateway's list of deliveries has no deposit ids, names or amounts. A deposit id "
            "is found once an inbox export that holds it has been reconciled."
        )
    )
    return reasons
