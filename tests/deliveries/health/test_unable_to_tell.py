"""When Waybill can't tell, no page says "healthy", and a channel hears why."""

from contextlib import ExitStack
from unittest import mock

import pytest
from django.utils import timezone

from accounts import credentials
from deliveries import tasks
from deliveries.health import damage
from deliveries.models import Endpoint, Incident, Notice
from tests.deliveries.health.test_alerts import fail_three
from tests.support import records
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, START

BLIND, SEEING = "Waybill can't see the gateway", "Waybill can see the gateway again"
PAGE = f"/endpoints/{ENDPOINT}/"
OTHER = "whep_B"


def says_healthy(visitor):
    return any("healthy" in visitor.read(url).lower() for url in ("/", PAGE))


def put_unreadable(world, count, at=None):
    for number in range(count):
        name = f"{timezone.now():%H%M%S}N{number}"
        world.sandbox.put(ENDPOINT, records.delivery(name, at, status="retrying"))


def crash_in(place):
    return lambda world: mock.patch(place, side_effect=ValueError("no good"))


TROUBLES = {
    "a crash in storing": (crash_in("deliveries.mirror.store.DeliveryMirror.store"), "no good"),
    "a crash at the end": (
        crash_in("deliveries.mirror.store.DeliveryMirror.pass_ended"),
        "no good",
    ),
    "a crash in watching": (crash_in("deliveries.health.damage.recount"), "no good"),
    "404": (lambda w: w.sandbox.fault("status", "/deliveries", status=404, times=None), "HTTP 404"),
    "disconnected": (lambda world: credentials.of_mirror().delete() and None, "not connected"),
    "a dead token": (lambda world: world.sandbox.revoke("admin"), "not connected"),
}


@pytest.mark.slow
@pytest.mark.parametrize("is_new", [True, False], ids=["new", "old"])
@pytest.mark.parametrize("trouble", TROUBLES)
def test_each_trouble_is_alerted_with_its_cause(world, hook, trouble, is_new):
    world.sandbox.emit()
    if not is_new:
        world.work()
    support, (begin, cause) = world.visitor("support"), TROUBLES[trouble]
    with begin(world) or ExitStack():
        for _ in range(4):
            world.run(MINUTE, every=MINUTE)
            assert not says_healthy(support)
        assert cause in support.read(PAGE) or trouble == "404"
    [text] = [text for title, text in hook.alerts if title == BLIND]
    assert cause in text

    world.sandbox.clear_faults()
    world.connect_mirror()
    world.run(2 * MINUTE, every=2 * MINUTE)
    assert (hook.titles[-1], world.health.state) == (SEEING, "healthy")


def test_a_feed_that_no_worker_reads_is_alerted(world, hook):
    with mock.patch.object(tasks, "start_due_passes"):
        world.run(4 * MINUTE, every=MINUTE)
    assert hook.titles == [BLIND]
    assert "Wallet: No read is finishing." in hook.alerts[0][1]


def test_one_failed_read_changes_nothing(world, hook):
    world.sandbox.emit()
    world.work()
    world.sandbox.fault("status", "/deliveries", status=503, times=3)
    world.run(MINUTE / 2, every=MINUTE / 2)
    assert world.health.state == "healthy"
    world.run(3 * MINUTE, every=MINUTE)
    assert hook.alerts == []


def test_a_refused_account_is_alerted_with_the_way_on(world, hook, settings):
    world.sandbox.emit()
    world.work()
    settings.GATEWAY_ENDPOINTS = {OTHER: "Live"}
    world.run(4 * MINUTE, every=MINUTE)
    assert hook.titles == [BLIND]
    assert "waybill confirmaccount" in hook.alerts[0][1]
    assert "healthy" not in world.visitor("support").read("/").lower()


@pytest.fixture
def two_endpoints(world, settings):
    world.sandbox.reset(START, endpoints=[ENDPOINT, OTHER])
    world.connect_mirror()
    settings.GATEWAY_ENDPOINTS = {ENDPOINT: "Wallet", OTHER: "Orders"}


@pytest.mark.slow
@pytest.mark.usefixtures("two_endpoints")
def test_a_crash_in_watching_one_endpoint_does_not_stop_the_others(world, hook):
    def crash_on_the_first(endpoint, now, recount=damage.recount):
        return recount(endpoint, now) if endpoint.pk == OTHER else 1 / 0

    world.sandbox.emit()
    world.run(MINUTE, every=MINUTE)
    world.sandbox.handler(OTHER, mode=500)
    world.sandbox.emit(3)
    with mock.patch.object(damage, "recount", crash_on_the_first):
        world.run(4 * MINUTE, every=MINUTE)
    assert sorted(hook.titles) == ["Orders is down", BLIND]
    assert "Wallet: Waybill failed while reading" in dict(hook.alerts)[BLIND]
    assert world.health.state == "unknown"


@pytest.mark.slow
@pytest.mark.usefixtures("two_endpoints")
def test_a_removed_endpoints_incident_ends_and_a_new_one_opens_if_it_is_back(world, hook, settings):
    fail_three(world)
    both, settings.GATEWAY_ENDPOINTS = settings.GATEWAY_ENDPOINTS, {OTHER: "Orders"}
    world.run(2 * MINUTE, every=MINUTE)
    incident = Incident.objects.get()
    assert incident.state == "closed"
    assert Notice.objects.get(kind="endpoint_removed").incident == incident
    assert hook.titles == ["Wallet is down", f"{ENDPOINT} is no longer watched"]
    page = world.visitor("support").read(incident.get_absolute_url())
    assert "removed from Waybill before it recovered. 3 events had not arrived by then." in page

    settings.GATEWAY_ENDPOINTS = both
    world.run(MINUTE, every=MINUTE)
    assert hook.titles[2:] == ["Wallet is down"]
    assert [each.state for each in Incident.objects.all()] == ["open", "closed"]


@pytest.mark.slow
@pytest.mark.parametrize("successes", [0, 1])
def test_sixty_deliveries_with_an_unknown_status_are_not_healthy(world, hook, successes):
    world.sandbox.emit(successes)
    world.run(MINUTE, every=MINUTE)
    put_unreadable(world, 60)
    world.run(MINUTE, every=MINUTE)
    support = world.visitor("support")
    assert not says_healthy(support)
    assert "At least 60 recent deliveries could not be read." in support.read(PAGE)
    assert "No undelivered event has failed" not in support.read(PAGE)
    world.run(3 * MINUTE, every=MINUTE)
    assert hook.titles == [BLIND]
    assert "60 recent deliveries could not be read" in hook.alerts[0][1]
    world.run(2 * DAY, every=DAY)
    assert world.health.state == "unknown"


def test_unreadable_rows_among_successes_make_it_degraded(world, hook):
    for _ in range(10):
        put_unreadable(world, 1)
        world.advance(HOUR)
        world.sandbox.emit(2)
    world.work()
    assert hook.titles == ["Wallet is degraded"]
    assert "33% of the last day's attempts failed or can't be read" in hook.alerts[0][1]


def test_old_unreadable_rows_that_a_backfill_finds_do_not_count(world, hook):
    put_unreadable(world, 60, at=START - 3 * DAY)
    world.sandbox.emit()
    world.run(4 * MINUTE, every=2 * MINUTE)
    assert (world.health.state, hook.alerts) == ("healthy", [])


@pytest.mark.parametrize(
    ("failing", "known"),
    [(0, "Nothing shows yet whether it works"), (1, "too soon to call that an outage")],
)
def test_an_endpoint_with_no_success_says_what_is_known(world, failing, known):
    world.sandbox.emit(failing, poison=500)
    world.work()
    support = world.visitor("support")
    assert known in support.read("/")
    assert known in support.read(PAGE)
    assert "healthy" not in support.read(PAGE).lower()


def test_facts_that_an_earlier_version_kept_still_open(world):
    now = records.stamp(timezone.now())
    kept = {"fresh_at": now, "fresh_until": now, "last_success_at": now, "strained_at": now}
    Endpoint.objects.create(pk=ENDPOINT, gathered=kept)
    assert world.health.state == "degraded"
