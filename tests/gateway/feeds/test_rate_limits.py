"""Under any rate limit, each pass resumes where the last one stopped."""

from contextlib import suppress

import pytest
from django.core.management import CommandError
from django.utils import timezone

from deliveries.mirror import feeds
from deliveries.models import Delivery
from gateway.models import Feed
from tests.support import records
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE

KEY = f"deliveries:{ENDPOINT}"
ORDERS = ["newest", "oldest", "attempted"]


@pytest.fixture(autouse=True)
def short_pages(settings):
    settings.GATEWAY_PAGE_SIZE = 5


def work_until_read(world, limit, *, minutes):
    """Runs until deliveries and actions are mirrored. Each refusal adds to the request log."""
    start = timezone.now()
    world.sandbox.behave(reads_per_minute=limit)

    def is_read():
        states = [feed for feed in feeds.states() if feed.key != "requests"]
        return all(f.complete_since and f.fresh_at and f.fresh_at > start for f in states)

    world.run(minutes * MINUTE, every=MINUTE, until=is_read)
    assert is_read()


@pytest.mark.slow
@pytest.mark.parametrize("order", [*ORDERS, "shuffled"])
@pytest.mark.parametrize(("limit", "rows", "minutes"), [(1, 15, 60), (10, 100, 14)])
def test_five_days_are_caught_up_on(world, order, limit, rows, minutes):
    world.sandbox.behave(order=order)
    world.sandbox.load(count=21, pending=2)
    world.work()
    world.sandbox.traffic(per_minute=rows / (5 * 24 * 60))
    world.advance(5 * DAY)
    world.sandbox.traffic(per_minute=0)
    world.sandbox.load_actions(rows // 3, days=4)
    work_until_read(world, limit, minutes=minutes)
    records.assert_deliveries_equal(world.sandbox)
    assert not Delivery.objects.filter(is_unlisted=True).exists()


@pytest.mark.slow
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("cursor_kind", ["keyset", "offset"])
@pytest.mark.parametrize("rows", ["spread", "of one instant"])
def test_the_rereading_of_open_rows_goes_on(world, order, cursor_kind, rows):
    world.sandbox.behave(order=order, cursor_kind=cursor_kind)
    world.sandbox.handler(mode=500)
    world.sandbox.load(count=80, pending=60 if rows == "spread" else 0)
    world.sandbox.emit(0 if rows == "spread" else 60)
    world.advance(HOUR)
    world.sync()
    world.advance(20 * MINUTE)
    world.sandbox.disable()
    work_until_read(world, 4, minutes=30)
    records.assert_deliveries_equal(world.sandbox)
    assert not Delivery.objects.filter(is_unlisted=True).exists()


def test_rows_that_stay_overdue_are_not_read_again_from_the_first(world):
    for number in range(60):
        at = timezone.now() - number * HOUR
        world.sandbox.put(ENDPOINT, records.delivery(number, at, status="pending"))
    world.sync()
    world.sandbox.put(ENDPOINT, records.delivery(59, at))
    work_until_read(world, 4, minutes=20)
    assert Delivery.objects.get(pk="whd_59").status == "delivered"


@pytest.mark.slow
@pytest.mark.parametrize("order", ORDERS)
def test_a_backfill_and_the_catch_up_take_turns_at_one_read_a_minute(world, order):
    world.sandbox.behave(order=order)
    world.sandbox.load(count=35)
    work_until_read(world, 1, minutes=70)
    records.assert_deliveries_equal(world.sandbox)


@pytest.mark.slow
def test_a_round_whose_cursor_has_expired_starts_again(world):
    world.sandbox.behave(cursor_ttl=600)
    world.sandbox.load(count=21)
    world.work()
    world.sandbox.emit(12)
    world.sandbox.behave(reads_per_minute=1)
    with suppress(CommandError):
        world.sync("deliveries")
    world.advance(HOUR)
    work_until_read(world, 1, minutes=30)
    records.assert_deliveries_equal(world.sandbox)


def test_a_feed_is_not_called_fresh_while_it_is_catching_up(world):
    world.sandbox.load(count=30)
    world.work()
    world.advance(5 * DAY)
    world.sandbox.load(count=100, days=4)
    world.sandbox.behave(reads_per_minute=5)
    world.run(2 * MINUTE, every=MINUTE)
    assert Feed.objects.get(pk=KEY).is_stale(timezone.now())
    assert "Catching up" in world.visitor("admin").read("/system/")


def test_a_full_sync_that_the_limit_stopped_goes_on_when_run_again(world):
    world.sandbox.load(count=60)
    world.sync("deliveries")
    world.sandbox.put(ENDPOINT, records.delivery("OLD", timezone.now() - 40 * DAY))
    world.sandbox.behave(reads_per_minute=5)
    for _ in range(4):
        world.advance(MINUTE)
        with suppress(CommandError):
            world.sync("deliveries", "--full")
    records.assert_deliveries_equal(world.sandbox)
