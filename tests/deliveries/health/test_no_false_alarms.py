import pytest

from deliveries import passes
from deliveries.health import monitor
from deliveries.models import Delivery, Incident, Notice
from gateway.feeds.walker import Walk
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE


def test_a_quiet_night(world, hook):
    world.sandbox.emit(5)
    world.run(10 * HOUR, every=HOUR)
    page = world.visitor("support").read(f"/endpoints/{ENDPOINT}/")
    assert "Healthy, and quiet for 10 h. A disable that left no record would look the same." in page
    assert hook.alerts == []


@pytest.mark.slow
def test_one_poison_event(world, hook):
    world.sandbox.traffic(per_minute=0.05)
    world.work()
    [poison] = world.sandbox.emit(poison=500)
    states = set()
    world.run(20 * MINUTE, every=MINUTE, until=lambda: states.add(world.health.state))
    world.run(5 * DAY, every=3 * HOUR, until=lambda: states.add(world.health.state))
    assert Delivery.objects.get(event_id=poison).status == "failed"
    assert states == {"healthy"}
    assert hook.alerts == []


@pytest.mark.slow
def test_a_week_of_one_event_a_minute_with_one_failure_in_200(world, hook):
    """Looked at every five minutes, so that each attempt falls in some window."""
    world.sandbox.traffic(per_minute=1)
    world.sandbox.handler(mode=500, failure_rate=0.005)
    for _ in range(7 * DAY // (5 * MINUTE)):
        world.advance(5 * MINUTE)
        passes.read(world.endpoint.feed_key, walk=Walk.NO)
    monitor.watch_endpoint(ENDPOINT)
    assert Delivery.objects.filter(attempt__gt=1).count() > 25
    assert world.health.state == "healthy"
    assert not Incident.objects.exists()
    assert not Notice.objects.exists()


@pytest.mark.slow
def test_a_stopped_mirror_is_blind_and_not_an_outage(world, hook):
    world.sandbox.traffic(per_minute=1)
    world.run(5 * MINUTE, every=MINUTE)
    world.sandbox.fault("html", "/v1/", times=None)
    world.run(8 * HOUR, every=HOUR)
    assert world.health.state == "unknown"
    assert "The state of 1 endpoint is unknown" in world.visitor("support").read("/")

    world.sandbox.clear_faults()
    world.run(MINUTE)
    assert world.health.state == "healthy"
    assert hook.titles == ["Waybill can't see the gateway", "Waybill can see the gateway again"]


def test_history_found_by_a_backfill(world, hook):
    for mode in (410, 401, 500):
        world.sandbox.handler(mode=mode)
        world.sandbox.emit(4)
        world.advance(5 * DAY)
        world.sandbox.handler(mode="ok")
        world.sandbox.emit(20)
    world.advance(13 * DAY)
    world.run(MINUTE)
    assert world.health.state == "healthy"
    assert hook.alerts == []


@pytest.mark.slow
def test_old_poison_events_resent_on_a_quiet_night(world, hook):
    world.sandbox.emit(3, poison=500)
    world.advance(5 * DAY)
    world.sandbox.emit()
    world.run(MINUTE, every=MINUTE)
    world.resend(world.stepped_up("support"), *Delivery.objects.filter(status="failed"))
    world.run(10 * MINUTE, every=MINUTE)
    assert Delivery.objects.filter(resend=True, status="pending").count() == 3
    assert world.health.state == "healthy"
    assert hook.alerts == []
