"""The lists' filters. Pages and `waybill export` share them, and so select the same rows."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeVar

from django import forms
from django.conf import settings
from django.db.models import Model, Q, QuerySet
from django.forms.utils import ErrorList, flatatt
from django.utils.translation import gettext_lazy as _

from auditlog.models import Source
from dashboard.forms.base import PlainForm
from dashboard.forms.dates import Period, PeriodField
from deliveries.causes import SUCCESS_CODES, Cause
from deliveries.models import Endpoint, Status, Tally
from deliveries.models.mirror import UNDELIVERED

M = TypeVar("M", bound=Model)

ANY = [("", _("Any"))]
LONGEST_TEXT = 500


class Control(NamedTuple):
    name: str
    label: Any
    value: str
    choices: list[tuple[str, str]]
    attributes: str
    errors: ErrorList | None
    is_hidden: bool


class LenientChoiceField(forms.ChoiceField):
    def to_python(self, value: Any) -> str:
        """In any letter case, and with stray spaces."""
        text = str(value or "").strip()
        if not text or self.valid_value(text):
            return text
        return next(
            (key for key, _label in self.widget.choices if key.lower() == text.lower()), text
        )


def endpoint_choices() -> list[tuple[str, str]]:
    return [(pk, Endpoint.name_of(pk)) for pk in settings.GATEWAY_ENDPOINTS]


def choice(label: Any, choices: Any) -> forms.ChoiceField:
    every = (lambda: [*ANY, *choices()]) if callable(choices) else [*ANY, *choices]
    return LenientChoiceField(label=label, choices=every, required=False)


def text(label: Any) -> forms.CharField:
    return forms.CharField(label=label, required=False, max_length=LONGEST_TEXT)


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
    searched: ClassVar[list[str]] = []
    tabs: ClassVar[set[str]] = set()

    def select(self, rows: QuerySet[M], *, ignoring: str = "") -> QuerySet[M]:
        """No rows at all while a filter is wrong: the page shows its error instead."""
        if not self.is_valid():
            return rows.none()
        chosen = self.chosen
        chosen.pop(ignoring, None)
        return rows.filter(*(self.condition(name, value) for name, value in chosen.items()))

    @property
    def chosen(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value}

    @property
    def narrowed(self) -> int:
        """How many filters are set, beyond those that the page shows as tabs."""
        return len(self.chosen.keys() - self.tabs)

    @property
    def controls(self) -> list[Control]:
        return [self._control(name, field) for name, field in self.fields.items()]

    def _control(self, name: str, field: forms.Field) -> Control:
        errors, choices = self.errors.get(name), list(getattr(field, "choices", []))
        attributes = {"id": f"id_{name}", "name": name, **field.widget.attrs}
        if errors:
            attributes |= {"aria-invalid": "true", "aria-describedby": f"id_{name}_error"}
        value = self.cleaned_data.get(name) if choices else self.data.get(name)
        is_hidden = name in self.tabs and not errors
        return Control(
            name, field.label, value or "", choices, flatatt(attributes), errors, is_hidden
        )

    def condition(self, name: str, value: Any) -> Q:
        match name:
            case "since":
                return Q((f"{self.time_field}__gte", value.start))
            case "until":
                return Q((f"{self.time_field}__lt", value.end))
            case "q":
                return Q(
                    *((f"{field}__icontains", value) for field in self.searched), _connector=Q.OR
                )
            case _:
                return Q((self.lookups.get(name, name), value))


class DeliveryFilter(Filter):
    status = choice(_("Status"), Status.choices)
    endpoint = choice(_("Endpoint"), endpoint_choices)
    event_type = text(_("Event type"))
    cause = choice(_("Cause"), Cause.choices)
    response_status = http_status()
    q = text(_("Text"))

    field_order = ["status", "endpoint", "event_type", "cause", "response_status", "q"]
    searched = ["error", "response_body_excerpt"]
    tabs = {"status"}

    def condition(self, name: str, value: Any) -> Q:
        if name == "event_type":
            return Q(event_type__in={value, value.lower()})
        condition = super().condition(name, value)
        if name == "q":
            # There are few types, and the tallies list them, so no row's type is searched.
            return condition | Q(
                event_type__in=[t for t in self._types if value.lower() in t.lower()]
            )
        if name == "cause" or (name == "response_status" and value not in SUCCESS_CODES):
            return condition & Q(status__in=UNDELIVERED)  # which an index can find
        return condition

    @cached_property
    def _types(self) -> set[str]:
        return set(Tally.objects.values_list("event_type", flat=True))


class WaitingFilter(Filter):
    endpoint = choice(_("Endpoint"), endpoint_choices)
    event_type = text(_("Event type"))

    field_order = ["endpoint", "event_type"]
    time_field = "since"
    lookups = {"event_type": "event_type__iexact"}


class RequestFilter(Filter):
    request_id = text(_("Request id"))
    source = choice(_("Source"), Source.choices)
    path = text(_("Path"))
    status = http_status()
    error_code = text(_("Error code"))

    field_order = ["request_id", "source", "path", "status", "error_code"]
    lookups = {"path": "path__icontains"}

    def select(self, rows: QuerySet[M], *, ignoring: str = "") -> QuerySet[M]:
        """Our routine reads would drown the rest, so they are found only by their id."""
        rows = super().select(rows, ignoring=ignoring)
        return rows if self.cleaned_data.get("request_id") else rows.filter(is_routine__in=[False])

    def condition(self, name: str, value: Any) -> Q:
        if name == "error_code":
            return Q(error_code__in={value, value.lower()})
        return super().condition(name, value)
