"""Waybill's clock jumps, or the gateway dates a row ahead."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from accounts import credentials
from auditlog.models import BlindSpell, Entry
from deliveries import passes, tasks
from deliveries.mirror import feeds
from deliveries.mirror.store import DeliveryMirror
from deliveries.models import Delivery, FailedAttempt, Hour
from gateway.feeds.paging import take_lease
from gateway.feeds.walker import Walk
from gateway.models import Feed
from gateway.schemas import stamp
from gateway.transport import Reply
from tests.support import records
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE

KEY = f"deliveries:{ENDPOINT}"
ORDERS = ["newest", "oldest", "attempted"]
SECOND = timedelta(seconds=1)


def clock_off_by(error):
    return time_machine.travel(timezone.now() + error, tick=False)


def feed():
    return Feed.objects.get(pk=KEY)


@pytest.fixture(params=["dated replies", "undated replies"])
def replies(request, monkeypatch):
    if request.param == "undated replies":
        monkeypatch.setattr(Reply, "sent_at", None)


@pytest.mark.slow
@pytest.mark.usefixtures("replies")
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("hours", [7, -7, 0.25])
def test_reading_goes_on_after_one_pass_under_a_wrong_clock(world, order, hours):
    world.sandbox.behave(order=order)
    world.sandbox.load(count=120, days=1, pending=3)
    world.work()
    world.sandbox.emit()
    with clock_off_by(hours * HOUR):
        world.work()
    world.sandbox.emit(110)
    world.sandbox.load_actions(2, days=0.001)
    world.sandbox.put(ENDPOINT, records.delivery("LATE", timezone.now() - 5 * MINUTE))
    world.run(40 * SECOND, every=20 * SECOND)

    records.assert_deliveries_equal(world.sandbox)
    assert Entry.objects.filter(source="gateway").count() == 2
    now = timezone.now()
    assert not any(each.is_stale(now) or each.fresh_at > now for each in feeds.states())
    assert not Delivery.objects.filter(first_seen_at__gt=now).exists()
    assert not BlindSpell.objects.filter(end__gt=now).exists()


@pytest.mark.parametrize("hours", [7, -7])
def test_a_jump_is_not_kept_as_a_time_of_not_reading(world, hours):
    world.work()
    with clock_off_by(hours * HOUR):
        world.sync()
        assert "clock and the gateway's differ by 7 h" in world.visitor("admin").read("/system/")
    world.run(MINUTE)
    assert not BlindSpell.objects.exists()
    assert "differ by" not in world.visitor("admin").read("/system/")


@pytest.mark.usefixtures("replies")
def test_a_feed_that_was_fresh_in_the_future_is_stale_until_it_is_read(world):
    world.sandbox.load(count=120)
    with clock_off_by(7 * HOUR):
        world.work()
    assert feed().is_stale(timezone.now())
    world.sandbox.fault("status", "/deliveries", status=503, times=None)
    world.work()
    assert feed().is_failing
    assert feed().is_stale(timezone.now() + 7 * HOUR)
    assert world.health.state == "unknown"


@pytest.mark.parametrize("hours", [7, -7])
def test_retries_and_late_rows_are_seen_while_the_clock_stays_wrong(world, hours):
    world.sandbox.load(count=60)
    world.sandbox.emit(poison=500)
    world.work()
    world.advance(12 * MINUTE)
    world.sandbox.emit(120)
    for name in "AB":
        with clock_off_by(hours * HOUR):
            world.sync("deliveries")
        world.sandbox.put(ENDPOINT, records.delivery(name, timezone.now() - 5 * MINUTE))
        world.advance(MINUTE)
    world.advance(HOUR)
    with clock_off_by(hours * HOUR):
        world.sync("deliveries")
    records.assert_deliveries_equal(world.sandbox)


def test_a_lease_and_a_wait_from_a_fast_clock_hold_nothing_up(world):
    world.sandbox.fault("status", "/action-logs", status=429, retry_after=3000)
    with clock_off_by(20 * MINUTE):
        take_lease(KEY)
        passes.read("actions", walk=Walk.NO)
    assert set(passes.due(timezone.now())) == set(feeds.mirrors())
    world.work()
    assert all(each.complete_since for each in feeds.states())


@pytest.mark.parametrize("jump", [7 * HOUR, -7 * HOUR])
def test_a_jump_in_the_middle_of_a_pass_does_not_put_off_going_stale(world, monkeypatch, jump):
    world.sandbox.load(count=30)
    world.work()
    start, store = timezone.now(), DeliveryMirror.store
    monkeypatch.setattr(
        DeliveryMirror, "store", lambda *given: world.clock.move_to(start + jump) or store(*given)
    )
    passes.read(KEY, walk=Walk.NO)
    assert timedelta() < feed().pass_time < MINUTE


@pytest.mark.usefixtures("replies")
@pytest.mark.parametrize("hours", [7, -7])
def test_a_cancel_seen_under_a_wrong_clock_is_dated_around_its_true_time(world, hours):
    world.sandbox.handler(mode=500)
    world.sandbox.emit(3)
    world.advance(30 * HOUR)
    world.work()
    world.advance(MINUTE)
    canceled_at = timezone.now()
    world.sandbox.disable()
    with clock_off_by(hours * HOUR):
        world.work()
    world.run(MINUTE)
    for row in Delivery.objects.all():
        assert row.canceled_after <= canceled_at
        assert row.canceled_after <= row.canceled_before <= timezone.now()
        assert hours < 0 or canceled_at <= row.canceled_before


def test_a_clock_that_is_years_fast_takes_no_row_for_one_to_prune(world, settings):
    settings.RETENTION_DAYS = 90
    world.sandbox.load(count=30)
    world.work()
    world.sandbox.emit()
    with clock_off_by(1000 * DAY):
        world.sync("deliveries")
        world.sandbox.emit()
        world.sync("deliveries")
        tasks.prune_history()
    records.assert_deliveries_equal(world.sandbox)


def test_a_slow_clock_rewrites_nothing_that_was_stored_rightly(world):
    world.sandbox.emit(3)
    world.work()
    before = set(Delivery.objects.values_list("pk", "first_seen_at")), feed().watched_since
    with clock_off_by(-7 * HOUR):
        world.work()
    assert before == (
        set(Delivery.objects.values_list("pk", "first_seen_at")),
        feed().watched_since,
    )


def test_a_token_renewed_under_a_fast_clock_is_renewed_again_before_it_is_refused(world):
    with clock_off_by(7 * HOUR):
        world.work()
    world.advance(HOUR)
    world.sandbox.calls(clear=True)
    world.sync()
    assert {call["status"] for call in world.sandbox.calls()} == {200}
    assert credentials.of_mirror().get().expires_at < timezone.now() + HOUR


def test_a_renewal_lease_in_the_future_is_taken_over(world):
    world.advance(HOUR)
    credentials.of_mirror().update(refreshing_until=timezone.now() + 7 * HOUR)
    world.sync()
    assert world.sandbox.refreshes() == 1


@pytest.mark.slow
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("fields", [["created_at", "last_attempt_at"], ["last_attempt_at"]])
def test_the_correction_of_a_row_dated_ahead_is_taken(world, order, fields):
    world.sandbox.behave(order=order)
    world.sandbox.load(count=200, pending=3)
    world.work()
    right = records.delivery("X")
    world.sandbox.put(ENDPOINT, right | dict.fromkeys(fields, stamp(timezone.now() + 7 * HOUR)))
    world.run(10 * SECOND)
    world.sandbox.traffic(per_minute=3)
    world.run(HOUR, every=20 * MINUTE)
    records.assert_deliveries_equal(world.sandbox)
    assert passes.read(KEY, walk=Walk.NO).requests <= 5

    world.sandbox.put(ENDPOINT, right)
    world.run(10 * SECOND)
    records.assert_deliveries_equal(world.sandbox)
    records.assert_rollups_equal_a_recount()
    assert feed().order == order
    assert not Hour.objects.filter(start__gt=timezone.now()).exists()


def test_a_correction_is_taken_after_the_wrong_time_has_passed(world):
    failed = {"status": "failed", "response_status": 500, "attempt": 3}
    right = records.delivery("X", **failed)
    world.sandbox.put(ENDPOINT, records.delivery("X", timezone.now() + 7 * HOUR, **failed))
    world.sync("deliveries")
    world.advance(DAY)
    world.sandbox.put(ENDPOINT, right)
    world.sync("deliveries")
    records.assert_deliveries_equal(world.sandbox)
    records.assert_rollups_equal_a_recount()
    assert stamp(FailedAttempt.objects.get().at) == right["last_attempt_at"]
