import sys
from contextlib import nullcontext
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
from deliveries.reconcile import fetched, limits
from deliveries.reconcile.reconciling import reconcile
from deliveries.reconcile.report import Reason, Report


class Command(GatewayCommand):
    help = "Find the gaps in an inbox export, and compare it with the mirror. Sends nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="CSV with event_id and sequence, or - for standard input")
        parser.add_argument("--events", metavar="FILE", help="what /v1/pay/events returned, or -")
        parser.add_argument("--endpoint", metavar="ID", help="needed if there are several")
        parser.add_argument("--json", action="store_true")

    def handle(
        self, *, file: str, events: str | None, endpoint: str | None, json: bool, **options: Any
    ) -> None:
        endpoint_id = self.choose(endpoint)
        if file == events == "-":
            raise CommandError("Only one of the two files can come from standard input.")
        self.size = 0
        try:
            contents = [self.load(name) for name in (file, events) if name is not None]
            inbox = read_inbox(contents.pop(0))
            given = fetched.read(contents.pop()) if contents else None
            made, report = reconcile(SYSTEM, endpoint_id, inbox, given)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        if json:
            self.write_json(report.as_json())
        else:
            self.describe(endpoint_id, report)
            self.stdout.write(f"\nKept at {settings.BASE_URL}{made.get_absolute_url()}")
        for remark in words.remarks(report.summary):
            self.stderr.write(remark)
        if not report.summary.is_mirror_reliable:
            self.stderr.write(". ".join(map(str, words.GAPS[Reason.STALE])))

    def choose(self, text: str | None) -> str:
        known = list(settings.GATEWAY_ENDPOINTS)
        if text is None and len(known) > 1:
            raise CommandError(f"Say whose inbox this is, with --endpoint: {', '.join(known)}.")
        return self.find_endpoint(known[0] if text is None else text).pk

    def load(self, name: str) -> bytes:
        try:
            if name != "-":
                limits.check_size(self.size + Path(name).stat().st_size)
            with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
                content = file.read(limits.MOST_BYTES + 1 - self.size)  # a pipe has no size to ask
        except OSError as error:
            raise CommandError(f"{name} can't be read: {error.strerror}.") from None
        self.size += len(content)
        limits.check_size(self.size)
        return content

    def describe(self, endpoint_id: str, report: Report) -> None:
        summary, write = report.summary, self.stdout.write
        period = [times.moment(time) for time in (summary.start, summary.end) if time]
        covered = [f"Events: {summary.rows:,}", f"sequences {summary.first} to {summary.last}"]
        write(", ".join(filter(None, [*covered, " to ".join(period)])) + ".")
        write(words.answer(summary))
        for finding in words.findings(report):
            write(f"\n{finding.reason.verdict}: {finding.why}.\n{finding.step} {finding.request}")
            for gap in finding.gaps:
                note = ["(matched by time)"] if gap.is_by_time else []
                write(" ".join([f"  {words.span(gap)}", *gap.event_ids, *note]))
        for kind, step in words.MISMATCHES.items():
            if ids := [each.event_id for each in report.mismatches if each.kind is kind]:
                write(f"\n{kind.label}.\n{step}\n  " + "\n  ".join(ids))
        if text := words.escalation(endpoint_id, report):
            write(f"\nTo send to the gateway:\n\n{text}")
