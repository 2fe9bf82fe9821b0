"""Lists as CSV or JSON Lines, streamed in constant memory."""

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
from db.batching import batched
from db.bulk import BATCH
from db.spreadsheets import as_csv
from gateway.redaction.typed_text import redact_prose
from gateway.schemas import stamp

FORMATS = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl; charset=utf-8"}
_as_json = json.JSONEncoder(default=stamp).encode


def export(actor: Person | System, name: str, form: Filter, file_format: str) -> Iterator[str]:
    listing = LISTINGS[name]
    actor.require(listing.ability)
    sign = "" if listing.ascending else "-"
    is_collector = form.cleaned_data.get("after_entry") is not None
    # A log collector also gets superseded entries, so that it sees every entry number.
    rows = form.select(Entry.objects.all() if is_collector else listing.queryset)
    rows = rows.order_by(sign + form.time_field, f"{sign}pk")
    if listing.is_trail:
        if file_format == "jsonl":
            rows = rows.order_by("pk")  # so that a collector can resume from its last line
        if not is_collector:
            rows = without_later_entries(rows)
        elif file_format == "jsonl" and not rows.exists():
            return iter([])  # not recorded, or each poll would add an entry for the next
    record_export(actor, name, form, file_format)
    if file_format == "csv":
        return as_csv(rows, listing.columns)
    return _as_json_lines(rows, listing.columns, Standing.current() if listing.is_trail else None)


def download_headers(name: str, extension: str, *, is_trail: bool) -> dict[str, Any]:
    """A CSV file has no place for a warning, so a failed trail check is put in the file's name."""
    headers: dict[str, Any] = {}
    stem = f"waybill-{name}-{timezone.localtime():%Y%m%d-%H%M}"
    if is_trail:
        standing = Standing.current()
        headers["Waybill-Trail-Check"] = standing.verdict
        if standing.has_failed:
            stem += "-TRAIL-FAILED-ITS-CHECK"
    headers["Content-Disposition"] = content_disposition_header(True, f"{stem}.{extension}")
    return headers


def without_later_entries(entries: QuerySet[Entry]) -> QuerySet[Entry]:
    """Excludes entries written from now on. The export's own entry would match its filters."""
    return entries.exclude(number__gt=trail.last_number())


def record_export(
    actor: Person | System, name: str, form: Filter, file_format: str
) -> dict[str, str]:
    """Records the export in the audit trail, and returns the filters as recorded."""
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
        record["error"] = None  # as in the gateway's own records
    return _as_json(record) + "\n"
