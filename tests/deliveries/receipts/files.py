"""The two files, read as a page or the command would."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from dashboard.forms.reconcile import read_inbox
from deliveries.receipts.upload import open_upload

# As a mark, since Hypothesis refuses the fixture.
USES_DATABASE = [pytest.mark.django_db, pytest.mark.database]


def chunks(content):
    return [content.encode() if isinstance(content, str) else content]


@contextmanager
def upload_of(inbox=None, events=None):
    with open_upload() as upload:
        if inbox is not None:
            read_inbox(upload, chunks(inbox))
        if events is not None:
            upload.read_events(chunks(events))
        upload.check()
        yield upload


def inbox_of(content, events=None):
    """All that was staged of an inbox export."""
    with upload_of(content, events) as upload:
        held = [event for event in upload.events() if event.is_in_inbox]
        unsequenced = [(event_id, None) for event_id in upload.unsequenced_ids()]
        return SimpleNamespace(
            events=[(event.event_id, event.sequence) for event in held] + unsequenced,
            received={event.sequence: event.received_at for event in held},
            references=list(upload.references()),
            remarks=upload.remarks,
            columns=upload.columns,
        )


def events_of(content, inbox=None):
    with upload_of(inbox, content) as upload:
        return list(upload.events())
