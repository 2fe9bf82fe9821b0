"""No time in the future is trusted: not a row's, and not one that Waybill stored."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
import time_machine
from django.utils import timezone

from dashboard.ui import charts, times
from deliveries.models import Incident, Notice
from gateway.transport import Reply
from tests.deliveries.health.test_alerts import fail_three
from tests.support import records
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, START

DOWN = "Wallet is down"


def clock_off_by(error):
    return time_machine.travel(timezone.now() + error, tick=False)


@pytest.fixture(params=["dated replies", "undated replies"])
def replies(request, monkeypatch):
    if request.param == "undated replies":
        monkeypatch.setattr(Reply, "sent_at", None)


@pytest.mark.slow
@pytest.mark.parametrize("fields", [{}, {"created_at": records.stamp(START)}])
def test_a_success_dated_ahead_delays_nothing_even_once_its_date_has_passed(world, hook, fields):
    world.sandbox.put(ENDPOINT, records.delivery("AHEAD", START + 7 * HOUR, **fields))
    fail_three(world)
    assert hook.titles == [DOWN]
    assert "1 delivery came dated in the future" in world.visitor("support").read("/")
    world.sandbox.emit(40)
    world.run(22 * HOUR, every=2 * HOUR)
    assert world.health.disable_at == START + DAY
    assert hook.titles[1:] == [
        "Wallet has been down for 6 hours",
        "Wallet has been down for 12 hours",
        "Wallet can be disabled within two hours",
    ]


def test_a_success_counts_once_the_gateway_has_corrected_its_date(world):
    fail_three(world)
    world.sandbox.put(ENDPOINT, records.delivery("AHEAD", START + 7 * HOUR))
    world.run(MINUTE, every=MINUTE)
    assert world.health.state == "down"
    world.sandbox.put(ENDPOINT, records.delivery("AHEAD"))
    world.run(MINUTE, every=MINUTE)
    assert (world.health.state, world.health.misdated) == ("healthy", 0)


@pytest.mark.parametrize("then", ["nothing", "a success"])
def test_failures_dated_ahead_count_from_when_they_were_seen(world, then):
    world.sandbox.emit()
    world.run(MINUTE, every=MINUTE)
    for name in "ABC":
        row = records.delivery(name, START + 7 * HOUR, status="failed", response_status=410)
        world.sandbox.put(ENDPOINT, row)
    world.run(MINUTE, every=MINUTE)
    world.advance(MINUTE)
    world.sandbox.emit(int(then == "a success"))
    world.run(2 * MINUTE, every=MINUTE)
    assert world.health.state == ("down" if then == "nothing" else "healthy")


@pytest.mark.slow
@pytest.mark.usefixtures("replies")
def test_a_pass_under_a_fast_clock_delays_no_alert_and_leaves_no_time_in_the_future(world, hook):
    fail_three(world)
    world.sandbox.handler(mode="ok")
    world.sandbox.emit()
    with clock_off_by(7 * HOUR):
        world.work()
    assert world.health.state == "unknown"

    world.run(MINUTE, every=MINUTE)
    now = timezone.now()
    assert not Notice.objects.filter(at__gt=now).exists()
    assert Incident.objects.get().recovered_at <= now
    world.run(32 * MINUTE, every=16 * MINUTE)
    assert hook.titles[-1] == "Wallet has recovered"
    fail_three(world)
    assert hook.titles[-1] == DOWN


@pytest.mark.parametrize("hours", [7, -7])
def test_an_outage_is_timed_by_the_gateways_clock_while_ours_is_wrong(world, hook, hours):
    world.sandbox.emit()
    world.work()
    world.advance(MINUTE)
    world.sandbox.handler(mode=500)
    world.sandbox.emit(3)
    world.advance(3 * MINUTE)
    with clock_off_by(hours * HOUR):
        world.work()
    assert hook.titles == [DOWN]
    assert "Down at least 3 min." in hook.alerts[0][1]

    world.sandbox.disable()
    for _ in range(3):
        world.advance(MINUTE)
        with clock_off_by(hours * HOUR):
            world.work()
    assert hook.titles == [DOWN, "Wallet has been disabled"]


def test_a_reply_with_a_wrong_date_does_not_hide_the_rows(world, monkeypatch):
    monkeypatch.setattr(Reply, "sent_at", START - 90 * DAY)
    world.sandbox.emit(3)
    fail_three(world)
    assert (world.health.state, world.health.last_success_at) == ("down", START)


@pytest.mark.parametrize(
    ("zone", "now"),
    [
        ("Europe/London", datetime(2026, 3, 30, 3, tzinfo=UTC)),
        ("Europe/London", datetime(2026, 10, 26, 3, tzinfo=UTC)),
        ("Australia/Lord_Howe", datetime(2026, 10, 4, 12, tzinfo=UTC)),
        ("America/Havana", datetime(2026, 11, 2, 3, tzinfo=UTC)),
        ("Asia/Kathmandu", START),
    ],
)
def test_each_label_of_the_chart_is_the_local_time_of_its_bar(settings, zone, now):
    settings.TIME_ZONE = zone
    labels = charts.hour_labels(now)
    assert 3 <= len(labels) <= 4
    for label in labels:
        bar = int(float(label.x) / 100 * charts.HOURS_SHOWN)
        start = now - (charts.HOURS_SHOWN - 1 - bar) * HOUR
        assert label.text == f"{start.astimezone(ZoneInfo(zone)):%H:%M}"
        assert re.match("00|12", label.text)


def test_an_hour_that_comes_twice_is_told_apart(settings):
    settings.TIME_ZONE = "Europe/London"
    now = datetime(2026, 10, 25, 12, tzinfo=UTC)
    said = [times.spoken(now - hours * HOUR, now) for hours in (13.5, 11.5, 10.5, 9.5)]
    assert said == ["yesterday 23:30", "01:30 BST", "01:30 GMT", "02:30"]
