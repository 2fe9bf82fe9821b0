"""`make bench`: builds the data, times Waybill beside its peers, and prints Markdown tables."""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import django
from django.core.management import call_command

from tests.support import programs
from tests.support.demo import clean_environment

PARTS = ["lists", "pages", "commands", "dlt", "frugality", "outage"]
# What an admin would set on a machine with memory to spare and an SSD.
TUNING = (
    "-c shared_buffers=2GB -c max_wal_size=8GB -c random_page_cost=1.1 -c maintenance_work_mem=1GB"
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--deliveries", type=int, default=1_000_000)
    parser.add_argument("--entries", type=int, default=1_000_000, help="in each of the two logs")
    parser.add_argument("--sqlite", action="store_true", help="for the first three parts")
    options = parser.parse_args()

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = clean_environment(
            folder,
            DJANGO_SETTINGS_MODULE="tests.benchmarks.settings",
            GATEWAY_URL="http://127.0.0.1:9",
            GATEWAY_ENDPOINTS="whep_A,whep_B,whep_C,whep_D,whep_E",
            DATABASE_URL="",
        )
        if not options.sqlite:
            port = stack.enter_context(programs.postgres(TUNING))
            settings["DATABASE_URL"] = f"postgres://postgres@127.0.0.1:{port}/postgres"
        os.environ.clear()
        os.environ.update(settings)
        django.setup()
        call_command("migrate", verbosity=0)
        run(options)


def run(options):
    from tests.benchmarks import commands, data, mirror, pages

    if set(options.parts) & set(PARTS[:3]):
        data.build(options.deliveries, options.entries)
        data.freshen()
    tables = [pages.lists, pages.others, commands.commands]
    tables += [mirror.beside_dlt, mirror.routine_passes, mirror.busy_outage]
    for part in options.parts:
        for number, row in enumerate(tables[PARTS.index(part)]()):
            line = f"| {' | '.join(map(str, row))} |\n"
            sys.stdout.write(line if number else f"\n{line}{'|---' * len(row)}|\n")
            sys.stdout.flush()


main()
