"""Events that never got a delivery are in no list, so each way of overlooking them has a test."""

import pytest
from django.utils import timezone

from deliveries.mirror import disables
from deliveries.models import Delivery, Incident
from deliveries.periods import Window
from deliveries.replays import plans
from deliveries.replays.report import report
from tests.deliveries.replays.test_recovery import CHECKLIST, times_credited
from tests.support import records, recovery
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, START


@pytest.mark.slow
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


@pytest.mark.slow
def test_after_the_gateways_own_button_they_are_still_shown_and_alerted_before_they_expire(world):
    world.work()
    recovery.outage(world, per_minute=0.1)
    world.sandbox.disable()
    world.sandbox.enable(resend_failed=True)
    world.run(HOUR, every=20 * MINUTE)
    world.sandbox.traffic(per_minute=0)
    assert not world.endpoint.undelivered.exists()
    support = world.visitor("support")
    assert "may be missing" in support.read("/")
    page = support.read("/needs-action/")
    assert "got no delivery while it was disabled" in page
    assert "Nothing needs action" not in page

    world.run(29 * DAY, every=DAY)
    [alert] = world.endpoint.notices.filter(kind="expiring")
    assert alert.data["is_blind"]


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("reads_the_log", [True, False])
def test_a_handler_that_answers_410_is_disabled_with_no_canceled_row(world, reads_the_log):
    world.sandbox.emit(2)
    world.sandbox.handler(mode=410)
    world.sandbox.traffic(per_minute=0.1)
    world.advance(34 * HOUR)
    world.connect_mirror()
    world.sync(*([] if reads_the_log else ["deliveries"]))
    assert not Delivery.objects.filter(status="canceled").exists()
    [gap] = disables.periods(world.endpoint, timezone.now())
    assert (gap.start, gap.end) == (START + DAY, None)

    world.sandbox.handler(mode="ok")
    world.sandbox.enable()
    world.advance(HOUR)
    every = [event["id"] for event in world.sandbox.events()]
    assert len(every) > len(world.sandbox.deliveries()) + 40
    recovery.recover(world)
    assert times_credited(world, every) == {1}


@pytest.mark.parametrize(("hours", "per_minute"), [(23, 0.1), (30, 0.02)])
def test_410s_short_of_the_gateways_rule_are_no_blind_period(world, hours, per_minute):
    world.sandbox.emit()
    world.sandbox.handler(mode=410)
    world.sandbox.traffic(per_minute=per_minute)
    world.advance(hours * HOUR)
    world.sandbox.handler(mode="ok")
    world.sandbox.emit()
    world.advance(2 * HOUR)
    world.connect_mirror()
    world.sync()
    assert disables.periods(world.endpoint, timezone.now()) == []


@pytest.mark.slow
def test_a_disable_by_hand_with_nothing_pending_is_found_in_the_action_log(world):
    world.sandbox.traffic(per_minute=0.2)
    world.advance(HOUR)
    world.sandbox.disable()
    world.advance(3 * HOUR)
    world.sandbox.enable()
    world.advance(HOUR)
    world.sync()
    world.sync("deliveries")
    assert "may be missing" in world.visitor("support").read("/")
    every = [event["id"] for event in world.sandbox.events()]
    recovery.recover(world)
    assert times_credited(world, every) == {1}


def test_a_logged_disable_is_an_outage_until_the_enable_is_logged(world):
    world.sandbox.emit()
    world.advance(HOUR)
    world.sandbox.disable()
    world.run(2 * MINUTE, every=MINUTE)
    assert world.health.state == "disabled"
    assert world.endpoint.notices.filter(kind="disabled").count() == 1
    world.sandbox.enable()
    world.run(2 * MINUTE, every=MINUTE)
    assert world.health.state == "healthy"
    [gap] = disables.periods(world.endpoint, timezone.now())
    assert (gap.start, gap.end) == (START + HOUR, START + HOUR + 3 * MINUTE)


@pytest.mark.parametrize(
    "actions",
    [
        {90: "webhook.endpoint.disabled", 89: "webhook.endpoint.enabled"},
        {90: "webhook.endpoint.disabled"},
        {1: "webhook.endpoint.event_type_disabled"},
    ],
)
def test_other_records_in_the_log_make_no_blind_period(world, actions):
    world.sandbox.load(count=30, days=2)
    for days, name in actions.items():
        record = records.action(days, START - days * DAY, action=name, target={"id": ENDPOINT})
        world.sandbox.put("actions", record)
    world.sync("actions")
    world.sync("deliveries")
    assert (disables.periods(world.endpoint, timezone.now()), world.health.state) == ([], "healthy")
