import shutil
import textwrap
from collections import Counter
from typing import Any

from django.core.management import BaseCommand, CommandError

from accounts.models import SYSTEM
from dashboard.doctor.examination import examine
from dashboard.doctor.findings import Finding, Result

MARGIN = max(map(len, Result)) + 2


class Command(BaseCommand):
    help = "Check the settings, and each assumption about the gateway. Sends only GETs."
    requires_system_checks = ()

    def handle(self, **options: Any) -> None:
        counts: Counter[Result] = Counter()
        for name, finding in examine(SYSTEM):
            counts[finding.result] += 1
            self.show(name, finding)
        summary = ", ".join(f"{counts[result]} {result}" for result in Result) + "."
        if counts[Result.FAIL]:
            raise CommandError(summary)
        self.stdout.write(f"\n{summary}")

    def show(self, name: str, finding: Finding) -> None:
        styles = {Result.PASS: self.style.SUCCESS, Result.FAIL: self.style.ERROR}
        label = styles.get(finding.result, self.style.WARNING)(finding.result.ljust(MARGIN))
        paragraphs = [f"{name}: {finding.text}", *finding.advice.splitlines()]
        lines = [line for paragraph in paragraphs for line in self.wrap(paragraph)]
        self.stdout.write(label + f"\n{' ' * MARGIN}".join(lines))
        self.stdout.flush()

    def wrap(self, text: str) -> list[str]:
        # Some of this is the gateway's text, which must not steer the terminal.
        text = "".join(letter if letter.isprintable() else " " for letter in text)
        if not self.stdout.isatty():
            return [text]
        width = max(shutil.get_terminal_size().columns - MARGIN, 40)
        return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
