import pytest
from django.utils import timezone

from deliveries.models import Incident, Notice
from tests.deliveries.health.test_alerts import fail_three, mend
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE

DOWN, RECOVERED = "Wallet is down", "Wallet has recovered"


@pytest.mark.slow
def test_a_relapse_is_alerted_and_acknowledged_anew_and_the_recovery_stays_on_record(world, hook):
    fail_three(world)
    support, incident = world.visitor("support"), Incident.objects.get()
    support.submit(f"/incidents/{incident.pk}/acknowledge/")
    mend(world)
    fail_three(world)

    assert hook.titles == [DOWN, DOWN]
    assert "It had recovered (21 Aug 10:03), and is failing again." in hook.alerts[1][1]
    assert {notice.incident for notice in Notice.objects.all()} == {incident}
    assert "Acknowledge the incident" in support.read(f"/endpoints/{ENDPOINT}/")
    lead = world.visitor("lead")
    lead.submit(f"/incidents/{incident.pk}/acknowledge/")
    page = support.read(incident.get_absolute_url())
    assert f"earlier by{support.person}, 21 Aug 10:03 Working again21 Aug 10:03" in page
    assert f"Acknowledged by{lead.person}" in page


@pytest.mark.slow
def test_a_relapse_counts_though_the_endpoint_was_only_back_to_degraded(world, hook):
    fail_three(world)
    world.sandbox.emit(20)
    mend(world)
    assert world.health.state == "degraded"
    page = world.visitor("support").read(Incident.objects.get().get_absolute_url())
    assert "taking deliveries again, but is still degraded" in page
    fail_three(world)
    assert hook.titles == [DOWN, DOWN]


@pytest.mark.slow
def test_a_relapse_that_is_held_back_is_alerted_when_the_half_hour_ends(world, hook):
    for _ in range(2):
        fail_three(world)
        mend(world)
    alerted_at = Notice.objects.latest("pk").at
    fail_three(world)
    world.run(alerted_at + 29 * MINUTE - timezone.now(), every=10 * MINUTE)
    assert hook.titles == [DOWN] * 2
    world.run(MINUTE, every=MINUTE)
    assert hook.titles == [DOWN] * 3
    world.run(7 * HOUR, every=HOUR)
    assert hook.titles[3:] == ["Wallet has been down for 6 hours"]


def test_a_recovery_that_came_and_went_between_two_looks_is_a_relapse(world, hook):
    fail_three(world)
    world.run(6 * HOUR, every=6 * HOUR)
    world.sandbox.handler(mode="ok")
    world.advance(MINUTE)
    world.sandbox.emit()
    world.advance(MINUTE)
    world.sandbox.handler(mode=410)
    world.sandbox.emit(3)
    world.run(7 * HOUR, every=3.5 * HOUR)
    titles = [title for title in hook.titles if "410" not in title]
    assert titles == [DOWN, "Wallet has been down for 6 hours"] * 2


def test_a_degraded_endpoint_that_goes_down_is_acknowledged_anew(world, hook):
    world.sandbox.emit(6, poison=500)
    world.advance(1)
    world.sandbox.emit()
    world.work()
    support, incident = world.visitor("support"), Incident.objects.get()
    support.submit(f"/incidents/{incident.pk}/acknowledge/")
    fail_three(world)
    assert hook.titles == ["Wallet is degraded", DOWN]
    assert Incident.objects.get().acknowledged_at is None
    assert "Became an outage" in support.read(incident.get_absolute_url())


def test_an_incident_is_resolved_though_the_next_began_while_waybill_was_stopped(world, hook):
    fail_three(world)
    mend(world)
    world.advance(DAY)
    world.sandbox.handler(mode=500)
    world.sandbox.emit(3)
    world.run(10 * MINUTE, every=10 * MINUTE)
    assert hook.titles == [DOWN, RECOVERED, DOWN]
    assert "It is failing again now" in hook.alerts[1][1]
    later, earlier = Incident.objects.all()
    assert [each.incident for each in Notice.objects.order_by("pk")] == [earlier, earlier, later]


def test_a_disable_is_not_over_when_the_first_attempt_after_it_fails(world, hook):
    fail_three(world)
    world.sandbox.disable()
    world.run(MINUTE, every=MINUTE)
    world.sandbox.enable()
    world.sandbox.emit()
    world.run(40 * MINUTE, every=20 * MINUTE)
    assert RECOVERED not in hook.titles


@pytest.mark.slow
def test_an_incident_whose_events_expired_does_not_say_that_nothing_is_left(world):
    for event_id in fail_three(world):
        world.sandbox.poison(event_id)
    mend(world)
    world.run(31 * DAY, every=16 * DAY)
    incident = Incident.objects.get()
    assert incident.state == "closed"
    page = world.visitor("support").read(incident.get_absolute_url())
    assert "nothing is left undelivered" not in page
    assert "3 events were never delivered" in page


def test_an_incident_whose_disabled_period_expired_says_so(world):
    world.sandbox.emit()
    world.advance(MINUTE)
    world.sandbox.disable()
    world.run(2 * MINUTE, every=MINUTE)
    world.sandbox.enable()
    mend(world)
    world.run(31 * DAY, every=16 * DAY)
    incident = Incident.objects.get()
    assert incident.state == "closed"
    page = world.visitor("support").read(incident.get_absolute_url())
    assert "some of its events may never have arrived" in page
