"""The audit trail's filters, and the periods that auditors usually ask for."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any

from django import forms
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from auditlog.models import Entry, Source
from dashboard.lists.filters import Filter, any_id_in, choice, text
from dashboard.search import ids
from db import text_search


@dataclass(frozen=True)
class Preset:
    label: str
    since: str | None = None
    until: str | None = None


def presets(today: date) -> list[Preset]:
    def months(label: str, length: int, *, back: int) -> Preset:
        # Months are counted from year 0, so that a quarter starts at a multiple of 3.
        first = ((today.year * 12 + today.month - 1) // length - back) * length
        start, end = (date(month // 12, month % 12 + 1, 1) for month in (first, first + length))
        return Preset(label, start.isoformat(), (end - timedelta(days=1)).isoformat())

    return [
        Preset(gettext("All time")),
        months(gettext("This month"), 1, back=0),
        months(gettext("Last month"), 1, back=1),
        months(gettext("This quarter"), 3, back=0),
        months(gettext("Last quarter"), 3, back=1),
    ]


class AuditPeriod(Filter):
    time_field = "occurred_at"

    @property
    def period(self) -> tuple[datetime | None, datetime | None]:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        return since and since.start, until and until.end

    @cached_property
    def presets(self) -> list[tuple[Preset, bool]]:
        """Each preset, with whether it is the chosen one."""
        typed = self.data.get("since") or None, self.data.get("until") or None
        return [(each, (each.since, each.until) == typed) for each in presets(timezone.localdate())]

    @cached_property
    def active_count(self) -> int:
        """Does not count a preset's dates, since the page already shows which preset is chosen."""
        is_preset = any(is_chosen for _preset, is_chosen in self.presets)
        return len(self.chosen.keys() - ({"since", "until"} if is_preset else set()))


class AuditFilter(AuditPeriod):
    source = choice(_("Source"), Source.choices)
    person = text(_("Person"))
    action = text(_("Action"))
    target = text(_("Target"))
    q = text(_("Text"))
    after_entry = forms.IntegerField(
        label=_("After entry"), required=False, min_value=0, max_value=2**63 - 1
    )

    field_order = ["source", "person", "action", "target", "q", "since", "until"]
    hidden_filters = {"after_entry"}  # for log collectors
    lookups = {"action": "action__istartswith", "after_entry": "number__gt"}
    search_columns = ["body", "actor_name", "action", "target", "request_id"]
    model = Entry
    substring_filters = {"q", "person"}

    def condition(self, name: str, value: Any) -> Q:
        if name == "person":
            return any_id_in("actor_id", value) | text_search.contains(value, "actor_name")
        if name == "target":
            return any_id_in(name, value)
        if name == "q":
            # Text that is only ids, perhaps in quotes or with commas, matches any of the ids.
            has_other_words = any(char.isalnum() for char in ids.ID.sub("", value))
            terms = [] if has_other_words else ids.ID.findall(value)
            condition = Q()
            for term in terms or [value]:
                condition |= super().condition(name, term)
            return condition
        return super().condition(name, value)
