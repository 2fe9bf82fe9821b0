import re

from deliveries.models import Delivery
from tests.support import recovery
from tests.support.world import ENDPOINT, HOUR, MINUTE

PAGE = f"/endpoints/{ENDPOINT}/"


def hours_with_a_bar(visitor, url, kind):
    path = re.search(rf'<path class="{kind}" d="(.*?)"', visitor.get(url).text)[1]
    return [int(hour) for hour in re.findall(r"M(\d+)\.", path)]


def test_each_attempt_is_charted_in_its_hour_until_it_is_two_days_old(world):
    world.sandbox.emit(3)
    world.advance(2 * HOUR)
    world.sandbox.emit(poison=410)
    world.advance(MINUTE)
    world.sync("deliveries")
    support = world.visitor("support")
    for url in (PAGE, "/"):
        assert hours_with_a_bar(support, url, "won") == [45]
        assert hours_with_a_bar(support, url, "failed") == [47]
    assert "The tallest bar is 3 attempts." in support.read(PAGE)

    world.advance(46 * HOUR)
    support = world.visitor("support")
    assert hours_with_a_bar(support, PAGE, "won") == []
    assert hours_with_a_bar(support, PAGE, "failed") == [1]


def test_the_probe_is_the_newest_waiting_event_that_can_still_be_sent(world):
    events = []
    for _ in range(3):
        events += world.sandbox.emit(poison=410)
        world.advance(HOUR)
    world.sync("deliveries")
    support = world.visitor("support")
    support.submit(f"/events/{events[2]}/handled/", {"endpoint": ENDPOINT})
    assert support.get(PAGE).context["probe"] == Delivery.objects.get(event_id=events[1]).pk

    world.advance(30 * 24 * HOUR)
    assert "Probe with" not in world.visitor("support").read(PAGE)


def test_the_checklist_gives_its_evidence(world):
    page = world.visitor("support").read(PAGE)
    assert "Its latest error pages held none." in page
    assert "likely rejection" not in page

    world.sandbox.emit(poison=401)
    world.advance(MINUTE)
    world.sync("deliveries")
    Delivery.objects.get().failures.update(response_body_excerpt="qr_payload=[redacted]")
    page = world.visitor("support").read(PAGE)
    assert "Waybill removed secrets from 1 of the handler's latest error pages." in page
    assert "The last likely rejection was 21 Aug 10:00." in page


def test_a_replay_is_announced_while_it_waits_and_its_approval_becomes_evidence(world):
    world.sandbox.emit(poison=410)
    world.advance(HOUR)
    world.sandbox.emit()
    world.advance(HOUR)
    world.sync("deliveries")
    recovery.pass_the_duplicate_test(world)
    replay, lead = recovery.ask(world), world.visitor("lead")
    assert "Replays1" in lead.read(PAGE)
    assert re.search(rf"Replay {replay.pk} on \S+: Waiting for a lead", lead.read("/"))
    assert lead.read(PAGE).count("confirmed it on") == 1

    recovery.approve(world.stepped_up("lead"), replay)
    assert "Replays1" not in lead.read(PAGE)
    assert lead.read(PAGE).count("confirmed it on") == 3
