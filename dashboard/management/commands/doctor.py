import shutil
import sys
import textwrap
from collections import Counter
from typing import Any

from django.core.management import BaseCommand

from accounts.models import SYSTEM
from dashboard.doctor.examination import examine
from dashboard.doctor.findings import Finding, Result

MARGIN = max(map(len, Result)) + 2


class Command(BaseCommand):
    help = "Check the settings, and each assumption about the gateway. Sends only GETs."
    requires_system_checks = ()

    def handle(self, **options: Any) -> None:
        counts: Counter[Result] = Counter()
        failures: dict[str, Finding] = {}
        for name, finding in examine(SYSTEM):
            counts[finding.result] += 1
            if finding.result is Result.FAIL:
                failures[name] = finding
            self.show(name, finding)
        self.stdout.write("\n" + ", ".join(f"{counts[each]} {each}" for each in Result) + ".")
        if failures:
            self.recap(failures)
            sys.exit(1)

    def recap(self, failures: dict[str, Finding]) -> None:
        """Repeats the failures and proposed settings, since the report is longer than a screen."""
        self.stdout.write(f"Failed: {', '.join(failures)}.")
        if settings := [finding.setting for finding in failures.values() if finding.setting]:
            self.stdout.write("\n".join(["", "Those lines propose, for .env:", *settings]))

    def show(self, name: str, finding: Finding) -> None:
        styles = {Result.PASS: self.style.SUCCESS, Result.FAIL: self.style.ERROR}
        label = styles.get(finding.result, self.style.WARNING)(finding.result.ljust(MARGIN))
        paragraphs = [f"{name}: {finding.text}", *finding.advice.splitlines()]
        paragraphs += finding.setting.split()
        lines = [line for paragraph in paragraphs for line in self.wrap(paragraph)]
        self.stdout.write(label + f"\n{' ' * MARGIN}".join(lines))
        self.stdout.flush()

    def wrap(self, text: str) -> list[str]:
        # The text may come from the gateway, so control characters must not reach the terminal.
        text = "".join(letter if letter.isprintable() else " " for letter in text)
        if not self.stdout.isatty():
            return [text]
        width = max(shutil.get_terminal_size().columns - MARGIN, 40)
        return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
