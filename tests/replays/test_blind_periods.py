"""Events that never got a delivery are in no list, so each way of overlooking them has a test."""

from django.utils import timezone

from deliveries.models import Incident
from deliveries.replays import plans
from deliveries.replays.planning import Window
from deliveries.replays.report import report
from tests.replays.test_recovery import CHECKLIST, times_credited
from tests.support import recovery
from tests.support.world import DAY, HOUR, MINUTE


def test_two_disables_that_a_backfill_can_not_tell_apart_are_both_covered(world):
    world.sandbox.traffic(per_minute=0.2)
    stuck = []
    for wait in (10 * HOUR, MINUTE):
        stuck += world.sandbox.emit(poison=500)
        world.advance(wait)
        world.sandbox.disable()
        world.advance(3 * HOUR)
        world.sandbox.enable()
        world.advance(3 * HOUR)
    for event_id in stuck:
        world.sandbox.poison(event_id, None)
    every = [event["id"] for event in world.sandbox.events()]
    recovery.recover(world)
    assert times_credited(world, every) == {1}


def test_after_the_gateways_own_button_they_are_still_shown_and_alerted_before_they_expire(world):
    world.work()
    recovery.outage(world, per_minute=0.1)
    world.sandbox.disable()
    world.sandbox.enable(resend_failed=True)
    world.run(HOUR, every=20 * MINUTE)
    world.sandbox.traffic(per_minute=0)
    assert not world.endpoint.waiting.exists()
    support = world.visitor("support")
    assert "may be missing" in support.read("/")
    page = support.read("/needs-action/")
    assert "got no delivery while it was disabled" in page
    assert "Nothing needs action" not in page

    world.run(29 * DAY, every=DAY)
    [alert] = world.endpoint.notices.filter(kind="expiring")
    assert alert.data["is_blind"]


def test_one_that_yields_nothing_stays_open_until_a_person_has_checked(world):
    world.sandbox.behave(replay_reaches_undelivered=False)
    recovery.outage(world, per_minute=0.1)
    world.sync("deliveries")
    world.advance(4 * HOUR)
    replay = recovery.recover(world)
    world.run(HOUR, every=20 * MINUTE)
    support = world.visitor("support")
    page = support.read(replay.get_absolute_url())
    assert "accepted by our server. Events from a time when an endpoint was disabled may" in page
    assert "Unconfirmed: the endpoint was disabled" in page
    assert "nothing left" not in support.read(CHECKLIST)
    assert Incident.objects.get().state == "recovered"

    support.submit(f"{CHECKLIST}confirm/", {"reason": "Credited them all by hand"})
    world.run(MINUTE, every=MINUTE)
    assert Incident.objects.get().state == "closed"


def test_a_second_replay_does_not_find_them_again(world):
    recovery.outage(world, per_minute=0.1)
    world.advance(HOUR)
    recovery.recover(world)
    support, now = world.visitor("support"), timezone.now()
    assert "never got a delivery" not in support.read(
        "/replays/new/", endpoint="whep_A", period="72h"
    )

    plan = plans.for_windows(world.endpoint, [Window(now - 3 * DAY, now, False)], [], now)
    again = recovery.ask(world, plan)
    recovery.approve(world.stepped_up("lead"), again)
    assert recovery.carry_out(world, again) == "finished"
    closing = report(again, timezone.now())
    assert (closing.events, closing.unconfirmed) == (0, [])
