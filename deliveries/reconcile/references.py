"""The merchant's own names for events, such as deposit ids, which the gateway's list lacks."""

from collections.abc import Iterable, Sequence

from django.db import connection, transaction
from django.db.models import QuerySet, Value
from django.db.models.functions import Lower

from deliveries.models import Reference
from gateway.redaction import REDACTED, redact_text
from gateway.schemas import is_usable_id

# Each batch is a transaction of its own, so that SQLite's other writers get their turns.
BATCH = 10_000


def keep(references: Sequence[tuple[str, str]]) -> None:
    """Given (event id, text). Several times as fast as `bulk_create`, and the same on both."""
    insert = (
        f"INSERT INTO {Reference._meta.db_table} (event_id, text) "  # noqa: S608
        "VALUES (%s, %s) ON CONFLICT DO NOTHING"
    )
    for start in range(0, len(references), BATCH):
        # Sorted, so that two uploads at once take their locks in the same order.
        rows = sorted(
            (event_id, text)
            for event_id, raw in references[start : start + BATCH]
            if (text := _as_kept(raw)) and is_usable_id(event_id)
        )
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.executemany(insert, rows)


def matching(spellings: Iterable[str]) -> QuerySet[Reference]:
    """In any letter case. A long number is kept masked, so it matches by its last four digits."""
    texts = [Lower(Value(text)) for text in set(map(_as_kept, spellings)) if text]
    return Reference.objects.alias(key=Lower("text")).filter(key__in=texts).order_by("pk")


def of_event(event_id: str) -> list[str]:
    kept = Reference.objects.filter(event_id=event_id)
    return list(kept.order_by("text").values_list("text", flat=True))


def _as_kept(raw: str) -> str:
    text = redact_text(" ".join(raw.split()))
    return "" if REDACTED in text else text
