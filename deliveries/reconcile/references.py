"""The merchant's own names for events, such as deposit ids, which the gateway's list lacks."""

from collections.abc import Iterable

from django.db.models import QuerySet, Value
from django.db.models.functions import Lower

from deliveries.models import Reference
from gateway.batching import batched
from gateway.bulk import Among
from gateway.compiled import compiled
from gateway.redaction import REDACTED, redact_text
from gateway.schemas import is_usable_id

# Each batch is a transaction of its own, so that SQLite's other writers get their turns.
BATCH = 5000


def keep(references: Iterable[tuple[str, str]]) -> None:
    """Given (event id, text)."""
    for batch in batched(references, BATCH):
        # An export mostly repeats the last one, and asking costs a fifth of inserting.
        earlier = Reference.objects.filter(Among("event_id", (pk for pk, _ in batch)))
        known = set(earlier.values_list("event_id", "text"))
        # Sorted, so that two uploads at once take their locks in the same order.
        rows = sorted(
            (event_id, text)
            for event_id, raw in batch
            if (event_id, raw) not in known and (text := _as_kept(raw)) and is_usable_id(event_id)
        )
        new = [Reference(None, event_id, text) for event_id, text in rows]
        Reference.objects.bulk_create(new, ignore_conflicts=True)


def matching(spellings: Iterable[str]) -> QuerySet[Reference]:
    """In any letter case. A long number is kept masked, so it matches by its last four digits."""
    texts = [Lower(Value(text)) for text in set(map(_as_kept, spellings)) if text]
    return Reference.objects.alias(key=Lower("text")).filter(key__in=texts).order_by("pk")


@compiled
def of_event(event_id: str) -> QuerySet[Reference, str]:
    kept = Reference.objects.filter(event_id=event_id)
    return kept.order_by("text").values_list("text", flat=True)


def _as_kept(raw: str) -> str:
    text = redact_text(" ".join(raw.split()))
    return "" if REDACTED in text else text
