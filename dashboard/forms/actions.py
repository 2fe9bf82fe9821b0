"""The forms with which people act on events and replays."""

import uuid
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import Max
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard.forms.base import PlainForm, ProseField, RedactingForm, ReferenceField
from dashboard.lists import filters
from dashboard.lists.filters import required_endpoint_choices
from deliveries import periods
from deliveries.models import HandledMark, Replay, Status
from deliveries.periods import TICK, Window
from deliveries.schedule import RESEND_WINDOW
from gateway.redaction import redact_text

MAX_EVENT_TYPES = 100


def last_mark_id() -> int:
    return HandledMark.objects.aggregate(last=Max("pk"))["last"] or 0


class OnceForm(PlainForm):
    """Carries a random id, so that submitting the form twice acts only once."""

    submission = forms.UUIDField(widget=forms.HiddenInput, initial=uuid.uuid4)


class ResendForm(OnceForm, RedactingForm):
    ticket = ReferenceField(label=_("Ticket reference (optional)"), required=False, max_length=100)
    warnings_seen = forms.CharField(widget=forms.HiddenInput, required=False)

    def require_seen(self, warnings: str) -> None:
        """Refuses the submission once if the warnings have changed since the page was shown."""
        is_from_the_page = bool(self.cleaned_data["warnings_seen"])
        if is_from_the_page and warnings and not self.has_confirmed("warnings_seen", warnings):
            raise ValidationError(
                gettext("Something has changed since this page was drawn. Read the warnings below.")
            )


class ReasonForm(RedactingForm):
    reason = ProseField(label=_("Reason"))


class OptionalReasonForm(RedactingForm):
    reason = ProseField(label=_("Reason (optional)"), required=False)


class NoteForm(RedactingForm):
    text = ProseField(label=_("Add a note"))


class MarkForm(OptionalReasonForm):
    endpoint = forms.ChoiceField(
        label=_("The endpoint that should have credited it"),
        choices=required_endpoint_choices,
        error_messages={"required": _("Choose the endpoint.")},
    )

    field_order = ["endpoint", "reason"]


class DoubleCreditSettlementForm(RedactingForm):
    reason = ProseField(
        label=_("How was it settled?"),
        help_text=_("Say what you reversed, or why there was only one credit."),
    )


class DuplicateTestForm(OnceForm):
    event_id = forms.CharField(required=False, max_length=255)
    other_event_id = ReferenceField(label=_("Or another event id"), required=False, max_length=255)
    was_credited = forms.BooleanField(
        label=_("I found this event's credit in our ledger, exactly once"),
        error_messages={"required": _("Confirm that the event was credited.")},
    )

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        typed = data.get("other_event_id", "").strip("\"'")
        data["event_id"] = typed or data.get("event_id")
        if not data["event_id"]:
            raise ValidationError(gettext("Choose an event."))
        return data


class AttestForm(PlainForm):
    balance = forms.ChoiceField(
        label=_("Was this event credited twice?"),
        choices=[("same", _("No, only once")), ("moved", _("Yes, twice"))],
        widget=forms.RadioSelect,
    )


class ReplayRequestForm(OnceForm, RedactingForm):
    reason = ProseField(label=_("Why is this replay needed?"))

    def submission_for(self, what: str) -> uuid.UUID:
        """Returns the request's id. Going back and editing the form makes a new request."""
        return uuid.uuid5(self.cleaned_data["submission"], what + self.cleaned_data["reason"])


class ApprovalForm(PlainForm):
    fingerprint = forms.CharField(widget=forms.HiddenInput)
    last_mark = forms.IntegerField(widget=forms.HiddenInput, required=False, initial=last_mark_id)
    handler_is_safe = forms.BooleanField(
        label=_(
            "The handler keeps event ids for at least 35 days, and skips an event whose "
            "version is older than the one it has"
        ),
        error_messages={"required": _("Confirm the inbox's 35 days and the version guard.")},
    )

    def require_seen(self, marks: Iterable[HandledMark]) -> None:
        """Refuses the approval once if an event was credited by hand since the page was shown."""
        seen = self.cleaned_data["last_mark"]
        unseen = [mark for mark in marks if seen is not None and mark.pk > seen]
        if unseen:
            self.rewrite("last_mark", str(max(mark.pk for mark in unseen)))
            raise ValidationError(
                gettext("Since this page was drawn, someone has marked as credited by hand: %s.")
                % ", ".join(mark.event_id for mark in unseen)
            )


class CommandOutcomeForm(RedactingForm):
    outcome = forms.ChoiceField(
        label=_("What did the gateway do?"),
        choices=[("carried_out", _("It carried this out")), ("not", _("It did not"))],
        widget=forms.RadioSelect,
    )
    evidence = ProseField(label=_("How do you know?"))


class ReplayWindowForm(filters.PeriodForm):
    """The window of a replay by hand. It is kept in the URL, so a preview can be shared."""

    PRESETS = {"24h": timedelta(hours=24), "72h": timedelta(hours=72), "7d": timedelta(days=7)}

    endpoint = filters.LenientChoiceField(
        label=_("Endpoint"),
        choices=required_endpoint_choices,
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
    def query_for_list(params: QueryDict) -> str:
        """Returns the query of the replay closest to a filtered list, with the filters dropped."""
        listed = filters.DeliveryFilter(params)
        status, endpoints = params.get("status", ""), list(settings.GATEWAY_ENDPOINTS)
        dropped = [name for name in ("cause", "response_status", "q") if params.get(name)]
        if status not in ("", Status.FAILED):
            dropped.append("status")
        types = listed.event_types if listed.is_valid() else []
        query = {
            "endpoint": params.get("endpoint") or (endpoints[0] if len(endpoints) == 1 else ""),
            "period": "30d",
            "since": params.get("since"),
            "until": params.get("until"),
            "event_types": ",".join(types) or params.get("event_type"),
            "only_failed": "on" if status == Status.FAILED else "",
            "dropped": dropped,
        }
        return urlencode({name: value for name, value in query.items() if value}, doseq=True)

    @staticmethod
    def query_for_replay(replay: Replay) -> dict[str, str]:
        """Returns the query that asks for the same replay again."""
        first, last = replay.windows[0], replay.windows[-1]
        query = {
            "endpoint": replay.endpoint_id,
            "since": f"{timezone.localtime(first.start):%Y-%m-%d %H:%M:%S}",
            "until": f"{timezone.localtime(last.before - TICK):%Y-%m-%d %H:%M:%S}",
            "event_types": ",".join(replay.event_types),
        }
        return query | ({"only_failed": "on"} if first.only_failed else {})

    @property
    def query(self) -> str:
        """The form's values as a query string."""
        typed = {name: self.data.get(name, "").strip() for name in self.fields}
        return urlencode({name: value for name, value in typed.items() if value})

    def asks_for_same_replay(self, other: "ReplayWindowForm") -> bool:
        """Whether two valid forms ask for the same replay. Typed dates override the period."""
        names = self.fields.keys() - ({"period"} if self.cleaned_data["since"] else set())
        return all(self.cleaned_data[name] == other.cleaned_data[name] for name in names)

    def clean_event_types(self) -> list[str]:
        names = sorted(set(self.cleaned_data["event_types"].lower().replace(",", " ").split()))
        if len(names) > MAX_EVENT_TYPES:
            raise ValidationError(gettext("Give at most %d types.") % MAX_EVENT_TYPES)
        if any(redact_text(name) != name for name in names):
            raise ValidationError(_("That looks like a secret or an account, and not a type."))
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
        elif data["since"]:
            self.rewrite("period", "")  # the menu then shows "The dates that I type"
        return data

    def window(self, now: datetime) -> Window:
        """Returns the window, cut to the last 30 days. Typed dates override the period."""
        data = self.cleaned_data
        if data["since"]:
            start, end = data["since"].start, data["until"].end if data["until"] else now
        else:
            start, end = now - self.PRESETS.get(data["period"], RESEND_WINDOW), now
        return periods.window_between(start, end, now, only_failed=data["only_failed"])


class ReplayByHandForm(ReplayRequestForm, ReplayWindowForm):
    """Every field that the page posts, so that all are held during a sign-in or step-up."""
