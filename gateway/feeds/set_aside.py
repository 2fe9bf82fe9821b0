"""Storing records that can't be read, redacted, where an admin can see them."""

import json
import re
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from gateway import redaction
from gateway.feeds.mirror import Mirror
from gateway.feeds.order import Row
from gateway.models import Feed, SetAside
from gateway.redaction import redact, redact_text
from gateway.redaction.originals import Original
from gateway.schemas import MAX_ID_LENGTH, UnreadableError, canonical, dig
from gateway.truncation import cut_record, sha256

MAX_COMPARED = 1000

# The redacted row to store, and the record as the gateway gave it, which is never stored.
Unreadable = tuple[SetAside, Original]

_is_id_or_time = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z|(?!.*\d{10})[\w.]{1,64}", re.ASCII).fullmatch


def parse_records(records: list[Any], mirror: Mirror[Any]) -> tuple[list[Row], list[Unreadable]]:
    """Splits a page into its readable rows, without duplicates, and its unreadable records."""
    rows: list[Row] = []
    unreadable: dict[str, Unreadable] = {}
    for raw in records:
        try:
            row = mirror.read(raw)
        except UnreadableError as error:
            record = _build_record(redact(raw), str(error), mirror)
            unreadable[record.digest] = record, Original(raw)
        else:
            rows.append(row)
    return mirror.each_once(rows), list(unreadable.values())


def store(feed: Feed, records: list[Unreadable]) -> int:
    """Stores unreadable records, and returns how many had not been seen before."""
    known = feed.set_aside.filter(digest__in=[record.digest for record, _ in records])
    known.update(seen_at=timezone.now())
    digests = set(known.values_list("digest", flat=True))
    new = [(record, original) for record, original in records if record.digest not in digests]
    renewed = 0
    if new and outdated().filter(feed=feed).exists():
        renewed = sum(_replace_outdated_copy(feed, record, original) for record, original in new)
    SetAside.objects.bulk_create([record for record, _ in new], ignore_conflicts=True)
    return len(new) - renewed


def latest(feed: Feed) -> datetime | None:
    return feed.set_aside.order_by("-first_seen_at").values_list("first_seen_at", flat=True).first()


def release_readable(feed: Feed, mirror: Mirror[Any], walk_started_at: datetime) -> None:
    """Deletes, after a full walk, the records that corrected settings made readable."""
    for record in feed.set_aside.filter(seen_at__lt=walk_started_at).iterator():
        rows, _ = parse_records([json.loads(record.body)], mirror)
        if rows:
            record.delete()


def outdated() -> QuerySet[SetAside]:
    """Returns the records stored by an earlier redaction version, which prefixes the digest."""
    return SetAside.objects.filter(digest__lt=_digest_prefix())


def redact_again(record: SetAside) -> bool:
    """Redacts an outdated record in memory, and returns whether it changed."""
    stored = json.loads(record.body)
    redacted = redact(stored)
    texts = redact_text(record.record_id), redact_text(record.reason)
    if (redacted, *texts) == (stored, record.record_id, record.reason):
        return False
    record.body, record.digest = canonical(redacted), _digest(redacted)
    record.record_id, record.reason = texts
    return True


def save_redacted(record: SetAside) -> bool:
    """Saves a record that was redacted again, or deletes it if it is now a duplicate.

    Returns False if a pass has replaced the record meanwhile.
    """
    row = outdated().filter(pk=record.pk)
    duplicates = SetAside.objects.filter(
        feed=record.feed_id, digest__in=[record.digest, _digest_prefix() + record.digest]
    )
    if duplicates.exclude(pk=record.pk).exists():
        return bool(row.delete()[0])
    columns = ("body", "digest", "record_id", "reason")
    return bool(row.update(**{column: getattr(record, column) for column in columns}))


def _replace_outdated_copy(feed: Feed, record: SetAside, original: Original) -> bool:
    """Deletes the record's copy from an earlier redaction. Returns whether there was one."""
    earlier = outdated().filter(feed=feed)
    copy = earlier.filter(digest=record.digest.removeprefix(_digest_prefix())).first()
    if copy is None:
        alike = earlier.filter(*(Q(body__contains=text) for text in _search_terms(record.body)))
        fitting = (
            each for each in alike[:MAX_COMPARED] if original.was_stored_as(json.loads(each.body))
        )
        copy = next(fitting, None)
    if copy is None:
        return False
    record.first_seen_at = copy.first_seen_at
    copy.delete()
    return True


def _search_terms(body: str) -> list[str]:
    """Returns a few ids and times to search by, which no redaction version has changed."""
    record = json.loads(body)
    values = record.values() if isinstance(record, dict) else []
    plain = [value for value in values if isinstance(value, str) and _is_id_or_time(value)]
    return sorted(plain, key=len)[-3:]


def _digest_prefix() -> str:
    return f"v{redaction.VERSION:04}"


def _digest(redacted: Any) -> str:
    return sha256(canonical(redacted))


def _build_record(redacted: Any, reason: str, mirror: Mirror[Any]) -> SetAside:
    return SetAside(
        feed_id=mirror.key,
        digest=_digest_prefix() + _digest(redacted),
        record_id=str(dig(redacted, mirror.fields.get("id", "id")) or "")[:MAX_ID_LENGTH],
        reason=reason,
        body=canonical(cut_record(redacted)),
        first_seen_at=timezone.now(),
        seen_at=timezone.now(),
    )
