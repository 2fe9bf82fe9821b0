"""Keeping the gateway's two logs."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.conf import settings

from auditlog import trail
from auditlog.models import Entry, Request, Source
from gateway.client import ACTIONS_PATH, REQUESTS_PATH
from gateway.mirror import Mirror, Stored
from gateway.models import Feed
from gateway.schemas import LogRecord, read_log_record

ACTION_COLUMNS = ["actor_id", "actor_name", "action", "target", "request_id"]
REQUEST_COLUMNS = ["created_at", "method", "path", "status", "error_code", "body"]


class LogMirror(Mirror[LogRecord]):
    interval = timedelta(seconds=20)

    def read(self, raw: Any) -> LogRecord:
        return read_log_record(raw, self.fields)


class ActionMirror(LogMirror):
    key = "actions"
    path = ACTIONS_PATH

    def __init__(self) -> None:
        self.fields = settings.GATEWAY_ACTION_FIELDS

    def store(self, records: Sequence[LogRecord], feed: Feed) -> Stored:
        versions: dict[str, list[Entry]] = {record.id: [] for record in records}
        for entry in Entry.objects.filter(gateway_id__in=versions).defer("body").order_by("number"):
            versions[entry.gateway_id].append(entry)
        entries = [news for record in records if (news := _news(record, versions[record.id]))]
        trail.append(entries)
        return Stored({entry.gateway_id for entry in entries})


class RequestMirror(LogMirror):
    key = "requests"
    path = REQUESTS_PATH

    def __init__(self) -> None:
        self.fields = settings.GATEWAY_REQUEST_FIELDS

    def store(self, records: Sequence[LogRecord], feed: Feed) -> Stored:
        ids = [record.id for record in records]
        mirrored = Request.objects.filter(source=Source.GATEWAY, request_id__in=ids)
        known = {request.request_id: request for request in mirrored}
        new, altered = [], []
        for request in map(_request, records):
            if (old := known.get(request.request_id)) is None:
                new.append(request)
            elif _differ(old, request, REQUEST_COLUMNS):
                request.pk = old.pk
                altered.append(request)
        Request.objects.bulk_create(new)
        Request.objects.bulk_update(altered, REQUEST_COLUMNS)
        return Stored({request.request_id for request in new + altered})


def _news(record: LogRecord, versions: list[Entry]) -> Entry | None:
    """The entry to append. The trail is never rewritten, so a change becomes a new version."""
    entry = Entry(
        source=Source.GATEWAY,
        gateway_id=record.id,
        occurred_at=record.created_at,
        body=record.body,
        **{column: record.fields[column] for column in ACTION_COLUMNS},
    )
    if not versions:
        return entry
    digest = trail.digest(record.body)
    same = next((version for version in reversed(versions) if version.digest == digest), None)
    if same and not _differ(same, entry, ["occurred_at", *ACTION_COLUMNS]):
        return None
    entry.revises = (same or versions[-1]).number
    entry.is_reread = same is not None
    return entry


def _request(record: LogRecord) -> Request:
    status = record.fields["status"]
    return Request(
        source=Source.GATEWAY,
        request_id=record.id,
        created_at=record.created_at,
        method=record.fields["method"],
        path=record.fields["path"],
        status=int(status) if status.isdecimal() and len(status) == 3 else None,
        error_code=record.fields["error_code"],
        body=record.body,
    )


def _differ(one: object, other: object, columns: list[str]) -> bool:
    return any(getattr(one, column) != getattr(other, column) for column in columns)
