"""The two files of a reconciliation, from a page or from the shell."""

import hashlib
import uuid
from datetime import datetime, tzinfo
from typing import IO, Any, cast

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dashboard.forms import dates
from dashboard.forms.base import PlainForm
from dashboard.lists.filters import endpoints_with_no_default
from deliveries.receipts import fetched, inbox
from deliveries.receipts.fetched import Fetched
from deliveries.receipts.held import HeldFile
from deliveries.receipts.inbox import Inbox


class InMemoryOnly(FileUploadHandler):
    """Django's own passes a large file on to the disk. The view limits the size instead."""

    def new_file(self, *args: Any, **kwargs: Any) -> None:
        super().new_file(*args, **kwargs)
        self.file = HeldFile()

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self.file.write(raw_data)

    def file_complete(self, file_size: int) -> "UploadedFile[bytes]":
        return UploadedFile(cast("IO[bytes]", self.file), self.file_name, size=file_size)


class ReconcileForm(PlainForm):
    submission = forms.UUIDField(widget=forms.HiddenInput, initial=uuid.uuid4, required=False)
    endpoint = forms.ChoiceField(
        label=_("The endpoint whose inbox it is"), choices=endpoints_with_no_default
    )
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

    def clean_inbox(self) -> Inbox:
        return read_inbox(self.cleaned_data["inbox"].file)

    def clean_events(self) -> Fetched | None:
        upload = self.cleaned_data["events"]
        # If the inbox was refused, whatever is wrong with the events is still told at once.
        known = self.cleaned_data.get("inbox", Inbox())
        return fetched.read(upload.file, known) if upload else None

    def digest(self) -> str:
        """The same for a double click, and another if the same form comes back with other files."""
        digest = hashlib.sha256(str(self.cleaned_data["submission"]).encode())
        for name in ("inbox", "events"):
            if name in self.files:
                digest.update(cast("Any", self.files[name]).file.hash.digest())
        return digest.hexdigest()


def read_inbox(file: HeldFile) -> Inbox:
    return inbox.read(file, timezone.get_default_timezone(), _typed_date)


def _typed_date(text: str, zone: tzinfo) -> datetime:
    return dates.parse(text, zone).start
