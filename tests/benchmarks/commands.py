"""Shell commands and background work, on the same data as the pages."""

from deliveries import watch
from deliveries.models import Delivery
from tests.benchmarks.processes import waybill
from tests.benchmarks.timing import ratio, side_by_side

MODEL_ITERATOR = """
import csv, sys
from dashboard.exports import LISTINGS
from deliveries.models import Delivery
columns, writer = LISTINGS["deliveries"].columns, csv.writer(sys.stdout)
for row in Delivery.objects.order_by("-created_at", "-pk").iterator(2000):
    writer.writerow([getattr(row, name) for name in columns])
"""


def commands():
    yield "Work", "Waybill", "Peer", "Ratio"
    ours, peer = (
        waybill("export", "deliveries"),
        waybill("shell", "--no-imports", "-c", MODEL_ITERATOR),
    )
    yield "CSV export, beside the model iterator and `csv`", ours, peer, ratio(peer, ours)
    yield "`waybill verify`", waybill("verify"), "", ""
    yield "`waybill plan`, 13 hours down", waybill("plan", "whep_E"), "", ""
    yield "`waybill status`, mostly start-up", waybill("status"), "", ""
    pending = Delivery.objects.filter(endpoint="whep_E", status="pending").count()
    [look] = side_by_side(lambda: watch.watch_endpoint("whep_E"))
    yield f"A health pass, {pending:,} pending", look, "", ""
