import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass

from tests.support.programs import WAYBILL

ROUNDS = 3  # of a command that is set beside a peer


@dataclass(frozen=True)
class Run:
    median: float  # of one run
    megabytes: int

    def __str__(self):
        return f"{self.median:.1f} s, {self.megabytes} MB"


# A child's peak counts what it was forked from, so a small process stands in between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


def run(*command, **environment):
    """Start-up included."""
    started = time.perf_counter()
    measured = [sys.executable, "-c", _MEASURE, *map(str, command)]
    megabytes = subprocess.check_output(measured, env=os.environ | environment)
    return Run(time.perf_counter() - started, int(megabytes))


def middle(runs):
    return Run(statistics.median(r.median for r in runs), max(r.megabytes for r in runs))


def waybill(*arguments, **environment):
    """With the product's own settings, which have no admin to load."""
    return run(*WAYBILL, *arguments, DJANGO_SETTINGS_MODULE="config.settings", **environment)
