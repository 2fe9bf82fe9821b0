"""Reading a large queryset in order, with one short query for each batch.

`QuerySet.iterator` holds a cursor open instead. PgBouncer's transaction mode loses that cursor,
and on SQLite it makes the same connection's writes fail once another connection has written.
"""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

BATCH = 2000


def in_order(rows: QuerySet[Any], key: str, start: Any, *fields: str) -> Iterator[tuple[Any, ...]]:
    """Yields `fields` of each row whose `key` is at least `start`, ordered by `key` and pk."""
    values = rows.order_by(key, "pk").values_list(key, "pk", *fields)
    batch = list(values.filter(**{f"{key}__gte": start})[:BATCH])
    while batch:
        yield from (row[2:] for row in batch)
        if len(batch) < BATCH:
            return
        # Two queries, because no index serves their OR.
        last_key, last_pk = batch[-1][:2]
        batch = list(values.filter(**{key: last_key}, pk__gt=last_pk)[:BATCH])
        batch += values.filter(**{f"{key}__gt": last_key})[: BATCH - len(batch)]
