"""The forms by which people act on events and replays."""

import uuid
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard.forms.base import PlainForm
from dashboard.forms.filters import LenientChoiceField, PeriodForm, endpoint_choices
from deliveries.models import Status
from deliveries.replays import planning
from deliveries.replays.planning import Window
from deliveries.schedule import RESEND_WINDOW
from gateway.redaction import redact_text

LONGEST_NOTE = 2000
MOST_EVENT_TYPES = 100


def note(label: Any, *, required: bool = True) -> forms.CharField:
    widget = forms.Textarea({"rows": 2})
    return forms.CharField(label=label, required=required, max_length=LONGEST_NOTE, widget=widget)


class OnceForm(PlainForm):
    """Submitted twice, it acts once."""

    submission = forms.UUIDField(widget=forms.HiddenInput, initial=uuid.uuid4)


class ResendForm(OnceForm):
    ticket = forms.CharField(label=_("Ticket reference (optional)"), required=False, max_length=100)


class ReasonForm(PlainForm):
    reason = note(_("Reason"))


class OptionalReasonForm(PlainForm):
    reason = note(_("Reason (optional)"), required=False)


class NoteForm(PlainForm):
    text = note(_("Add a note"))


class MarkForm(OptionalReasonForm):
    endpoint = forms.ChoiceField(label=_("Endpoint"), choices=endpoint_choices)


class DuplicateTestForm(OnceForm):
    event_id = forms.CharField(required=False, max_length=255)
    other_event_id = forms.CharField(label=_("Or another event id"), required=False, max_length=255)
    was_credited = forms.BooleanField(
        label=_("I found this event's credit in our ledger, and noted the balance"),
        error_messages={"required": _("Confirm that the event was credited.")},
    )

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        data["event_id"] = data.get("other_event_id", "").strip("\"'") or data.get("event_id")
        if not data["event_id"]:
            raise ValidationError(gettext("Choose an event."))
        return data


class AttestForm(PlainForm):
    balance = forms.ChoiceField(choices=[("same", "same"), ("moved", "moved")])


class ReplayRequestForm(OnceForm):
    reason = note(_("Why is this replay needed?"))


class ApprovalForm(PlainForm):
    fingerprint = forms.CharField(widget=forms.HiddenInput)
    handler_is_safe = forms.BooleanField(
        label=_(
            "The handler keeps event ids for at least 35 days, and skips an event whose "
            "version is older than the one it has"
        ),
        error_messages={"required": _("Confirm the inbox's 35 days and the version guard.")},
    )


class SettleForm(PlainForm):
    outcome = forms.ChoiceField(
        label=_("What did the gateway do?"),
        choices=[("carried_out", _("It carried this out")), ("not", _("It did not"))],
        widget=forms.RadioSelect,
    )
    evidence = note(_("How do you know?"))


class ReplayWindowForm(PeriodForm):
    """A replay by hand. It lives in the URL, so that its preview can be shared and reloaded."""

    PRESETS = {"24h": timedelta(hours=24), "72h": timedelta(hours=72), "7d": timedelta(days=7)}

    endpoint = LenientChoiceField(
        label=_("Endpoint"),
        choices=endpoint_choices,
        error_messages={"required": _("A replay goes to one endpoint. Choose it.")},
    )
    period = forms.ChoiceField(
        label=_("Events of"),
        required=False,
        choices=[
            ("72h", _("The last 72 hours")),
            ("24h", _("The last 24 hours")),
            ("7d", _("The last 7 days")),
            ("30d", _("The last 30 days")),
            ("", _("The dates that I type")),
        ],
    )
    event_types = forms.CharField(
        label=_("Event types"),
        required=False,
        max_length=5000,
        help_text=_("Split by commas or spaces. Leave it empty for all types."),
    )
    only_failed = forms.BooleanField(
        label=_("Only events whose delivery failed all 11 attempts, or got a 410"), required=False
    )

    field_order = ["endpoint", "period", "since", "until", "event_types", "only_failed"]

    @staticmethod
    def query_for(filters: QueryDict) -> str:
        """The nearest replay to a filtered list, and the filters that a replay can't express."""
        status, endpoints = filters.get("status", ""), list(settings.GATEWAY_ENDPOINTS)
        dropped = [name for name in ("cause", "response_status", "q") if filters.get(name)]
        query = {
            "endpoint": filters.get("endpoint") or (endpoints[0] if len(endpoints) == 1 else ""),
            "period": "30d",
            "since": filters.get("since"),
            "until": filters.get("until"),
            "event_types": filters.get("event_type"),
            "only_failed": status == Status.FAILED and "on",
            "dropped": dropped + ["status"] * (status not in ("", Status.FAILED)),
        }
        return urlencode({name: value for name, value in query.items() if value}, doseq=True)

    def clean_event_types(self) -> list[str]:
        names = sorted(set(self.cleaned_data["event_types"].lower().replace(",", " ").split()))
        if len(names) > MOST_EVENT_TYPES:
            raise ValidationError(gettext("Give at most %d types.") % MOST_EVENT_TYPES)
        if any(redact_text(name) != name for name in names):
            raise ValidationError(
                gettext("That looks like a secret or an account, and not a type.")
            )
        return names

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        if self.errors:
            return data
        if data["until"] and not data["since"]:
            self.add_error("since", gettext("Give a start as well."))
        elif not data["since"] and not data["period"]:
            self.add_error("since", gettext("Give a start, or choose a period."))
        elif (window := self.window(timezone.now())).after >= window.before:
            raise ValidationError(gettext("The window must reach into the last 30 days."))
        return data

    def window(self, now: datetime) -> Window:
        """Typed dates win over the period."""
        data = self.cleaned_data
        if data["since"]:
            start, end = data["since"].start, data["until"].end if data["until"] else now
        else:
            start, end = now - self.PRESETS.get(data["period"], RESEND_WINDOW), now
        # The gateway leaves out an event at either bound, and the start belongs in the window.
        after = max(start - planning.TICK, planning.edge(now))
        return Window(after, min(end, now), only_failed=data["only_failed"])
