"""It takes evidence to call an endpoint healthy or recovered, and retries are evidence too."""

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from deliveries.mirror import dating
from deliveries.replays import duplicate_test
from tests.support import records, recovery
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, START

BLIND, DOWN, RECOVERED = "Waybill can't see the gateway", "Wallet is down", "Wallet has recovered"


def look_after(world, *waits):
    for wait in waits:
        world.run(wait, every=wait)


def succeed(world, events=6):
    world.sandbox.emit(events)
    look_after(world, MINUTE)


def put(world, count, at=None, **fields):
    for number in range(count):
        world.sandbox.put(ENDPOINT, records.delivery(f"PUT{number}", at, **fields))


def fail_but_for(world, *, failing, successes):
    succeed(world)
    world.sandbox.handler(mode=500)
    world.sandbox.emit(failing)
    look_after(world, 3 * MINUTE)
    world.sandbox.handler(mode="ok")
    world.sandbox.emit(successes)
    world.sandbox.handler(mode=500)
    return timezone.now()


def list_nothing(world):
    body = '{"data": [], "has_more": false, "next_cursor": null}'
    world.sandbox.fault(
        "raw", "/deliveries", times=None, body=body, status=200, content_type="application/json"
    )


@pytest.mark.parametrize(("failing", "successes"), [(8, 1), (60, 1), (60, 10)])
def test_failing_retries_after_a_success_are_an_outage(world, hook, failing, successes):
    succeeded_at = fail_but_for(world, failing=failing, successes=successes)
    look_after(world, 10 * MINUTE, 7 * HOUR, 15 * HOUR)
    assert (world.health.state, world.health.disable_at) == ("down", succeeded_at + DAY)
    assert "Wallet has been down for 12 hours" in hook.titles
    assert ("Wallet can be disabled within two hours" in hook.titles) == (failing == 60)
    assert RECOVERED not in hook.titles


def test_the_all_clear_waits_while_several_retries_fail_and_nothing_succeeds(world, hook):
    fail_but_for(world, failing=3, successes=1)
    look_after(world, 10 * MINUTE, HOUR)
    assert hook.titles == [DOWN]
    world.sandbox.handler(mode="ok")
    succeed(world, 1)
    assert hook.titles == [DOWN, RECOVERED]


def test_a_duplicate_test_from_before_a_relapse_does_not_count(world):
    fail_but_for(world, failing=3, successes=1)
    world.sandbox.handler(mode="ok")
    look_after(world, MINUTE)
    recovery.pass_the_duplicate_test(world)
    assert duplicate_test.passed(world.endpoint, timezone.now())
    world.advance(MINUTE / 6)
    world.sandbox.handler(mode=500)
    world.sandbox.emit(3)
    look_after(world, 2 * MINUTE)
    assert world.endpoint.incidents.get().relapses.exists()
    with pytest.raises(ValidationError, match="before the incident began"):
        duplicate_test.passed(world.endpoint, timezone.now())


def test_poison_events_that_are_retried_on_a_quiet_night_raise_nothing(world, hook):
    for _ in range(6):
        world.sandbox.emit(poison=500)
        world.advance(1)
        world.sandbox.emit(6)
        world.advance(20 * MINUTE)
    look_after(world, 4 * HOUR, 8 * HOUR)
    assert (world.health.state, world.health.failing) == ("healthy", 6)
    assert hook.alerts == []


def test_deliveries_that_are_never_attempted(world, hook):
    succeed(world)
    put(world, 3, status="pending", attempt=0, last_attempt_at=None, response_status=None)
    look_after(world, 4 * MINUTE)
    assert world.health.state == "healthy"
    look_after(world, MINUTE, 3 * MINUTE)
    assert world.health.state == "unknown"
    assert hook.titles == [BLIND]
    for text in (hook.alerts[0][1], world.visitor("support").read("/")):
        assert "is not attempting them" in text
    put(world, 3)
    look_after(world, MINUTE)
    assert world.health.state == "healthy"


def test_failures_dated_behind_count_from_when_they_were_seen(world, hook):
    succeed(world)
    put(world, 3, START - 7 * HOUR, status="pending", response_status=500)
    look_after(world, MINUTE, 2 * MINUTE)
    assert (world.health.down_since, world.health.disable_at) == (START + 2 * MINUTE, START + DAY)
    assert hook.titles == [DOWN]
    succeed(world, 1)
    assert not world.health.is_outage


def test_a_list_that_has_lost_its_recent_rows_is_not_believed(world, hook):
    succeed(world)
    list_nothing(world)
    look_after(world, MINUTE, 4 * MINUTE)
    assert world.health.state == "unknown"
    assert hook.titles == [BLIND]
    assert "list is empty" in hook.alerts[0][1]


def test_a_list_may_lose_its_old_rows(world, hook):
    succeed(world)
    list_nothing(world)
    look_after(world, 5 * DAY, 5 * MINUTE)
    assert world.health.state == "healthy"
    assert hook.alerts == []


@pytest.mark.parametrize("fields", [{}, {"created_at": records.stamp(START), "attempt": 2}])
def test_no_number_of_successes_dated_ahead_moves_the_deadline(world, fields):
    succeed(world)
    put(world, dating.MAX_MISDATED + 5, START + 7 * HOUR, **fields)
    look_after(world, MINUTE)
    succeeded_at = timezone.now()
    succeed(world, 1)
    world.sandbox.handler(mode=500)
    world.sandbox.emit(3)
    look_after(world, 8 * HOUR)
    assert (world.health.state, world.health.disable_at) == ("down", succeeded_at + DAY)
    world.sandbox.handler(mode="ok")
    succeed(world, 1)
    assert not world.health.is_outage
