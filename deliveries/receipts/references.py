"""The merchant's own names for events, such as deposit ids, which the gateway's list lacks."""

import re
from collections.abc import Iterable

from django.db import transaction
from django.db.models import QuerySet, Value
from django.db.models.functions import Lower

from db.batching import batched
from db.bulk import Among
from deliveries.models import Reference
from gateway.redaction import MASK
from gateway.redaction.numbers import mask_every_run
from gateway.redaction.typed_text import redact_reference
from gateway.schemas import is_usable_id

# Each batch is a transaction of its own, so that SQLite's other writers get their turns.
BATCH = 5000

# What 1.0.0 took for an account number, and masked but for its last four digits.
_LONG_NUMBER = re.compile(r"\d(?:(?: ?[-\u2010-\u2015] ?|[/+ ])?\d){9,}+")


def keep(references: Iterable[tuple[str, str]]) -> None:
    """Stores (event id, redacted text) pairs. A whole reference replaces its masked form."""
    for batch in batched(references, BATCH):
        # An export mostly repeats the last one, and asking costs a fifth of inserting.
        earlier = Reference.objects.filter(Among("event_id", (pk for pk, _ in batch)))
        known = {(row[0], row[1]): row[2] for row in earlier.values_list("event_id", "text", "pk")}
        # Sorted, so that two uploads at once take their locks in the same order.
        new = sorted(pair for pair in batch if pair not in known and is_usable_id(pair[0]))
        with_mask = {event_id for event_id, text in known if MASK in text}
        replaced = [
            known[event_id, masked]
            for event_id, text in new
            if event_id in with_mask
            for masked in _masked_forms(text)
            if (event_id, masked) in known
        ]
        with transaction.atomic():
            rows = [Reference(None, event_id, text) for event_id, text in new]
            Reference.objects.bulk_create(rows, ignore_conflicts=True)
            Reference.objects.filter(pk__in=replaced).delete()


def matching(spellings: Iterable[str]) -> QuerySet[Reference]:
    """Finds references in any letter case. A masked reference matches by its last four digits."""
    whole = {redact_reference(" ".join(spelling.split())) for spelling in spellings}
    texts = [Lower(Value(text)) for text in whole.union(*map(_masked_forms, whole)) if text]
    return Reference.objects.alias(key=Lower("text")).filter(key__in=texts).order_by("pk")


def of_event(event_id: str) -> list[str]:
    kept = Reference.objects.filter(event_id=event_id)
    return list(kept.order_by("text").values_list("text", flat=True))


def _masked_forms(text: str) -> set[str]:
    """Returns the masked forms in which 1.0.0 may have stored a reference."""
    return {_LONG_NUMBER.sub(_mask, text), mask_every_run(text)} - {text}


def _mask(number: re.Match[str]) -> str:
    return re.sub(r"\d(?=(?:\D*\d){4})", MASK, number[0])
