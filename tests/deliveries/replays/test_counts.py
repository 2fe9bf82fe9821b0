"""What is said of events after a replay has brought them."""

import pytest
from django.utils import timezone

from deliveries.periods import Window
from deliveries.replays import plans
from deliveries.replays.preview import preview_of_plan
from tests.support import recovery
from tests.support.world import ENDPOINT, HOUR, MINUTE, START


@pytest.fixture
def recovered(world):
    """Disabled from 26 to 36 hours after the start."""
    recovery.outage(world, per_minute=0.1)
    world.advance(HOUR)
    recovery.recover(world)


def replay_again(world, start, end, types=()):
    """The plan, its preview, and how many events the gateway then resent."""
    now = timezone.now()
    plan = plans.for_windows(world.endpoint, [Window(start, end, False)], types, now)
    preview, again = preview_of_plan(plan, now), recovery.ask(world, plan)
    recovery.approve(world.stepped_up("lead"), again)
    assert recovery.carry_out(world, again) == "finished"
    return plan, preview, len(world.sandbox.commands()[-1]["events"])


@pytest.mark.slow
@pytest.mark.parametrize("types", [[], ["deposit.settled"]])
def test_a_preview_counts_the_events_that_an_earlier_replay_found(world, recovered, types):
    plan, preview, resent = replay_again(world, START + 20 * HOUR, START + 37 * HOUR, types)
    assert preview.events == preview.already_delivered == resent
    assert sum(part.known_events for part in plan.slices) == resent


@pytest.mark.slow
def test_a_window_that_cuts_through_the_disable_gets_its_share_as_an_estimate(world, recovered):
    plan, preview, resent = replay_again(world, START + 20 * HOUR, START + 31 * HOUR)
    assert preview.events < resent - 20
    assert sum(part.known_events for part in plan.slices) == pytest.approx(resent, abs=8)


@pytest.mark.slow
def test_a_window_beside_the_disable_gets_none_of_them(world, recovered):
    plan, preview, resent = replay_again(world, START + 10 * HOUR, START + 20 * HOUR)
    assert preview.events == sum(part.known_events for part in plan.slices) == resent


@pytest.mark.slow
def test_no_cause_is_shown_for_events_that_have_since_arrived(world):
    recovery.outage(world, per_minute=0.1, hours=25)
    world.work()
    support = world.visitor("support")
    assert "All answer 502" in support.read("/")
    recovery.recover(world)
    world.run(MINUTE)
    assert not world.endpoint.undelivered.exists()
    assert world.endpoint.damage["causes"] == []
    assert "All answer" not in support.read("/") + support.read(f"/endpoints/{ENDPOINT}/")
