"""A long walk stores one batch of pages while it fetches the next."""

import threading

import pytest

from auditlog.models import Request
from deliveries import passes
from deliveries.mirror.store import DeliveryMirror
from deliveries.models import Delivery
from gateway.feeds.pipelining import pipelined
from gateway.feeds.walker import Walk
from gateway.models import Feed
from tests.support import records
from tests.support.world import ENDPOINT

KEY = f"deliveries:{ENDPOINT}"


def test_an_item_is_worked_on_while_the_next_is_being_got():
    has_got_the_next = threading.Event()

    def items():
        yield from "ab"
        has_got_the_next.set()
        yield "c"

    def work(item):
        assert item == "a" or has_got_the_next.wait(10)
        return item.upper()

    assert list(pipelined(work, items())) == ["A", "B", "C"]


def test_the_work_under_way_is_finished_when_getting_an_item_fails():
    done = []

    def items():
        yield from range(4)
        raise OSError

    with pytest.raises(OSError):  # noqa: PT011
        list(pipelined(done.append, items()))
    assert done == [0, 1, 2, 3]


def test_nothing_is_stored_after_a_run_that_failed_and_the_walk_resumes_there(world, monkeypatch):
    monkeypatch.setattr("gateway.feeds.paging.MAX_ROWS_AT_ONCE", 100)
    monkeypatch.setattr("gateway.feeds.walker.BACKFILL_SECONDS", 600)
    world.sandbox.load(count=800)
    store, runs = DeliveryMirror.store, []

    def fail_in_the_third(mirror, rows, feed):
        runs.append(store(mirror, rows, feed))
        if len(runs) == 3:
            raise OSError
        return runs[-1]

    monkeypatch.setattr(DeliveryMirror, "store", fail_in_the_third)
    with pytest.raises(OSError):  # noqa: PT011
        passes.read(KEY, walk=Walk.NO)
    feed = Feed.objects.get(pk=KEY)
    assert (Delivery.objects.count(), feed.walk_rows, feed.walk_pages) == (200, 200, 4)
    assert not feed.complete_since

    world.sync("deliveries")
    records.assert_deliveries_equal(world.sandbox)
    records.assert_rollups_equal_a_recount()
    reads = [call for call in world.sandbox.calls() if call["method"] == "GET"]
    assert Request.objects.filter(is_routine=True).count() == len(reads)
