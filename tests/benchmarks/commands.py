"""Shell commands and background work, each at its usual size and at ten times that."""

from functools import partial

from tests.benchmarks.data import databases
from tests.benchmarks.processes import ROUNDS, middle, waybill
from tests.benchmarks.timing import ratio, side_by_side

MODEL_ITERATOR = """
import csv, sys
from dashboard.lists.listings import LISTINGS
from deliveries.models import Delivery
columns, writer = LISTINGS["deliveries"].columns, csv.writer(sys.stdout)
for row in Delivery.objects.order_by("-created_at", "-pk").iterator(2000):
    writer.writerow([getattr(row, name) for name in columns])
"""
COMMANDS = [
    ("`status`, which is mostly start-up", ["status"], "usual", "tenfold"),
    ("`export deliveries`, 1M rows", ["export", "deliveries"], "usual", "tenfold"),
    ("… as JSON Lines", ["export", "deliveries", "--format", "jsonl"], "usual", "tenfold"),
    ("`verify`, 1M entries", ["verify"], "usual", "long_trail"),
    ("`plan`, 13 hours down, among 1M deliveries", ["plan", "whep_E"], "usual", "tenfold"),
    ("`plan`, 100,000 events", ["plan", "whep_E"], "outage_100000", "outage_1000000"),
]
HEALTH_PASSES = [
    ("A health pass, among 1M deliveries", "usual", "tenfold"),
    ("A health pass, 20,000 pending", "outage_20000", "outage_200000"),
]


def export():
    yield "Work", "Waybill", "Model iterator and `csv`", "Ratio"
    both = [("export", "deliveries"), ("shell", "--no-imports", "-c", MODEL_ITERATOR)]
    rounds = [[waybill(*arguments) for arguments in both] for _ in range(ROUNDS)]
    ours, peer = map(middle, zip(*rounds, strict=True))
    yield "CSV export of 1M deliveries", ours, peer, ratio(peer, ours)


def commands():
    yield "Work", "At that size", "At ten times that", "Multiple"
    waybill("status")  # which leaves its bytecode
    for name, arguments, *sizes in COMMANDS:
        usual, tenfold = (waybill(*arguments, **databases.ready(size)) for size in sizes)
        yield name, usual, tenfold, ratio(tenfold, usual)
    for name, *sizes in HEALTH_PASSES:
        small, large = map(databases.ready, sizes)
        with databases.worker(**small) as one, databases.worker(**large) as other:
            for call in (one, other):
                call("tests.benchmarks.data.building.freshen")
            usual, tenfold = side_by_side(
                *(
                    partial(call, "deliveries.health.monitor.watch_endpoint", "whep_E")
                    for call in (one, other)
                )
            )
        yield name, usual.brief, tenfold.brief, ratio(tenfold, usual)
