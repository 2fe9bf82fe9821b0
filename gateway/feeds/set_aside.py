"""Records that can't be read are kept, redacted, where an admin can see them."""

import hashlib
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
from gateway.truncation import cut_record

MAX_COMPARED = 1000

_is_landmark = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z|(?!.*\d{10})[\w.]{1,64}", re.ASCII).fullmatch


def sort_out(records: list[Any], mirror: Mirror[Any]) -> tuple[list[Row], list[SetAside]]:
    """A page's readable rows, each once, and the rest."""
    rows: list[Row] = []
    unreadable: dict[str, SetAside] = {}
    for raw in records:
        try:
            row = mirror.read(raw)
        except UnreadableError as error:
            record = _describe(redact(raw), str(error), mirror)
            vars(record)["original"] = Original(raw)  # for `keep`, and never stored
            unreadable[record.digest] = record
        else:
            rows.append(row)
    return mirror.each_once(rows), list(unreadable.values())


def keep(feed: Feed, records: list[SetAside]) -> int:
    """Returns how many had not been seen before."""
    known = feed.set_aside.filter(digest__in=[each.digest for each in records])
    known.update(seen_at=timezone.now())
    digests = set(known.values_list("digest", flat=True))
    new = [each for each in records if each.digest not in digests]
    renewed = 0
    if new and outdated().filter(feed=feed).exists():
        renewed = sum(_take_over(feed, each) for each in new)
    SetAside.objects.bulk_create(new, ignore_conflicts=True)
    return len(new) - renewed


def latest(feed: Feed) -> datetime | None:
    return feed.set_aside.order_by("-first_seen_at").values_list("first_seen_at", flat=True).first()


def release_readable(feed: Feed, mirror: Mirror[Any], walk_started_at: datetime) -> None:
    """After a full walk, forget the records that corrected settings have let it read."""
    for record in feed.set_aside.filter(seen_at__lt=walk_started_at).iterator():
        rows, _ = sort_out([json.loads(record.body)], mirror)
        if rows:
            record.delete()


def outdated() -> QuerySet[SetAside]:
    """Those that were last read by an earlier redaction, whose digests sort before today's."""
    return SetAside.objects.filter(digest__lt=_digest_prefix())


def redact_again(record: SetAside) -> bool:
    """Changes an outdated record in memory, and says whether there was anything to hide."""
    stored = json.loads(record.body)
    redacted = redact(stored)
    texts = redact_text(record.record_id), redact_text(record.reason)
    if (redacted, *texts) == (stored, record.record_id, record.reason):
        return False
    record.body, record.digest = canonical(redacted), _digest(redacted)
    record.record_id, record.reason = texts
    return True


def save_redacted(record: SetAside) -> bool:
    """Two records that differed only in a secret become one. False if it was read again first."""
    row = outdated().filter(pk=record.pk)
    twins = SetAside.objects.filter(
        feed=record.feed_id, digest__in=[record.digest, _digest_prefix() + record.digest]
    )
    if twins.exclude(pk=record.pk).exists():
        return bool(row.delete()[0])
    columns = ("body", "digest", "record_id", "reason")
    return bool(row.update(**{column: getattr(record, column) for column in columns}))


def _take_over(feed: Feed, record: SetAside) -> bool:
    """Removes the copy that an earlier redaction made of the record, if there is one."""
    original, earlier = vars(record)["original"], outdated().filter(feed=feed)
    copy = earlier.filter(digest=record.digest.removeprefix(_digest_prefix())).first()
    if copy is None:
        alike = earlier.filter(*(Q(body__contains=text) for text in _landmarks(record.body)))
        fitting = (
            each for each in alike[:MAX_COMPARED] if original.was_stored_as(json.loads(each.body))
        )
        copy = next(fitting, None)
    if copy is None:
        return False
    record.first_seen_at = copy.first_seen_at
    copy.delete()
    return True


def _landmarks(body: str) -> list[str]:
    """A few of a record's ids and times, which every redaction has left as they are."""
    record = json.loads(body)
    values = record.values() if isinstance(record, dict) else []
    plain = [value for value in values if isinstance(value, str) and _is_landmark(value)]
    return sorted(plain, key=len)[-3:]


def _digest_prefix() -> str:
    return f"v{redaction.VERSION:04}"


def _digest(redacted: Any) -> str:
    return hashlib.sha256(canonical(redacted).encode()).hexdigest()


def _describe(redacted: Any, reason: str, mirror: Mirror[Any]) -> SetAside:
    return SetAside(
        feed_id=mirror.key,
        digest=_digest_prefix() + _digest(redacted),
        record_id=str(dig(redacted, mirror.fields.get("id", "id")) or "")[:MAX_ID_LENGTH],
        reason=reason,
        body=canonical(cut_record(redacted)),
        first_seen_at=timezone.now(),
        seen_at=timezone.now(),
    )
