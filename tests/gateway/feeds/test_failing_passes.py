"""A failed pass stores its error on the feed, and the next pass backs off."""

from datetime import timedelta
from unittest import mock

import pytest
from django.core.management import CommandError
from django.db import OperationalError
from django.utils import timezone

from gateway.models import Feed
from tests.support import records
from tests.support.world import ENDPOINT, MINUTE

KEY = f"deliveries:{ENDPOINT}"
TICK = timedelta(seconds=4)
SECRET = "sk_live_4eC39HqLyjWDarjtT1zdp7dc"
PLACES = [
    "deliveries.mirror.store.DeliveryMirror.read",
    "deliveries.mirror.store.DeliveryMirror.store",
    "deliveries.mirror.store.DeliveryMirror.became_fresh",
    "deliveries.mirror.store.DeliveryMirror.pass_ended",
    "deliveries.health.monitor.watch_endpoint",
    "accounts.credentials.access_token",
    "gateway.feeds.passes.take_lease",
]


def feed():
    return Feed.objects.get(pk=KEY)


@pytest.mark.slow
@pytest.mark.parametrize("place", PLACES)
def test_a_crash_on_a_new_feed_is_stored_shown_logged_and_backed_off(world, caplog, place):
    world.sandbox.emit(3)
    began_at = timezone.now()
    with mock.patch(place, side_effect=ValueError(f"no good: {SECRET}")):
        world.work()
        world.run(2 * MINUTE, every=TICK)
        assert 3 <= sum(KEY in record.getMessage() for record in caplog.records) <= 5
        assert (feed().is_failing, feed().failing_since) == (True, began_at)
        assert feed().watched_since == began_at
        with pytest.raises(CommandError, match=rf"{KEY} did not finish.*ValueError: no good"):
            world.sync()
    assert SECRET not in str(feed().error)
    system = world.visitor("admin").read("/system/")
    assert "ValueError: no good" in system
    assert "complete and fresh" not in system
    assert "Waybill failed while reading" in world.visitor("support").read("/deliveries/")

    world.run(2 * MINUTE, every=MINUTE)
    assert (feed().is_failing, feed().failing_since) == (False, None)
    records.assert_deliveries_equal(world.sandbox)


class UnspeakableError(Exception):
    def __str__(self):
        raise TypeError


@pytest.mark.parametrize(
    "error",
    [
        OperationalError("locked"),
        UnspeakableError(),
        MemoryError(),
        KeyError("\0\ud83d" * 10**5),
        StopIteration(),
        SyntaxError("bad", ("f", 1, 1, "x")),
    ],
    ids=lambda error: type(error).__name__,
)
def test_any_kind_of_error_is_named_briefly_and_the_other_feeds_are_read(world, error):
    world.sandbox.emit()
    with (
        mock.patch("deliveries.mirror.store.DeliveryMirror.store", side_effect=error),
        pytest.raises(CommandError, match="did not finish"),
    ):
        world.sync()
    assert "Error" in feed().failure.detail
    assert len(feed().failure.detail) <= 500
    assert feed().fresh_at is None
    assert Feed.objects.get(pk="actions").complete_since


@pytest.mark.slow
def test_a_feed_that_always_answers_404_is_backed_off_and_shown(world):
    world.sandbox.fault("status", "/deliveries", status=404, times=None)
    world.run(6 * MINUTE, every=2 * TICK)
    assert sum(call["status"] == 404 for call in world.sandbox.calls()) <= 9
    assert "HTTP 404" in world.visitor("admin").read("/system/")
    world.sandbox.clear_faults()
    world.run(MINUTE, every=MINUTE / 2)
    assert not feed().is_failing


def test_a_crash_does_not_shorten_a_wait_that_the_gateway_asked_for(world):
    world.sandbox.fault("status", "/deliveries", status=429, retry_after=600)
    with mock.patch("deliveries.health.monitor.watch_endpoint", side_effect=ValueError):
        world.work()
    assert not feed().is_due(timezone.now() + 9 * MINUTE)


def test_a_failing_feed_is_stale_within_five_minutes_however_long_its_last_pass_took(world):
    world.work()
    Feed.objects.update(pass_time=20 * MINUTE)
    world.sandbox.fault("status", "/deliveries", status=503, times=None)
    world.run(5 * MINUTE + TICK, every=MINUTE)
    assert feed().is_stale(timezone.now())
