"""The Mirror classes that store the gateway's action log and request log."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings

from auditlog.gateway_log import coverage, own_reads, reviews, sightings, versions
from auditlog.models import BlindSpell, Entry, Request, Sighting, Source, Watch
from auditlog.trail import chain, checkpoints, trail
from db import bulk
from gateway.client import ACTIONS_PATH, REQUESTS_PATH
from gateway.clock import MAX_DRIFT
from gateway.feeds.mirror import Mirror, Stored
from gateway.models import Feed
from gateway.redaction import REDACTED
from gateway.schemas import MAX_LABEL_LENGTH, LogRecord, dig, read_log_record
from gateway.truncation import cut

# The gateway does not publish its actions' names, so a resend or replay is known by a word in one.
SEND_ACTION = re.compile(r"(?<![a-z])(?i:re[-_]?sen[dt]|replay|redeliver)|Resen[dt]|Replay")
ACTION_COLUMNS = ["actor_id", "actor_name", "action", "target", "request_id"]
REQUEST_COLUMNS = ["created_at", "method", "path", "status", "error_code", "body"]


class LogMirror(Mirror[LogRecord]):
    interval = timedelta(seconds=20)

    def read(self, raw: Any) -> LogRecord:
        return read_log_record(raw, self.fields)


class ActionMirror(LogMirror):
    key = coverage.FEED
    path = ACTIONS_PATH

    def __init__(self) -> None:
        self.fields = settings.GATEWAY_ACTION_FIELDS
        self.has_appended = False

    def read(self, raw: Any) -> LogRecord:
        return super().read(reviews.published_only(raw))

    def store(self, records: Sequence[LogRecord], feed: Feed) -> Stored:
        digests = {record.id: record.whole_digest for record in records}
        known = Entry.objects.filter(bulk.Among("gateway_id", digests))
        latest = {entry.gateway_id: entry for entry in known.defer("body").order_by("number")}
        differing = [pk for pk, entry in latest.items() if entry.digest != digests[pk]]
        seen = Sighting.objects.in_bulk(differing)
        entries = [
            entry
            for record in records
            if (entry := _new_entry(record, latest.get(record.id), seen.get(record.id)))
        ]
        trail.append(entries)
        latest |= {entry.gateway_id: entry for entry in entries}
        has_returned = sightings.note(list(latest.values()), digests, feed)
        self.has_appended |= has_returned or bool(entries)
        return Stored({entry.gateway_id for entry in entries})

    def walk_ended(self) -> None:
        self.has_appended |= sightings.end_walk()

    def redate(self, now: datetime) -> None:
        BlindSpell.objects.filter(end__gt=now + MAX_DRIFT).delete()
        Watch.objects.filter(read_at__gt=now + MAX_DRIFT).update(read_at=now)

    def became_fresh(self, feed: Feed) -> None:
        # Use the gateway's clock, so that a jump in ours is not stored as an unread period.
        if feed.fresh_at:
            coverage.note_pass(feed, feed.fresh_at + feed.clock_skew)

    def pass_ended(self) -> None:
        if self.has_appended:
            checkpoints.make_if_sound()
            self.has_appended = False


class RequestMirror(LogMirror):
    key = own_reads.FEED
    path = REQUESTS_PATH

    def __init__(self) -> None:
        self.fields = settings.GATEWAY_REQUEST_FIELDS

    def store(self, records: Sequence[LogRecord], feed: Feed) -> Stored:
        same_id = bulk.Among("request_id", (record.id for record in records))
        mirrored = Request.objects.filter(same_id, source=Source.GATEWAY)
        known = {request.request_id: request for request in mirrored}
        logged = [_request(record) for record in records]
        ours = own_reads.among(logged, set(known), feed)
        # A read can be listed, and so mirrored, before the worker that made it has stored it.
        Request.objects.filter(pk__in=[known[each].pk for each in ours & set(known)]).delete()
        new, altered = [], []
        for request in logged:
            if request.request_id in ours:
                continue
            if (old := known.get(request.request_id)) is None:
                new.append(request)
            elif any(getattr(old, name) != getattr(request, name) for name in REQUEST_COLUMNS):
                request.pk = old.pk
                altered.append(request)
        bulk.insert(Request, new)
        Request.objects.bulk_update(altered, REQUEST_COLUMNS)
        return Stored({request.request_id for request in new + altered}, own_reads=len(ours))


def _new_entry(record: LogRecord, latest: Entry | None, sighting: Sighting | None) -> Entry | None:
    """Returns the entry to append for a new or changed record, or None if nothing changed."""
    entry = Entry(
        source=Source.GATEWAY,
        gateway_id=record.id,
        occurred_at=chain.to_the_millisecond(record.created_at),
        is_send=bool(SEND_ACTION.search(record.fields["action"])),
        body=record.body,
        **{column: record.fields[column] for column in ACTION_COLUMNS},
    )
    if latest is None:
        return entry
    is_unchanged = versions.is_unchanged(record, latest, sighting)
    has_same_columns = latest.occurred_at == entry.occurred_at and all(
        versions.is_same_label(getattr(latest, column), record.fields[column])
        for column in ACTION_COLUMNS
    )
    if is_unchanged and has_same_columns:
        return None
    entry.revises = latest.number
    entry.is_reread = is_unchanged or not versions.can_be_judged(latest, sighting)
    entry.body = versions.body_to_store(record, latest)
    if entry.body != record.body:
        for column in ACTION_COLUMNS:
            value = dig(entry.data, settings.GATEWAY_ACTION_FIELDS[column])
            if isinstance(value, str) and REDACTED in value:
                setattr(entry, column, cut(value, MAX_LABEL_LENGTH))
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
