"""Keyset paging: a page is the rows beyond a (time, key), so its cost does not grow with depth."""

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
    before: str | None  # the cursor of the page above this one
    after: str | None
    is_whole: bool  # whether the list has no other rows


def page_of(
    rows: QuerySet[Any, Row], query: Mapping[str, Any], field: str, *, ascending: bool = False
) -> Page[Row]:
    is_back = "before" in query
    cursor = query.get("before" if is_back else "after")
    rises = ascending != is_back
    if cursor:
        time, key = _read(cursor, rows.model)
        beyond = "gt" if rises else "lt"
        # The first condition is the one that an index can start from.
        rows = rows.filter(
            Q((f"{field}__{beyond}e", time)),
            Q((f"{field}__{beyond}", time)) | Q((f"pk__{beyond}", key)),
        )
    sign = "" if rises else "-"
    found = list(rows.order_by(sign + field, f"{sign}pk")[: PAGE_SIZE + 1])
    has_more, found = len(found) > PAGE_SIZE, found[:PAGE_SIZE]
    if not found:
        return Page([], None, None, is_whole=not cursor)
    if is_back:
        found.reverse()
    has_above, has_below = (has_more, True) if is_back else (bool(cursor), has_more)
    return Page(
        found,
        before=cursor_of(found[0], field) if has_above else None,
        after=cursor_of(found[-1], field) if has_below else None,
        is_whole=not (has_above or has_below),
    )


def cursor_of(row: Any, field: str) -> str:
    return f"{(getattr(row, field) - EPOCH) // timedelta.resolution}.{row.pk}"


def _read(cursor: str, model: type[Model]) -> tuple[datetime, Any]:
    microseconds, _, key = cursor.partition(".")
    try:
        return EPOCH + int(microseconds) * timedelta.resolution, model._meta.pk.to_python(key)
    except (ValueError, OverflowError, ValidationError):
        raise BadRequest("Not a page cursor") from None
