"""Lists as CSV or JSON Lines, streamed in flat memory."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.http import content_disposition_header

from accounts.models import Person, System
from auditlog.models import Entry, read_body
from auditlog.trail import trail
from auditlog.trail.standing import Standing
from dashboard.lists.filters import Filter
from dashboard.lists.listings import LISTINGS
from dashboard.lists.spreadsheets import as_csv
from db.batching import batched
from db.bulk import BATCH
from gateway.redaction.typed_text import redact_prose
from gateway.schemas import stamp

FORMATS = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl; charset=utf-8"}
_as_json = json.JSONEncoder(default=stamp).encode


def export(actor: Person | System, name: str, form: Filter, file_format: str) -> Iterator[str]:
    listing = LISTINGS[name]
    actor.require(listing.ability)
    sign = "" if listing.ascending else "-"
    is_collecting = form.cleaned_data.get("after_entry") is not None
    # A collector gets even the entries that a later reading replaced, so its numbers have no holes.
    rows = form.select(Entry.objects.all() if is_collecting else listing.every)
    rows = rows.order_by(sign + form.time_field, f"{sign}pk")
    if listing.is_trail:
        # In the order of writing, so that a collector can resume from the last line.
        rows = rows.order_by("pk") if file_format == "jsonl" else rows
        if not is_collecting:
            rows = as_it_stands(rows)
        elif file_format == "jsonl" and not rows.exists():
            return iter([])  # or each poll would record something for the next to fetch
    record_export(actor, name, form, file_format)
    if file_format == "csv":
        return as_csv(rows, listing.columns)
    return _as_json_lines(rows, listing.columns, Standing.current() if listing.is_trail else None)


def download_headers(name: str, extension: str, *, is_trail: bool) -> dict[str, Any]:
    """A CSV file has no place for a warning, so one of a failed trail has it in its name."""
    headers, stem = {}, f"waybill-{name}-{timezone.localtime():%Y%m%d-%H%M}"
    if is_trail:
        standing = Standing.current()
        headers["Waybill-Trail-Check"] = standing.verdict
        stem += "-TRAIL-FAILED-ITS-CHECK" if standing.has_failed else ""
    disposition = content_disposition_header(True, f"{stem}.{extension}")
    return headers | {"Content-Disposition": disposition}


def as_it_stands(entries: QuerySet[Entry]) -> QuerySet[Entry]:
    """Without the export's own entry, which quotes its filters and so would match them."""
    return entries.exclude(number__gt=trail.last_number())


def record_export(
    actor: Person | System, name: str, form: Filter, file_format: str
) -> dict[str, str]:
    """Gives the filters as they were recorded."""
    actor.require(LISTINGS[name].ability)
    filters = {field: redact_prose(str(form.data[field])) for field in form.chosen}
    trail.record(actor, "export.made", name, format=file_format, filters=filters)
    return filters


def _as_json_lines(
    rows: QuerySet[Any], columns: Sequence[str], standing: Standing | None
) -> Iterator[str]:
    for batch in batched(rows.values(*columns).iterator(BATCH), BATCH):
        if standing and standing.has_failed:
            faulty = standing.at_fault_among([record["number"] for record in batch])
            for record in batch:
                record |= {"trail_check": "failed", "is_at_fault": record["number"] in faulty}
        yield "".join(map(_line, batch))


def _line(record: dict[str, Any]) -> str:
    if "body" in record:
        record["body"] = read_body(record["body"])
    if record.get("error") == "":
        record["error"] = None  # as the gateway has it
    return _as_json(record) + "\n"
