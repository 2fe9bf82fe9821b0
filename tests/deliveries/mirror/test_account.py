"""A database belongs to one gateway account."""

import pytest
from django.core.management import CommandError
from django.utils import timezone

from auditlog.models import VANISHED, Entry
from deliveries.mirror import feeds
from deliveries.models import Delivery
from tests.support.world import ENDPOINT, HOUR, MINUTE

LIVE = "whep_LIVE"


@pytest.fixture
def switched(world, settings):
    """The test account was mirrored, and the settings now name the live one."""
    world.sandbox.load(count=30)
    world.sandbox.load_actions(30, days=5)
    world.work()
    world.sandbox.reset(timezone.now(), endpoints=[LIVE], seed=1)
    world.connect_mirror()
    world.sandbox.load(LIVE, count=5)
    world.sandbox.load_actions(30)
    settings.GATEWAY_ENDPOINTS = {LIVE: "Live"}
    return world


def test_another_account_is_refused_with_the_way_on(switched):
    entries = Entry.objects.count()
    switched.run(14 * HOUR, every=7 * HOUR)
    with pytest.raises(CommandError, match=r"new database.*waybill confirmaccount"):
        switched.sync("--full")
    assert switched.sandbox.calls() == []
    assert Entry.objects.count() == entries
    assert {feed.failure.code for feed in feeds.states()} == {"other_account"}

    switched.sandbox.load(LIVE, count=1)
    assert "waybill confirmaccount" in switched.visitor("support").read("/deliveries/")
    assert f"It has mirrored {ENDPOINT}" in switched.visitor("admin").read("/system/")


def test_confirming_the_account_is_audited_and_the_mirror_goes_on(switched, settings):
    switched.run(MINUTE)
    assert "Confirmed" in switched.command("confirmaccount")
    assert "nothing to confirm" in switched.command("confirmaccount")
    entry = Entry.objects.get(action="mirror.account_confirmed")
    assert entry.facts == {"endpoints": LIVE, "earlier": ENDPOINT}
    switched.work()
    assert Delivery.objects.filter(endpoint=LIVE).count() == 5

    settings.GATEWAY_ENDPOINTS = {"whep_THIRD": ""}
    with pytest.raises(CommandError, match="other_account"):
        switched.sync()


def test_going_back_to_the_first_account_ends_the_refusal(world, settings):
    world.sandbox.load_actions(3)
    world.work()
    first, settings.GATEWAY_ENDPOINTS = settings.GATEWAY_ENDPOINTS, {LIVE: ""}
    world.run(2 * MINUTE, every=MINUTE / 2)
    assert all(feed.is_failing for feed in feeds.states())
    settings.GATEWAY_ENDPOINTS = first
    world.run(MINUTE / 2)
    assert not any(feed.is_failing for feed in feeds.states())
    assert not Entry.objects.filter(action=VANISHED).exists()


def test_a_new_address_and_an_added_endpoint_are_not_refused(world, settings):
    world.sandbox.reset(timezone.now(), endpoints=[ENDPOINT, "whep_B"])
    world.connect_mirror()
    world.sandbox.emit()
    world.sync()
    settings.GATEWAY_URL = world.sandbox.url.replace("127.0.0.1", "localhost")
    for endpoints in ([ENDPOINT, "whep_B"], ["whep_B"]):
        settings.GATEWAY_ENDPOINTS = dict.fromkeys(endpoints, "")
        world.sync()
    assert Delivery.objects.count() == 2


def test_correcting_an_endpoint_that_was_never_mirrored_is_not_refused(world, settings):
    right, settings.GATEWAY_ENDPOINTS = settings.GATEWAY_ENDPOINTS, {"whep_TYPO": ""}
    world.sandbox.emit()
    world.sandbox.load_actions(3)
    world.work()
    settings.GATEWAY_ENDPOINTS = right
    world.sync()
    assert Delivery.objects.count() == 1
