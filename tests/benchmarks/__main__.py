"""`make bench`: builds the data, times Waybill beside its peers, and prints Markdown tables."""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import django
from django.utils.module_loading import import_string

from tests.benchmarks.data import databases
from tests.support import programs
from tests.support.demo import clean_environment

PARTS = {
    "lists": "pages.lists",
    "pages": "pages.others",
    "growth": "growth.pages",
    "export": "commands.export",
    "commands": "commands.commands",
    "reconcile": "reconcile.reconciling",
    "dlt": "mirror.beside_dlt",
    "frugality": "mirror.routine_passes",
    "outage": "mirror.busy_outage",
}
# What an admin would set on a machine with memory to spare and an SSD.
TUNING = (
    "-c shared_buffers=2GB -c max_wal_size=8GB -c random_page_cost=1.1 -c maintenance_work_mem=1GB"
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build here, and only once")
    parser.add_argument("--scale", default="1", help="0.01 makes each database a hundredth")
    options = parser.parse_args()

    with ExitStack() as stack:
        folder = (
            options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        ).resolve()
        port = stack.enter_context(programs.postgres(TUNING, options.keep and folder / "postgres"))
        settings = clean_environment(
            folder,
            BENCH_SERVER=f"postgres://postgres@127.0.0.1:{port}",
            BENCH_SCALE=options.scale,
            DJANGO_SETTINGS_MODULE="tests.benchmarks.settings",
            GATEWAY_URL="http://127.0.0.1:9",
            GATEWAY_ENDPOINTS="whep_A,whep_B,whep_C,whep_D,whep_E",
            # Start-up is timed with bytecode in place, as pip leaves it.
            PYTHONDONTWRITEBYTECODE="",
        )
        os.environ.clear()
        os.environ.update(settings)
        os.environ.update(databases.ready("usual"))
        django.setup()
        for part in options.parts:
            import_string("tests.benchmarks.data.building.freshen")()
            print_table(import_string(f"tests.benchmarks.{PARTS[part]}")())


def print_table(rows):
    for number, row in enumerate(rows):
        line = f"| {' | '.join(map(str, row))} |\n"
        sys.stdout.write(line if number else f"\n{line}{'|---' * len(row)}|\n")
        sys.stdout.flush()


main()
