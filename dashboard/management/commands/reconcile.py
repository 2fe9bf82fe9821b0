import gc
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management import CommandError, CommandParser

from accounts.models import SYSTEM
from dashboard.forms.reconcile import read_inbox
from dashboard.management.base import GatewayCommand
from dashboard.sentences import reconcile as words
from dashboard.sentences import reconcile_scope as scope
from dashboard.ui import times
from db.batching import batched
from deliveries.models import Reconciliation
from deliveries.models.reconcile_report import Gap, MissingEvent, Reason, Report, Row
from deliveries.receipts import limits
from deliveries.receipts.reconciling import reconcile
from deliveries.receipts.upload import Upload, open_upload

LINES_AT_ONCE = 1000


class Command(GatewayCommand):
    help = "Find the gaps in an inbox export, and compare it with the mirror. Sends nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="CSV with event_id and sequence, or - for standard input")
        parser.add_argument("--events", metavar="FILE", help="what /v1/pay/events returned, or -")
        parser.add_argument("--endpoint", metavar="ID", help="needed if there are several")
        parser.add_argument("--json", action="store_true")

    def handle(
        self, *, file: str, events: str | None, endpoint: str | None, **options: Any
    ) -> None:
        endpoint_id = self.choose_endpoint(endpoint)
        if file == events == "-":
            raise CommandError("Only one of the two files can come from standard input.")
        gc.freeze()  # or the collector goes through all that was imported, once for each batch
        with open_upload() as upload:
            _read_files(upload, file, events)
            made, report = reconcile(SYSTEM, endpoint_id, upload)
            self.print_report(made, report, as_json=options["json"])

    def print_report(self, made: Reconciliation, report: Report, *, as_json: bool) -> None:
        lines = _json(report) if as_json else _text(made, report)
        for batch in batched(lines, LINES_AT_ONCE):
            self.stdout.write("\n".join(batch) + "\n")
        if as_json:
            for label, text in scope.columns(report.summary):
                self.stderr.write(f"{label}: {text}")
        for remark in scope.remarks(report.summary):
            self.stderr.write(remark)
        for doubt, step in scope.doubts(report.summary):
            self.stderr.write(f"{doubt}. {step}")

    def choose_endpoint(self, text: str | None) -> str:
        known = list(settings.GATEWAY_ENDPOINTS)
        if text is None and len(known) > 1:
            raise CommandError(f"Say whose inbox this is, with --endpoint: {', '.join(known)}.")
        return self.find_endpoint(known[0] if text is None else text).pk


def _read_files(upload: Upload, inbox: str, events: str | None) -> None:
    files = [Path(name) for name in (inbox, events) if name is not None and name != "-"]
    try:
        limits.check_size(sum(file.stat().st_size for file in files))
        read_inbox(upload, _chunks(inbox))
        if events is not None:
            upload.read_events(_chunks(events))
        upload.check()
    except OSError as error:
        raise CommandError(f"{error.filename or '-'} can't be read: {error.strerror}.") from None
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from None


def _chunks(name: str) -> Iterator[bytes]:
    with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
        while chunk := file.read(limits.CHUNK_BYTES):
            yield chunk


def _json(report: Report) -> Iterator[str]:
    """Yields the JSON a line at a time, since the findings may be too many to hold."""
    disputed = ({"event_id": each.event_id, "verdict": each.kind} for each in report.mismatches)
    absent = ({"event_id": each.event_id, "verdict": each.kind.verdict} for each in report.events)
    yield '{\n  "gaps": ['
    yield from _elements(_runs(report.gaps))
    yield '  ],\n  "events": ['
    yield from _elements(chain(disputed, absent))
    if report.summary.gaps:
        yield '  ],\n  "missing": ['
        yield from _elements(_missing(report))
    if report.summary.doubts:
        yield '  ],\n  "unchecked": ['
        yield from _elements(report.summary.doubts)
    yield "  ]\n}"


def _runs(gaps: Iterable[Gap]) -> Iterator[dict[str, Any]]:
    """Joins neighbouring gaps that have the same verdict."""
    run: dict[str, Any] = {}
    for gap in gaps:
        if run and run["last"] + 1 == gap.first and run["verdict"] == gap.reason.verdict:
            run["last"] = gap.last
            continue
        if run:
            yield run
        run = {"first": gap.first, "last": gap.last, "verdict": gap.reason.verdict}
    if run:
        yield run


def _missing(report: Report) -> Iterator[dict[str, Any]]:
    """Yields each missing event whose id is known, whether or not it is in a gap."""
    steps = {finding.reason: finding.step for finding in words.findings(report)}
    in_gaps = ((pk, gap.first, gap.reason) for gap in report.gaps for pk in gap.event_ids)
    others = ((each.event_id, None, each.kind) for each in report.events)
    for event_id, sequence, reason in chain(in_gaps, others):
        yield {
            "event_id": event_id,
            "sequence": sequence,
            "verdict": reason.verdict,
            "next_step": steps[reason],
        }


def _elements(values: Iterable[object]) -> Iterator[str]:
    for text, following in pairwise(chain(map(json.dumps, values), [""])):
        yield f"    {text}," if following else f"    {text}"


def _text(made: Reconciliation, report: Report) -> Iterator[str]:
    summary = report.summary
    period = [times.moment(time) for time in (summary.start, summary.end) if time]
    covered = [f"Events: {summary.rows:,}", f"sequences {summary.first} to {summary.last}"]
    yield ", ".join(filter(None, [*covered, " to ".join(period)])) + "."
    yield " ".join(words.answer(summary))
    for finding in words.findings(report):
        yield f"\n{finding.reason.verdict}: {finding.why}.\n{finding.step} {finding.request}"
        yield from map(_line, report.rows_of(finding.reason))
    for kind, step in words.MISMATCHES.items():
        if kind in summary.mismatches:
            yield f"\n{kind.label}.\n{step}"
            yield from map(_line, report.rows_of(kind))
    if Reason.LOST in summary.gaps:
        yield "\nTo send to the gateway:\n"
        yield from words.escalation(made.endpoint_id, report)
    yield ""
    yield from (f"{label}: {text}" for label, text in scope.columns(summary))
    yield f"\nKept at {settings.BASE_URL}{made.get_absolute_url()}"


def _line(row: Row) -> str:
    if isinstance(row, Gap):
        note = ["(matched by time)"] if row.is_by_time else []
        return " ".join([f"  {words.span(row)}", *row.event_ids, *note])
    if isinstance(row, MissingEvent) and row.may_be_in_gap:
        return f"  {row.event_id} (may be in a gap)"
    return f"  {row.event_id}"
