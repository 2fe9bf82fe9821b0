"""Records that can't be read are kept, redacted, where an admin can see them."""

import hashlib
import json
from datetime import datetime
from typing import Any

from django.utils import timezone

from gateway.cutting import cut_record
from gateway.mirror import Mirror
from gateway.models import Feed, SetAside
from gateway.order import Row
from gateway.redaction import redact
from gateway.schemas import MAX_ID_LENGTH, UnreadableError, canonical, dig


def sort_out(records: list[Any], mirror: Mirror[Any]) -> tuple[list[Row], list[SetAside]]:
    """A page's readable rows, each once, and the rest."""
    rows: list[Row] = []
    unreadable: dict[str, SetAside] = {}
    for raw in records:
        try:
            row = mirror.read(raw)
        except UnreadableError as error:
            record = _describe(redact(raw), str(error), mirror)
            unreadable[record.digest] = record
        else:
            rows.append(row)
    return mirror.each_once(rows), list(unreadable.values())


def keep(feed: Feed, records: list[SetAside]) -> int:
    """Returns how many had not been seen before."""
    digests = {record.digest for record in records}
    already = feed.set_aside.filter(digest__in=digests).update(seen_at=timezone.now())
    SetAside.objects.bulk_create(records, ignore_conflicts=True)
    return len(digests) - already


def latest(feed: Feed) -> datetime | None:
    return feed.set_aside.order_by("-first_seen_at").values_list("first_seen_at", flat=True).first()


def release_readable(feed: Feed, mirror: Mirror[Any], walk_started_at: datetime) -> None:
    """After a full walk, forget the records that corrected settings have let it read."""
    for record in feed.set_aside.filter(seen_at__lt=walk_started_at).iterator():
        rows, _ = sort_out([json.loads(record.body)], mirror)
        if rows:
            record.delete()


def _describe(redacted: Any, reason: str, mirror: Mirror[Any]) -> SetAside:
    return SetAside(
        feed_id=mirror.key,
        digest=hashlib.sha256(canonical(redacted).encode()).hexdigest(),
        record_id=str(dig(redacted, mirror.fields.get("id", "id")) or "")[:MAX_ID_LENGTH],
        reason=reason,
        body=canonical(cut_record(redacted)),
        first_seen_at=timezone.now(),
        seen_at=timezone.now(),
    )
