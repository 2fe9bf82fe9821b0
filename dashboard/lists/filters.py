"""The lists' filters. Pages and `waybill export` share them, and so select the same rows."""

from collections.abc import Collection, Mapping
from functools import cached_property
from http import HTTPStatus
from typing import Any, ClassVar, TypeVar

from django import forms
from django.conf import settings
from django.db.models import Model, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from auditlog.models import Request, Source
from dashboard.forms.base import PlainForm
from dashboard.forms.dates import Period, PeriodField
from dashboard.search import ids
from db import text_search
from deliveries.causes import Cause
from deliveries.models import Delivery, Endpoint, Status, Tally
from deliveries.receipts import references
from gateway.redaction import MASK

M = TypeVar("M", bound=Model)

ANY = [("", _("Any"))]
MAX_TEXT_LENGTH = 500
MAX_SCANNED = 50_000

_TOO_SHORT = _(
    "Type three letters or digits in a row, or choose a shorter period. Less text than that can "
    "be looked for in up to %(rows)s rows."
)


class LenientChoiceField(forms.ChoiceField):
    def to_python(self, value: Any) -> str:
        """Accepts a choice in any letter case, and with spaces around it."""
        text = str(value or "").strip()
        if not text or self.valid_value(text):
            return text
        keys = {key.lower(): key for key, _label in self.widget.choices}
        return str(keys.get(text.lower(), text))


def endpoint_choices() -> list[tuple[str, str]]:
    return [(pk, Endpoint.name_of(pk)) for pk in settings.GATEWAY_ENDPOINTS]


def required_endpoint_choices() -> list[tuple[str, Any]]:
    """Starts with a blank choice: all endpoints get the same events, so a wrong one looks right."""
    choices = endpoint_choices()
    return [("", _("Choose one")), *choices] if len(choices) > 1 else [*choices]


def choice(label: Any, choices: Any) -> forms.ChoiceField:
    every = (lambda: [*ANY, *choices()]) if callable(choices) else [*ANY, *choices]
    return LenientChoiceField(label=label, choices=every, required=False)


def text(label: Any) -> forms.CharField:
    return forms.CharField(label=label, required=False, max_length=MAX_TEXT_LENGTH)


def http_status() -> forms.IntegerField:
    return forms.IntegerField(label=_("HTTP status"), required=False, min_value=100, max_value=599)


class PeriodForm(PlainForm):
    since = PeriodField(label=_("From"), required=False)
    until = PeriodField(label=_("To"), required=False)

    def clean(self) -> dict[str, Any]:
        since: Period | None = self.cleaned_data.get("since")
        until: Period | None = self.cleaned_data.get("until")
        if since and until and since.start >= until.end:
            self.add_error("until", _("This is before the start."))
        return self.cleaned_data


class Filter(PeriodForm):
    time_field = "created_at"
    lookups: ClassVar[Mapping[str, str]] = {}
    search_columns: ClassVar[list[str]] = []
    tabs: ClassVar[set[str]] = set()
    hidden_filters: ClassVar[set[str]] = set()  # hidden inputs, with no control on the page
    model: ClassVar[type[Model]]
    substring_filters: ClassVar[set[str]] = set()  # these match anywhere inside a column

    def clean(self) -> dict[str, Any]:
        """Refuses text that is too short for an index, unless the other filters leave few rows."""
        super().clean()
        chosen = self.chosen
        searches = self.substring_filters & chosen.keys()
        short = {name for name in searches if not text_search.can_use_index(chosen[name])}
        if short and not self.errors:
            rest = {name: chosen[name] for name in chosen.keys() - short - self.tabs}
            if self._apply(self.model._default_manager.all(), rest)[MAX_SCANNED:].exists():
                self.add_error(min(short), _TOO_SHORT % {"rows": f"{MAX_SCANNED:,}"})
        return self.cleaned_data

    def select(self, rows: QuerySet[M], *, ignoring: Collection[str] = ()) -> QuerySet[M]:
        """Filters the rows. An invalid form selects none, and the page shows its errors."""
        if not self.is_valid():
            return rows.none()
        chosen = {name: value for name, value in self.chosen.items() if name not in ignoring}
        return self._apply(rows, chosen)

    def _apply(self, rows: QuerySet[M], chosen: dict[str, Any]) -> QuerySet[M]:
        return rows.filter(*(self.condition(name, value) for name, value in chosen.items()))

    @property
    def chosen(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value}

    @cached_property
    def active_count(self) -> int:
        """The number of filters in use, not counting those that the page shows as tabs."""
        return len(self.chosen.keys() - self.tabs)

    def condition(self, name: str, value: Any) -> Q:
        match name:
            case "since":
                return Q((f"{self.time_field}__gte", value.start))
            case "until":
                return Q((f"{self.time_field}__lt", value.end))
            case "q":
                return text_search.contains(value, *self.search_columns)
            case _:
                return Q((self.lookups.get(name, name), value))


def any_id_in(column: str, typed: str) -> Q:
    """Matches an indexed id column against each id in the text, in any letter case."""
    return Q((f"{column}__in", [typed, *ids.spellings(ids.candidates(typed))]))


class EventFilter(Filter):
    """The base of the filters whose rows each belong to an event."""

    def condition(self, name: str, value: Any) -> Q:
        if name == "event_type":
            return Q(event_type__in=self.event_types)
        return super().condition(name, value)

    @cached_property
    def event_types(self) -> list[str]:
        """The type that was typed, or else its family: `deposit` means every `deposit.…`."""
        typed = self.cleaned_data.get("event_type", "")
        if not typed:
            return []
        same = [each for each in self._known_types if each.lower() == typed.lower()]
        part = f".{typed.lower().strip('.*')}."
        return sorted(same or [each for each in self._known_types if part in f".{each.lower()}."])

    @property
    def is_type_widened(self) -> bool:
        typed = self.cleaned_data.get("event_type", "").lower()
        return any(each.lower() != typed for each in self.event_types)

    @cached_property
    def _known_types(self) -> set[str]:
        """Every event type, read from the tallies so that no delivery has to be scanned."""
        return set(Tally.objects.values_list("event_type", flat=True))

    @cached_property
    def named_events(self) -> list[str]:
        """The ids of the events that the text names by event id, delivery id or reference."""
        typed = self.cleaned_data.get("q", "")
        if not ids.words_in(typed):
            return []
        rows = Delivery.objects.filter(any_id_in("event_id", typed) | any_id_in("pk", typed))
        referred = references.matching(ids.candidates(typed)).exclude(text__contains=MASK)
        by_id = set(rows.values_list("event_id", flat=True))
        return sorted(by_id.union(referred.values_list("event_id", flat=True)))


class DeliveryFilter(EventFilter):
    status = choice(_("Status"), Status.choices)
    endpoint = choice(_("Endpoint"), endpoint_choices)
    event_type = text(_("Event type"))
    cause = choice(_("Cause"), Cause.choices)
    response_status = http_status()
    q = text(_("Text"))

    field_order = ["status", "endpoint", "event_type", "cause", "response_status", "q"]
    search_columns = ["error", "response_body_excerpt"]
    tabs = {"status"}
    model = Delivery
    substring_filters = {"q"}

    def condition(self, name: str, value: Any) -> Q:
        if name == "q" and self.named_events:
            return Q(event_id__in=self.named_events)
        condition = super().condition(name, value)
        if name == "q":
            types = [each for each in self._known_types if value.lower() in each.lower()]
            return condition | Q(event_type__in=types)
        # SQLite uses these columns' partial indexes only if the query repeats their conditions.
        if name == "cause":
            return condition & ~Q(cause="")
        if name == "response_status" and value != HTTPStatus.OK:
            return condition & ~Q(response_status=HTTPStatus.OK.value)
        return condition


class NeedsActionFilter(EventFilter):
    endpoint = choice(_("Endpoint"), endpoint_choices)
    event_type = text(_("Event type"))
    q = text(_("Id"))

    field_order = ["endpoint", "event_type", "q"]
    time_field = "since"

    def _apply(self, rows: Any, chosen: dict[str, Any]) -> Any:
        return super()._apply(rows.unexpired(timezone.now()), chosen)

    def condition(self, name: str, value: Any) -> Q:
        if name == "q":
            return Q(event_id__in=self.named_events) | any_id_in("event_id", value)
        return super().condition(name, value)


class RequestFilter(Filter):
    request_id = text(_("Request id"))
    source = choice(_("Source"), Source.choices)
    path = text(_("Path"))
    status = http_status()
    error_code = text(_("Error code"))

    field_order = ["request_id", "source", "path", "status", "error_code"]
    lookups = {"path": "path__icontains"}
    model = Request
    substring_filters = {"path"}

    def _apply(self, rows: QuerySet[M], chosen: dict[str, Any]) -> QuerySet[M]:
        """Hides Waybill's many routine reads, unless one is asked for by its request id."""
        rows = super()._apply(rows, chosen)
        return rows if "request_id" in chosen else rows.filter(is_routine__in=[False])

    def condition(self, name: str, value: Any) -> Q:
        if name == "request_id":
            return any_id_in(name, value)
        if name == "error_code":
            return Q(error_code__in={value, value.lower(), value.upper()})
        return super().condition(name, value)
