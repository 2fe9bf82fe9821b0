import json
from datetime import datetime, timedelta
from itertools import pairwise

import pytest
from django.utils import timezone

from deliveries.models import Incident, Notice
from tests.support.recovery import recover
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, words

SECOND = timedelta(seconds=1)


def begin_outage(world, mode=301, **handler):
    world.sandbox.traffic(per_minute=1)
    world.advance(30 * MINUTE)
    world.work()
    world.sandbox.handler(mode=mode, **handler)


@pytest.mark.slow
def test_a_34_hour_outage_gives_exactly_the_right_alerts(world, hook, mailbox):
    begin_outage(world, body="the excerpt")
    start = timezone.now()
    world.run(10 * MINUTE, until=lambda: hook.alerts)
    third_failure = start + 3 * MINUTE
    assert timezone.now() <= third_failure + 3 * MINUTE
    predicted = world.health.disable_at

    world.run(start + 34 * HOUR - timezone.now(), every=20 * MINUTE)
    assert predicted == world.sandbox.endpoint()["disabled_at"]
    world.sandbox.handler(mode="ok")
    world.sandbox.enable()
    world.run(2 * HOUR, every=5 * MINUTE)
    assert Incident.objects.get().state == "recovered"
    recover(world)
    world.run(MINUTE)

    assert hook.titles == [
        "Wallet is down",
        "Wallet has been down for 6 hours",
        "Wallet has been down for 12 hours",
        "Wallet can be disabled within two hours",
        "Wallet has been disabled",
        "Wallet has recovered",
        "A replay on Wallet is waiting for a lead",
    ]
    assert [title for title, _body in mailbox.alerts] == hook.titles
    for _title, body in hook.alerts + mailbox.alerts:
        assert "http://127.0.0.1:8000/" in body
        assert "the excerpt" not in body
    assert "All answer 301, and redirects are not followed" in hook.alerts[0][1]
    assert Incident.objects.get().state == "closed"


@pytest.mark.slow
def test_the_endpoint_page_opens_with_the_cause_and_the_time_left(world):
    begin_outage(world)
    world.sandbox.traffic(per_minute=0)
    world.advance(MINUTE)
    world.sandbox.emit(61)
    world.sandbox.emit(2, type="deposit.reversed")
    world.run(14 * MINUTE, every=MINUTE)

    page = world.visitor("support").read(f"/endpoints/{ENDPOINT}/")
    assert (
        "Down at least 14 min. Last success 10:30. 63 events undelivered, 2 of them reversals. "
        "All answer 301, and redirects are not followed. Can be disabled from tomorrow 10:30."
    ) in page
    assert "Auto-disable not before tomorrow 10:30, with 63 failing (the limit is 50)." in page
    assert "Register the final address" in page
    assert "All will have been retried by" in page


def test_pages_status_and_metrics_agree_and_every_page_warns(world, settings):
    begin_outage(world)
    world.advance(13 * HOUR)
    world.sync()

    [status] = json.loads(world.command("status", "--json"))["endpoints"]
    last_success = world.sandbox.endpoint()["last_success_at"]
    assert (status["id"], status["state"], status["warning_hours"]) == (ENDPOINT, "down", 12)
    assert datetime.fromisoformat(status["down_since"]) == last_success + MINUTE
    assert datetime.fromisoformat(status["last_success_at"]) == last_success
    assert datetime.fromisoformat(status["disable_at"]) == last_success + DAY
    assert status["failing"] == 13 * 60
    assert "Down at least 12 h 59 min" in world.command("status")

    lead = world.visitor("lead")
    for page in ("/", "/deliveries/", "/replays/", "/audit/", "/requests/", "/search/"):
        assert "Down at least 12 h 59 min. 12-hour warning." in lead.read(page)
    settings.METRICS_TOKEN = "open-sesame"
    metrics = words(lead.get("/metrics", headers={"Authorization": "Bearer open-sesame"}))
    assert 'waybill_endpoint_state{endpoint="whep_A",state="down"} 1.0' in metrics
    assert 'waybill_endpoint_warning_hours{endpoint="whep_A"} 12.0' in metrics


@pytest.mark.slow
def test_with_under_50_failing_the_24_hour_rung_is_reached_and_nothing_is_disabled(world, hook):
    world.sandbox.emit()
    world.work()
    world.advance(MINUTE)
    world.sandbox.handler(mode=500)
    world.sandbox.emit(3)
    world.run(25 * HOUR, every=HOUR)
    assert hook.titles[1:] == [f"Wallet has been down for {hours} hours" for hours in (6, 12, 24)]
    assert "can come at any time, with 3 of 50 failing" in hook.alerts[-1][1]


@pytest.mark.slow
def test_a_probe_that_is_delivered_resets_the_disable_clock(world):
    begin_outage(world)
    world.advance(10 * HOUR)
    world.sandbox.traffic(per_minute=0)
    world.advance(HOUR)
    world.work()
    world.sandbox.handler(mode="ok")
    support = world.visitor("support")

    probe = support.get(f"/endpoints/{ENDPOINT}/").context["probe"]
    support.submit(f"/deliveries/{probe}/resend/")
    world.work()
    world.run(20 * SECOND)
    assert world.health.disable_at is None
    assert world.health.last_success_at >= timezone.now() - 20 * SECOND


@pytest.mark.parametrize("is_watched", [True, False])
def test_a_disabled_endpoint_is_disabled_until_something_is_attempted(world, is_watched):
    world.sandbox.traffic(per_minute=0.1)
    world.advance(HOUR)
    world.sandbox.handler(mode=502)
    for _ in range(5):
        world.advance(6 * HOUR)
        if is_watched:
            world.sync("deliveries")
    world.sync("deliveries")
    assert world.health.state == "disabled"
    assert "Disabled, or re-enabled with no traffic since" in world.visitor("support").read("/")

    world.sandbox.enable()
    world.advance(HOUR)
    world.sync("deliveries")
    assert world.health.state == "down"


def test_a_disable_that_is_long_over_is_not_taken_for_the_present(world, hook):
    world.sandbox.traffic(per_minute=0.1)
    world.sandbox.handler(mode=502)
    world.advance(26 * HOUR)
    world.sandbox.handler(mode="ok")
    world.sandbox.enable()
    world.advance(5 * HOUR)
    world.work()
    assert world.health.state == "healthy"
    assert not Notice.objects.exists()


@pytest.mark.slow
def test_an_endpoint_that_fails_nine_attempts_in_ten_is_degraded_or_down_in_one_incident(
    world, hook
):
    begin_outage(world, mode=500, failure_rate=0.9)
    states = set()
    world.run(2 * HOUR, every=2 * MINUTE, until=lambda: states.add(world.health.state))
    assert "degraded" in states
    assert world.health.state in ("degraded", "down")
    assert Incident.objects.count() == 1
    first, *relapses = Notice.objects.filter(kind="down").order_by("pk")
    assert all(later.at - earlier.at >= 30 * MINUTE for earlier, later in pairwise(relapses))
    assert hook.titles == ["Wallet is down"] * (1 + len(relapses))
    assert "recovered_at" not in first.data
