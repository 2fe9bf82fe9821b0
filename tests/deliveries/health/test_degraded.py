"""An endpoint that fails often over a day is degraded, however quiet it is."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from deliveries.health import monitor
from deliveries.models import Incident
from tests.support import recovery
from tests.support.world import ENDPOINT, HOUR, MINUTE, START


def fail_once(world):
    """One event whose first attempt fails, and whose retry is delivered."""
    [event_id] = world.sandbox.emit(poison=500)
    world.sandbox.poison(event_id, None)


def a_day(world, failing, successes_between):
    for _ in range(failing):
        world.sandbox.emit(successes_between)
        world.advance(HOUR)
        fail_once(world)
        world.advance(MINUTE)
    world.work()


@pytest.mark.parametrize(
    ("failing", "successes_between", "state"),
    [(10, 1, "degraded"), (9, 1, "healthy"), (10, 18, "degraded"), (10, 19, "healthy")],
)
def test_it_takes_one_attempt_in_20_and_ten_events(world, hook, failing, successes_between, state):
    a_day(world, failing, successes_between)
    assert world.health.state == state
    assert hook.titles == ["Wallet is degraded"] * (state == "degraded")


def test_a_quiet_endpoint_that_fails_a_third_of_its_attempts_says_so(world, hook):
    a_day(world, 12, 1)
    world.run(3 * HOUR, every=HOUR)
    page = world.visitor("support").read("/")
    assert "Degraded: 33% of the last day's attempts failed." in page
    assert "healthy" not in page.lower()
    assert hook.titles == ["Wallet is degraded"]
    incident = Incident.objects.get()
    assert (incident.state, incident.began_at) == ("open", START + HOUR)


@pytest.mark.slow
@pytest.mark.parametrize(("successes_between", "per_minute"), [(1, 0.2), (15, 1)])
def test_a_mended_one_clears_within_the_hour_and_one_stray_does_not_bring_it_back(
    world, hook, successes_between, per_minute
):
    a_day(world, 12, successes_between)
    world.sandbox.traffic(per_minute=per_minute)
    world.run(HOUR, every=10 * MINUTE)
    assert world.health.state == "healthy"
    assert hook.titles == ["Wallet is degraded", "Wallet has recovered"]

    fail_once(world)
    world.run(10 * MINUTE, every=10 * MINUTE)
    assert world.health.state == "healthy"
    for _ in range(2):
        fail_once(world)
        world.run(10 * MINUTE, every=10 * MINUTE)
    assert world.health.state == "degraded"


def test_failures_stop_counting_after_a_day(world):
    a_day(world, 10, 1)
    assert world.health.state == "degraded"
    world.run(17 * HOUR, every=17 * HOUR)
    assert world.health.state == "healthy"


@pytest.mark.slow
def test_a_day_of_failures_does_not_stand_in_the_way_of_a_replay(world):
    [lost] = world.sandbox.emit(poison=410)
    world.sandbox.poison(lost, None)
    a_day(world, 12, 1)
    recovery.pass_the_duplicate_test(world)
    assert world.health.state == "degraded"
    recovery.approve(world.stepped_up("lead"), recovery.ask(world))
    world.run(3 * MINUTE, every=MINUTE / 2)
    assert world.endpoint.deliveries.filter(event_id=lost, status="delivered").exists()


def test_a_look_asks_no_more_of_the_database_as_history_grows(world):
    def queries():
        world.sync("deliveries", "--full")
        with CaptureQueriesContext(connection) as captured:
            monitor.watch_endpoint(ENDPOINT)
        return len(captured)

    a_day(world, 12, 1)
    few = queries()
    world.advance(HOUR)
    a_day(world, 12, 10)
    assert queries() == few
    assert world.health.state == "degraded"
