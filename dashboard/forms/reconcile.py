"""The form for a reconciliation's two files, which are parsed while the request is read."""

import hashlib
import io
import uuid
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from itertools import takewhile
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler
from django.http import QueryDict
from django.http.multipartparser import MultiPartParserError
from django.utils import timezone
from django.utils.datastructures import MultiValueDict
from django.utils.translation import gettext_lazy as _
from multipart import MultipartError, MultipartSegment, PushMultipartParser

from dashboard.forms import dates
from dashboard.forms.base import PlainForm
from dashboard.lists.filters import required_endpoint_choices
from deliveries.receipts.upload import Upload

MAX_PARTS = 20
MAX_FIELD_BYTES = 4096


class StagedFile(UploadedFile):  # type: ignore[type-arg]
    """Stands for a file that was parsed as it arrived. It has no content."""

    error: ValidationError | None = None


class StagingHandler(FileUploadHandler):
    """Reads the request's files into an `Upload`, so that none is held in memory or on the disk.

    Django's own parser pushes chunks at a handler, and the CSV reader has to pull them. So this
    takes over the whole body.
    """

    def __init__(self, upload: Upload) -> None:
        super().__init__()
        self.upload = upload

    def handle_raw_input(
        self, input_data: Any, meta: Any, length: int, boundary: Any, encoding: str | None = None
    ) -> tuple[QueryDict, MultiValueDict[str, Any]]:
        fields = QueryDict(mutable=True)
        files = MultiValueDict[str, Any]()
        try:
            for part, chunks in _parts(input_data, boundary):
                name = part.name or ""
                if part.filename is None:
                    fields.appendlist(name, _field_text(chunks))
                elif name in files:
                    raise MultiPartParserError("A file was sent twice.")
                elif part.filename and name in ("inbox", "events"):
                    files[name] = self._stage(part, chunks)
        except MultipartError:
            raise MultiPartParserError("The form is malformed or cut off.") from None
        return fields, files

    def _stage(self, part: MultipartSegment, chunks: Iterator[bytes]) -> StagedFile:
        file = StagedFile(io.BytesIO(), part.name)
        try:
            if part.name == "inbox":
                read_inbox(self.upload, chunks)
            else:
                self.upload.read_events(chunks)
        except ValidationError as error:
            file.error = error
        file.size = part.bytes_received
        return file


def _parts(body: Any, boundary: bytes) -> Iterator[tuple[MultipartSegment, Iterator[bytes]]]:
    """Yields each part of a multipart body with its chunks. Chunks left unread are dropped."""
    parser = PushMultipartParser(boundary, max_segment_count=MAX_PARTS)
    events: Iterator[Any] = parser.parse_blocking(body.read)
    for event in events:
        if isinstance(event, MultipartSegment):
            yield event, takewhile(bool, events)  # None ends a part


def _field_text(chunks: Iterator[bytes]) -> str:
    value = b""
    for chunk in chunks:
        value += chunk
        if len(value) > MAX_FIELD_BYTES:
            raise MultiPartParserError("A field is too long.")
    return value.decode(errors="replace")


def _validate_parsed(file: StagedFile) -> None:
    if file.error:
        raise file.error


class ReconcileForm(PlainForm):
    submission = forms.UUIDField(widget=forms.HiddenInput, initial=uuid.uuid4, required=False)
    endpoint = forms.ChoiceField(
        label=_("The endpoint whose inbox it is"), choices=required_endpoint_choices
    )
    inbox = forms.FileField(
        label=_("Inbox export"),
        help_text=_(
            "CSV with the columns event_id and sequence, and if you like received_at and reference."
        ),
        validators=[_validate_parsed],
    )
    events = forms.FileField(
        label=_("The gateway's events (optional)"),
        required=False,
        help_text=_("The JSON that your own call to /v1/pay/events returned."),
        validators=[_validate_parsed],
    )

    def __init__(self, *args: Any, upload: Upload | None = None) -> None:
        super().__init__(*args)
        self.upload = upload

    def clean(self) -> None:
        if self.upload and not (self.has_error("inbox") or self.has_error("events")):
            self.upload.check()

    def digest(self) -> str:
        """Returns the same text for a double click, and another if the files are different."""
        files = self.upload.digest.hexdigest() if self.upload else ""
        return hashlib.sha256(f"{self.cleaned_data['submission']}{files}".encode()).hexdigest()


def read_inbox(upload: Upload, chunks: Iterable[bytes]) -> None:
    """Reads an inbox export, with its times understood as the date fields understand them."""
    upload.read_inbox(chunks, timezone.get_default_timezone(), _typed_date)


def _typed_date(text: str, zone: tzinfo) -> datetime:
    return dates.parse(text, zone).start
