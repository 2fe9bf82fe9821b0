"""`waybill reconcile` on inboxes that are made from the mirror of one endpoint."""

import json
import random
import tempfile
from pathlib import Path

from django.utils import timezone

from deliveries.models import Delivery, Endpoint, Reference
from gateway.models import Feed
from gateway.schemas import stamp
from tests.benchmarks.data import building, databases
from tests.benchmarks.processes import waybill

ENDPOINT = "whep_A"
MOST_ROWS = 1_000_000
MISSING_ONE_IN = 1000


def reconciling():
    with databases.worker(**databases.ready("tenfold")) as call:
        yield from call(f"{__name__}.table")


def table():
    building.freshen()
    return [list(map(str, row)) for row in _rows()]


def _rows():
    originals = Delivery.objects.filter(endpoint=ENDPOINT).originals().order_by("created_at")
    events = list(originals.values_list("event_id", "event_type", "created_at")[:MOST_ROWS])
    sizes = [len(events) // 10, len(events)]
    yield "`waybill reconcile`", *(f"{size:,} events" for size in sizes)
    with tempfile.TemporaryDirectory() as folder:
        columns = [dict(_runs(events[-size:], Path(folder))) for size in sizes]
    for case in columns[0]:
        yield case, *(column[case] for column in columns)


def _runs(events, folder):
    chance, numbered = random.Random(0), list(enumerate(events, start=1))
    rows = [
        f"{event_id},{sequence},{stamp(at)},dep_{event_id[4:15]}{chance.getrandbits(60):015X}\n"
        for sequence, (event_id, _, at) in numbered
    ]
    usual = [row for number, row in enumerate(rows) if number % MISSING_ONE_IN != 1]
    with_events = ("--events", folder / "events.json")
    _write_reply(folder / "events.json", numbered)

    def reconcile(lines, *options, is_first=True):
        (folder / "inbox.csv").write_text(
            "event_id,sequence,received_at,reference\n" + "".join(lines)
        )
        if is_first:
            Reference.objects.all().delete()
        # No worker keeps the mirror fresh.
        feed = Feed.objects.filter(pk=Endpoint.feed_key_of(ENDPOINT))
        feed.update(fresh_at=timezone.now())
        return waybill(
            "reconcile", folder / "inbox.csv", "--endpoint", ENDPOINT, "--json", *options
        )

    yield f"One in {MISSING_ONE_IN:,} missing, every reference new", reconcile(usual)
    yield "The same again", reconcile(usual, is_first=False)
    shuffled = chance.sample(usual, len(usual))
    yield "Shuffled, with the events, every reference new", reconcile(shuffled, *with_events)
    yield "All but two missing, with the events", reconcile([rows[0], rows[-1]], *with_events)


def _write_reply(path, numbered):
    """Without payloads, with which a million events would be past the limit on size."""
    records = (
        json.dumps({"id": event_id, "sequence": sequence, "type": kind, "created_at": stamp(at)})
        for sequence, (event_id, kind, at) in numbered
    )
    path.write_text(f'{{"data": [{", ".join(records)}], "has_more": false}}')
