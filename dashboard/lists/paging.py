"""Keyset paging: a page is the rows after a (time, key), so depth adds no cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, TypeVar

from django.core.exceptions import BadRequest, ValidationError
from django.db.models import Model, Q, QuerySet

Row = TypeVar("Row")

PAGE_SIZE = 50
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Page(Generic[Row]):
    rows: list[Row]
    before: str | None  # the cursor of the previous page
    after: str | None
    is_whole: bool  # whether this page is the whole list


def page_of(
    rows: QuerySet[Any, Row], query: Mapping[str, Any], field: str, *, ascending: bool = False
) -> Page[Row]:
    is_backwards = "before" in query
    cursor = query.get("before" if is_backwards else "after")
    reads_ascending = ascending != is_backwards
    if cursor:
        time, key = _parse_cursor(cursor, rows.model)
        operator = "gt" if reads_ascending else "lt"
        # The first condition is redundant, but an index scan can start from it.
        rows = rows.filter(
            Q((f"{field}__{operator}e", time)),
            Q((f"{field}__{operator}", time)) | Q((f"pk__{operator}", key)),
        )
    sign = "" if reads_ascending else "-"
    found = list(rows.order_by(sign + field, f"{sign}pk")[: PAGE_SIZE + 1])
    has_more, found = len(found) > PAGE_SIZE, found[:PAGE_SIZE]
    if not found:
        return Page([], None, None, is_whole=not cursor)
    if is_backwards:
        found.reverse()
    has_previous = has_more if is_backwards else bool(cursor)
    has_next = is_backwards or has_more
    return Page(
        found,
        before=cursor_of(found[0], field) if has_previous else None,
        after=cursor_of(found[-1], field) if has_next else None,
        is_whole=not (has_previous or has_next),
    )


def cursor_of(row: Any, field: str) -> str:
    return f"{(getattr(row, field) - EPOCH) // timedelta.resolution}.{row.pk}"


def _parse_cursor(cursor: str, model: type[Model]) -> tuple[datetime, Any]:
    microseconds, _, key = cursor.partition(".")
    try:
        return EPOCH + int(microseconds) * timedelta.resolution, model._meta.pk.to_python(key)
    except (ValueError, OverflowError, ValidationError):
        raise BadRequest("Not a page cursor") from None
