"""Lists as CSV or JSON Lines, streamed in flat memory."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from accounts.models import Person, System
from accounts.roles import Ability
from auditlog import trail
from auditlog.models import Entry, Request, read_body
from dashboard.forms.audit import AuditFilter
from dashboard.forms.filters import (
    DeliveryFilter,
    Filter,
    RequestFilter,
    WaitingFilter,
)
from deliveries.models import Delivery, WaitingEvent
from gateway.redaction import redact
from gateway.schemas import stamp

FORMATS = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl; charset=utf-8"}
BATCH = 2000
# A spreadsheet runs a cell that starts like this. NUL, which we never store, marks a cell's start.
FORMULA = re.compile("\0 *[-=+@\t\r\n＝＋－＠]")


@dataclass(frozen=True)
class Listing:
    """One of the lists. Its page and its export both select rows through this."""

    ability: Ability
    form: type[Filter]
    rows: Callable[[], QuerySet[Any]]
    columns: Sequence[str]
    ascending: bool = False
    is_trail: bool = False

    def select(self, form: Filter) -> QuerySet[Any]:
        return form.select(self.rows())


LISTINGS = {
    "deliveries": Listing(
        Ability.READ,
        DeliveryFilter,
        Delivery.objects.all,
        (
            *("id", "endpoint_id", "event_id", "event_type", "status", "attempt", "resend"),
            *("created_at", "last_attempt_at", "next_retry_at", "response_status"),
            *("response_body_excerpt", "duration_ms", "error"),
        ),
    ),
    "needs-action": Listing(
        Ability.READ,
        WaitingFilter,
        lambda: WaitingEvent.objects.backlog(timezone.now()).stopped(),
        ("event_id", "endpoint_id", "event_type", "since", "status", "delivery_id"),
        ascending=True,
    ),
    "actions": Listing(
        Ability.READ_AUDIT,
        AuditFilter,
        Entry.objects.current,
        (
            *("number", "source", "gateway_id", "occurred_at", "recorded_at", "actor_id"),
            *("actor_name", "action", "target", "request_id", "revises", "hash", "body"),
        ),
        is_trail=True,
    ),
    "requests": Listing(
        Ability.READ,
        RequestFilter,
        Request.objects.all,
        ("request_id", "source", "created_at", "method", "path", "status", "error_code", "body"),
    ),
}


def export(actor: Person | System, name: str, form: Filter, file_format: str) -> Iterator[str]:
    listing = LISTINGS[name]
    actor.require(listing.ability)
    sign = "" if listing.ascending else "-"
    rows = listing.select(form).order_by(sign + form.time_field, f"{sign}pk")
    if listing.is_trail:
        # In the order of writing, so that a collector can resume from the last line.
        rows = rows.order_by("pk") if file_format == "jsonl" else rows
        if form.cleaned_data.get("after_entry") is None:
            rows = as_it_stands(rows)
        elif file_format == "jsonl" and not rows.exists():
            return iter([])  # or each poll would record something for the next to fetch
    record_export(actor, name, form, file_format)
    values = rows.values_list(*listing.columns).iterator(BATCH)
    batches = iter(lambda: list(islice(values, BATCH)), [])
    return (_as_csv if file_format == "csv" else _as_json_lines)(listing.columns, batches)


def as_it_stands(entries: QuerySet[Entry]) -> QuerySet[Entry]:
    """Without the export's own entry, which quotes its filters and so would match them."""
    return entries.exclude(number__gt=trail.last_number())


def record_export(
    actor: Person | System, name: str, form: Filter, file_format: str
) -> dict[str, str]:
    """Gives the filters as they were recorded."""
    actor.require(LISTINGS[name].ability)
    filters: dict[str, str] = redact({field: str(form.data[field]) for field in form.chosen})
    trail.record(actor, "export.made", name, format=file_format, filters=filters)
    return filters


def _as_csv(columns: Sequence[str], batches: Iterable[list[Any]]) -> Iterator[str]:
    # Without the byte order mark, Excel does not read Thai.
    yield "\ufeff" + ",".join(columns) + "\r\n"
    for batch in batches:
        text = io.StringIO()
        csv.writer(text).writerows(zip(*map(_cells, zip(*batch, strict=True)), strict=True))
        yield text.getvalue()


def _as_json_lines(columns: Sequence[str], batches: Iterable[list[Any]]) -> Iterator[str]:
    for batch in batches:
        yield "".join(_line(dict(zip(columns, row, strict=True))) for row in batch)


def _line(record: dict[str, Any]) -> str:
    if "body" in record:
        record["body"] = read_body(record["body"])
    if record.get("error") == "":
        record["error"] = None  # as the gateway has it
    return json.dumps(record, default=stamp) + "\n"


def _cells(column: Sequence[Any]) -> Iterable[Any]:
    """A column at a time, since most need nothing done to them, and one look tells."""
    sample = next((value for value in column if value is not None), None)
    if isinstance(sample, datetime):
        return [value and stamp(value) for value in column]
    if isinstance(sample, bool):
        return ["true" if value else "false" for value in column]
    if isinstance(sample, str) and FORMULA.search("\0" + "\0".join(column)):
        return [f"'{value}" if FORMULA.match(f"\0{value}") else value for value in column]
    return column
