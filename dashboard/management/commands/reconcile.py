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
from dashboard import times
from dashboard.forms.reconcile import read_inbox
from dashboard.management.base import GatewayCommand
from dashboard.sentences import reconcile as words
from deliveries.models import Reconciliation
from deliveries.reconcile import fetched, limits
from deliveries.reconcile.held import CHUNK, HeldFile
from deliveries.reconcile.reconciling import reconcile
from deliveries.reconcile.report import Reason, Report, joined
from gateway.batching import batched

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
        endpoint_id = self.choose(endpoint)
        if file == events == "-":
            raise CommandError("Only one of the two files can come from standard input.")
        gc.freeze()  # or the collector goes through all that was imported, once for each batch
        try:
            export, *replies = _load([file] if events is None else [file, events])
            inbox = read_inbox(export)
            given = fetched.read(replies[0], inbox) if replies else None
            made, report = reconcile(SYSTEM, endpoint_id, inbox, given)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        lines = _json(report) if options["json"] else _text(made, report)
        for batch in batched(lines, LINES_AT_ONCE):
            self.stdout.write("\n".join(batch) + "\n")
        for remark in words.remarks(report.summary):
            self.stderr.write(remark)
        if not report.summary.is_mirror_reliable:
            self.stderr.write(". ".join(map(str, words.GAPS[Reason.STALE])))

    def choose(self, text: str | None) -> str:
        known = list(settings.GATEWAY_ENDPOINTS)
        if text is None and len(known) > 1:
            raise CommandError(f"Say whose inbox this is, with --endpoint: {', '.join(known)}.")
        return self.find_endpoint(known[0] if text is None else text).pk


def _load(names: list[str]) -> list[HeldFile]:
    """All at once, so that files past the limit on size are refused before any is parsed."""
    files = [HeldFile() for _ in names]
    try:
        limits.check_size(sum(Path(name).stat().st_size for name in names if name != "-"))
        for name, held in zip(names, files, strict=True):
            with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as source:
                while chunk := source.read(CHUNK):
                    held.write(chunk)
                    limits.check_size(sum(each.size for each in files))  # a pipe has none to ask
    except OSError as error:
        raise CommandError(f"{error.filename or '-'} can't be read: {error.strerror}.") from None
    return files


def _json(report: Report) -> Iterator[str]:
    """A line for each finding, since there may be too many to hold as one document."""
    gaps = (
        {"first": gap.first, "last": gap.last, "verdict": gap.reason.verdict}
        for gap in joined(report.gaps, key=lambda gap: gap.reason.verdict)
    )
    events = ({"event_id": each.event_id, "verdict": each.kind} for each in report.mismatches)
    yield '{\n  "gaps": ['
    yield from _elements(gaps)
    yield '  ],\n  "events": ['
    yield from _elements(events)
    yield "  ]\n}"


def _elements(values: Iterable[object]) -> Iterator[str]:
    for text, following in pairwise(chain(map(json.dumps, values), [""])):
        yield f"    {text}," if following else f"    {text}"


def _text(made: Reconciliation, report: Report) -> Iterator[str]:
    summary = report.summary
    period = [times.moment(time) for time in (summary.start, summary.end) if time]
    covered = [f"Events: {summary.rows:,}", f"sequences {summary.first} to {summary.last}"]
    yield ", ".join(filter(None, [*covered, " to ".join(period)])) + "."
    yield words.answer(summary)
    for finding in words.findings(report):
        yield f"\n{finding.reason.verdict}: {finding.why}.\n{finding.step} {finding.request}"
        for gap in finding.gaps:
            note = ["(matched by time)"] if gap.is_by_time else []
            yield " ".join([f"  {words.span(gap)}", *gap.event_ids, *note])
    for kind, step in words.MISMATCHES.items():
        if kind in summary.mismatches:
            yield f"\n{kind.label}.\n{step}"
            yield from (f"  {each.event_id}" for each in report.mismatches_of(kind))
    if Reason.LOST in summary.gaps:
        yield "\nTo send to the gateway:\n"
        yield from words.escalation(made.endpoint_id, report)
    yield f"\nKept at {settings.BASE_URL}{made.get_absolute_url()}"
