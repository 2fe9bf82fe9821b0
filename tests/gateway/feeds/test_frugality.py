"""What a pass costs is counted in requests, which do not depend on the machine."""

from datetime import timedelta
from itertools import pairwise

import pytest
import time_machine
from django.utils import timezone

from auditlog.models import Request
from auditlog.tasks import prune_routine_calls
from deliveries import passes, tasks
from deliveries.models import Delivery
from gateway import pacing
from gateway.feeds import catch_up, walker
from gateway.feeds.walker import Walk
from gateway.models import Feed, Pace
from tests.support import records
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, at_once

KEY = f"deliveries:{ENDPOINT}"
ORDERS = ["newest", "oldest", "attempted"]


def one_pass(walk=Walk.NO):
    outcome = passes.read(KEY, walk=walk)
    assert outcome.failure is None
    return outcome


@pytest.mark.slow
@pytest.mark.parametrize("order", ORDERS)
def test_a_routine_pass_reads_a_page_for_each_due_row_and_a_few_more(world, order):
    world.sandbox.behave(order=order)
    world.sandbox.load(count=4000, pending=20)
    world.sandbox.handler(mode=500, failure_rate=0.5)
    world.sync("deliveries")
    for _ in range(12):
        world.sandbox.emit(2)
        world.advance(2 * HOUR)
        due = Delivery.objects.filter(status="pending", next_retry_at__lte=timezone.now()).count()
        assert one_pass().requests <= due + 4
    records.assert_deliveries_equal(world.sandbox)


@pytest.mark.slow
@pytest.mark.parametrize("order", ORDERS)
def test_a_long_pending_list_is_not_walked_until_one_of_it_is_canceled(world, order):
    world.sandbox.behave(order=order)
    world.sandbox.load(count=1500, pending=1000)
    world.sandbox.handler(mode=500)
    world.sync("deliveries")
    assert one_pass().requests <= 4

    world.sandbox.disable()
    assert 20 <= one_pass().requests <= 45
    records.assert_deliveries_equal(world.sandbox)
    assert one_pass().requests <= 3


@pytest.mark.slow
def test_the_new_end_is_read_again_during_a_long_reread(world, monkeypatch):
    monkeypatch.setattr(catch_up, "REQUESTS_BETWEEN_HEAD_READS", 5)
    world.sandbox.load(count=1000, pending=1000)
    world.sandbox.handler(mode=500)
    world.sync("deliveries")
    world.advance(27 * HOUR)
    world.sandbox.calls(clear=True)
    one_pass()
    heads = [n for n, call in enumerate(world.sandbox.calls()) if "cursor" not in call["query"]]
    assert len(heads) >= 3
    assert max(later - earlier for earlier, later in pairwise(heads)) <= 10


def test_a_backfill_pauses_so_that_health_and_new_rows_come_first(world, monkeypatch):
    monkeypatch.setattr(walker, "BACKFILL_SECONDS", 0)
    world.sandbox.load(count=1000)
    assert one_pass().has_more
    [event_id] = world.sandbox.emit()
    assert one_pass().has_more

    assert Delivery.objects.filter(event_id=event_id).exists()
    assert world.health.state == "healthy"
    assert "Reading every page: 100 rows so far" in world.visitor("admin").read("/system/")
    assert "has not finished reading" in world.visitor("support").read("/deliveries/")


def test_a_new_delivery_and_a_due_attempt_are_mirrored_within_ten_seconds(world):
    world.sandbox.load(count=200)
    world.work()
    [event_id] = world.sandbox.emit(poison=500)
    tick = timedelta(seconds=2)  # beat's
    world.run(timedelta(seconds=10), every=tick)
    row = Delivery.objects.get(event_id=event_id)
    world.run(row.next_retry_at - timezone.now() + timedelta(seconds=10), every=tick)
    assert Delivery.objects.get(event_id=event_id).attempt > row.attempt


@pytest.mark.slow
def test_a_burst_is_not_read_again_on_every_pass_and_a_late_row_in_it_is_still_found(world):
    world.sandbox.load(count=50)
    world.work()
    world.sandbox.traffic(per_minute=600)
    world.run(3 * MINUTE, every=MINUTE)
    world.sandbox.traffic(per_minute=0)
    world.sandbox.put(ENDPOINT, records.delivery("LATE", timezone.now() - 2 * MINUTE))
    world.sandbox.calls(clear=True)
    world.run(2 * MINUTE)

    burst_pages, passes = 1800 / 50, 12
    reads = [call for call in world.sandbox.calls() if call["path"].endswith("/deliveries")]
    assert len(reads) < burst_pages * passes / 2.5
    assert Delivery.objects.filter(pk="whd_LATE").exists()


@pytest.mark.slow
def test_the_slow_walk_finds_what_the_ends_can_not(world):
    world.sandbox.load(count=500)
    world.work()
    world.sandbox.put(ENDPOINT, records.delivery("OLD", timezone.now() - 20 * DAY))
    world.run(MINUTE)
    assert not Delivery.objects.filter(pk="whd_OLD").exists()

    world.advance(walker.SLOW_WALK_EVERY)
    assert one_pass(Walk.SLOWLY).requests <= 1 + walker.SLOW_WALK_PAGES
    world.run(MINUTE)
    records.assert_deliveries_equal(world.sandbox)


@pytest.mark.parametrize(("first", "then"), [("newest", "oldest"), ("oldest", "attempted")])
def test_an_order_that_proves_wrong_is_unlearned(world, first, then):
    world.sandbox.behave(order=first)
    world.sandbox.load(count=300, pending=5)
    world.sync("deliveries")
    world.sandbox.behave(order=then)
    world.sandbox.emit(3)
    world.advance(DAY)
    world.sync("deliveries")
    records.assert_deliveries_equal(world.sandbox)
    assert Feed.objects.get(pk=KEY).order == then


def test_a_feed_is_stale_after_three_pass_times_and_no_sooner_than_two_minutes():
    now = timezone.now()
    quick = Feed(fresh_at=now, pass_time=timedelta(seconds=8))
    slow = Feed(fresh_at=now, pass_time=5 * MINUTE)
    assert [quick.is_stale(now + n * MINUTE) for n in (2, 3)] == [False, True]
    assert [slow.is_stale(now + n * MINUTE) for n in (15, 16)] == [False, True]
    assert Feed().is_stale(now)


@pytest.mark.usefixtures("transactional_db")
def test_readers_in_parallel_are_given_turns_at_the_set_rate(settings, monkeypatch):
    settings.GATEWAY_READS_PER_SECOND = 10
    waits = []
    monkeypatch.setattr(pacing.time, "sleep", waits.append)
    with time_machine.travel(1000, tick=False):
        at_once(*[lambda: [pacing.wait_for_turn() for _ in range(5)]] * 4)
    assert sorted(waits) == pytest.approx([n / 10 for n in range(20)])


def test_every_read_takes_a_turn_even_a_retried_one(world, settings):
    settings.GATEWAY_READS_PER_SECOND = 1000
    world.sandbox.load(count=120)
    world.sandbox.fault("status", "/deliveries", status=503)
    world.sync()
    turns = (Pace.objects.get().next_turn - timezone.now().timestamp()) * 1000
    assert round(turns) == len(world.sandbox.calls())


def test_nothing_is_read_in_the_background_until_the_mirror_is_connected(world):
    world.visitor("admin").submit("/system/disconnect/")
    tasks.read_feed(KEY)
    world.work()
    assert world.sandbox.calls() == []


@pytest.mark.parametrize("place", ["header", "body"])
def test_the_request_id_of_every_call_is_kept_and_routine_ones_for_a_week(world, place):
    world.sandbox.behave(request_id_in=place)
    world.sandbox.fault("status", "/deliveries", status=503)
    world.sync("deliveries")
    ours = Request.objects.filter(source="waybill")
    assert [call.request_id[:4] for call in ours] == ["req_"] * len(world.sandbox.calls())

    world.advance(7 * DAY + MINUTE)
    prune_routine_calls()
    assert [call.status for call in ours.all()] == [503]
