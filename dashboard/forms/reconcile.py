"""The two files of a reconciliation, from a page or from the shell."""

from datetime import datetime, tzinfo
from typing import Any

from django import forms
from django.core.files.uploadhandler import MemoryFileUploadHandler
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dashboard.forms import dates
from dashboard.forms.base import PlainForm
from dashboard.forms.filters import endpoint_choices
from deliveries.reconcile import fetched, inbox
from deliveries.reconcile.fetched import Fetched
from deliveries.reconcile.inbox import Inbox


class InMemoryOnly(MemoryFileUploadHandler):
    """Django's own passes a large file on to the disk. The view limits the size instead."""

    def handle_raw_input(self, *args: Any, **kwargs: Any) -> None:
        self.activated = True


class ReconcileForm(PlainForm):
    endpoint = forms.ChoiceField(label=_("The endpoint whose inbox it is"))
    inbox = forms.FileField(
        label=_("Inbox export"),
        help_text=_(
            "CSV with the columns event_id and sequence, and if you like received_at and reference."
        ),
    )
    events = forms.FileField(
        label=_("The gateway's events (optional)"),
        required=False,
        help_text=_("The JSON that your own call to /v1/pay/events returned."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Every endpoint gets the same events, so a wrong default would look plausible.
        choices = endpoint_choices()
        unchosen = [("", _("Choose one"))] if len(choices) > 1 else []
        self.fields["endpoint"].choices = [*unchosen, *choices]  # type: ignore[attr-defined]

    def clean_inbox(self) -> Inbox:
        return read_inbox(self.cleaned_data["inbox"].read())

    def clean_events(self) -> Fetched | None:
        upload = self.cleaned_data["events"]
        return fetched.read(upload.read()) if upload else None


def read_inbox(content: bytes) -> Inbox:
    return inbox.read(content, timezone.get_default_timezone(), _typed_date)


def _typed_date(text: str, zone: tzinfo) -> datetime:
    return dates.parse(text, zone).start
