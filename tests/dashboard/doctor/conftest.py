import io
import re
from typing import NamedTuple

import pytest
from django.core.management import call_command

from accounts.sign_in import provider

LINE = re.compile(r"^(pass|fail|not enough data) +([^:\n]+): (.*(?:\n +.*)*)", re.MULTILINE)


class Line(NamedTuple):
    result: str
    text: str


class Report:
    def __init__(self, output):
        self.output = output
        self.lines = {name: Line(result, text) for result, name, text in LINE.findall(output)}
        self.failures = [name for name, line in self.lines.items() if line.result == "fail"]

    def says(self, name, result, words=""):
        assert self.lines[name].result == result, self.lines[name]
        assert words in self.lines[name].text
        return True

    def suggestion(self, setting):
        return re.search(rf"^ +{setting}=(\S*)$", self.output, re.MULTILINE)[1]


@pytest.fixture
def read_report():
    return Report


@pytest.fixture
def doctor(world):
    def run():
        provider._discover.cache_clear()
        world.connect_mirror()
        out, has_failed = io.StringIO(), False
        try:
            call_command("doctor", stdout=out)
        except SystemExit:
            has_failed = True
        report = Report(out.getvalue())
        assert has_failed == bool(report.failures)
        assert "The check itself broke" not in report.output
        return report

    return run


@pytest.fixture
def busy(world):
    """A gateway with more than a page in each list."""
    world.sandbox.load(count=120, days=3, pending=12, pending_days=0.5)
    world.sandbox.load_actions(60)
    world.sandbox.load_requests(60)
    return world
