"""Appending to the audit trail, and reading it back in order."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db import DataError, OperationalError, transaction
from django.utils import timezone

from accounts.models import Person, System
from auditlog.models import Entry, EntryQuerySet, Head, Source
from auditlog.trail import chain
from auditlog.trail.faults import BrokenTrailError, Fault, Kind
from db import bulk
from gateway.redaction import redact, redact_text
from gateway.redaction.typed_text import redact_prose, redact_reference
from gateway.schemas import canonical

BATCH = 1000
# What database drivers raise for an invalid time, or for text that is not UTF-8.
UNREADABLE_ROW_ERRORS = (ValueError, AttributeError, DataError, OperationalError)
# The keys of our own entries' data that hold what a person typed, each with its rule.
TYPED_KEYS = {
    "reason": redact_prose,
    "text": redact_prose,
    "evidence": redact_prose,
    "filters": redact_prose,
    "ticket": redact_reference,
}


def record(
    actor: Person | System, action: str, target: str = "", *, request_id: str = "", **data: Any
) -> None:
    """Appends an entry. Call it last in a transaction: the trail stays locked until commit."""
    entry = draft(actor, action, target, request_id=request_id)
    entry.body = canonical({key: _redacted(key, value) for key, value in data.items()})
    append([entry])


def draft(actor: Person | System, action: str, target: str, **columns: Any) -> Entry:
    return Entry(
        source=Source.WAYBILL,
        occurred_at=timezone.now(),
        actor_id=actor.subject,
        actor_name=redact_text(str(actor)),
        action=action,
        target=target,
        body="{}",
        **columns,
    )


def append(entries: Sequence[Entry]) -> None:
    if not entries:
        return
    with transaction.atomic():
        head = lock()
        now = chain.to_the_millisecond(timezone.now())
        for entry in entries:
            entry.number, entry.previous = head.number + 1, head.hash
            entry.occurred_at, entry.recorded_at = chain.to_the_millisecond(entry.occurred_at), now
            entry.digest = chain.digest(entry.body)
            entry.hash = chain.extend(entry.previous, entry.link.leaf)
            head.number, head.hash = entry.number, entry.hash
        bulk.insert(Entry, entries)
        head.save()


def lock() -> Head:
    return Head.objects.select_for_update().get_or_create(pk=1)[0]


def last_number() -> int:
    return Entry.objects.order_by("number").values_list("number", flat=True).last() or 0


def links(*, after: int | None = None, through: int | None = None) -> Iterator[chain.Link]:
    """Yields entries in order, in batches. Raises BrokenTrailError at an unreadable row."""
    entries = Entry.objects.order_by("number")
    if through is not None:
        entries = entries.filter(number__lte=through)
    size = BATCH
    while True:
        rest = entries if after is None else entries.filter(number__gt=after)
        batch = _read(rest, size)
        if batch is None and size == 1:
            # If the database itself failed, this query raises its error instead.
            raise BrokenTrailError(Fault(Kind.EDITED, rest.values_list("number", flat=True)[0]))
        if batch is None:
            size //= 2
        elif not batch:
            return
        else:
            yield from batch
            after = batch[-1].number


def _redacted(key: str, value: Any) -> Any:
    rule = TYPED_KEYS.get(key)
    if rule is None:
        return redact({key: value})[key]
    if isinstance(value, dict):
        return {name: rule(text) for name, text in value.items()}
    return rule(value)


def _read(entries: EntryQuerySet, size: int) -> list[chain.Link] | None:
    try:
        batch = [chain.Link(*row) for row in entries.values_list(*chain.COLUMNS)[:size]]
    except UNREADABLE_ROW_ERRORS:
        return None
    return batch if all(link.is_well_formed for link in batch) else None
