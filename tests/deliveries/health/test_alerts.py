from datetime import timedelta

import pytest

from accounts import credentials
from auditlog.models import Entry
from dashboard.alerts import outbox
from deliveries.events import marks
from deliveries.health import monitor
from deliveries.mirror import feeds
from deliveries.models import Incident
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, at_once


def fail_three(world, mode=500):
    world.sandbox.emit()
    world.work()
    world.advance(1)
    world.sandbox.handler(mode=mode)
    failing = world.sandbox.emit(3)
    world.run(3 * MINUTE, every=MINUTE)
    return failing


def mend(world):
    world.sandbox.handler(mode="ok")
    world.sandbox.emit()
    world.run(MINUTE, every=MINUTE / 2)


def test_many_workers_raise_and_send_an_alert_once(world, hook):
    world.sandbox.handler(mode=500)
    world.sandbox.emit(3)
    world.sync("deliveries")
    world.advance(2 * MINUTE)
    assert at_once(*[lambda: monitor.watch_endpoint(ENDPOINT)] * 4) == [None] * 4
    assert at_once(*[lambda: outbox.drain(0)] * 4) == [None] * 4
    assert hook.titles == ["Wallet is down"]


@pytest.mark.slow
def test_a_channel_that_is_down_gets_its_alerts_later_and_holds_up_no_other(world, hook, mailbox):
    hook.is_down = True
    fail_three(world)
    world.run(7 * HOUR, every=HOUR)
    assert (len(mailbox.alerts), len(hook.alerts)) == (2, 0)
    assert "2 queued" in world.visitor("admin").read("/system/")

    hook.is_down = False
    world.run(10 * MINUTE, every=MINUTE)
    assert hook.titles == [title for title, _body in mailbox.alerts]


@pytest.mark.slow
def test_a_flapping_endpoint_is_one_incident_and_a_later_failure_another(world, hook):
    for _ in range(3):
        fail_three(world)
        mend(world)
        world.run(10 * MINUTE, every=5 * MINUTE)
    assert hook.titles == ["Wallet is down"] * 2  # the outage, and its first relapse

    world.run(25 * MINUTE, every=5 * MINUTE)
    fail_three(world)
    assert hook.titles[2:] == ["Wallet has recovered", "Wallet is down"]
    assert [incident.state for incident in Incident.objects.all()] == ["open", "closed"]


@pytest.mark.slow
def test_a_busy_endpoint_is_degraded_for_half_an_hour_after_its_failures(world, hook):
    world.sandbox.traffic(per_minute=30)
    world.sandbox.handler(mode=500, failure_rate=0.2)
    world.run(3 * MINUTE, every=MINUTE)
    world.sandbox.handler(mode="ok")
    world.sandbox.traffic(per_minute=1)
    world.run(30 * MINUTE, every=2 * MINUTE)
    assert world.health.state == "degraded"
    world.run(12 * MINUTE, every=2 * MINUTE)
    assert world.health.state == "healthy"
    assert hook.titles == ["Wallet is degraded", "Wallet has recovered"]


@pytest.mark.slow
def test_an_incident_is_acknowledged_by_name_and_closes_when_its_backlog_is_handled(world):
    failing = fail_three(world)
    for event_id in failing:
        world.sandbox.poison(event_id)
    support, incident = world.visitor("support"), Incident.objects.get()
    support.submit(f"/incidents/{incident.pk}/acknowledge/")
    world.visitor("lead").submit(f"/incidents/{incident.pk}/acknowledge/")
    mend(world)
    assert Incident.objects.get().state == "recovered"

    for event_id in failing:
        marks.mark_handled(support.person, ENDPOINT, event_id)
    world.run(MINUTE, every=MINUTE)
    page = world.visitor("auditor").read(incident.get_absolute_url())
    assert "nothing is left undelivered" in page
    assert f"Acknowledged by{support.person}" in page
    assert Entry.objects.filter(action="incident.acknowledged").count() == 1


@pytest.mark.slow
def test_the_first_signature_rejection_alerts_though_the_endpoint_is_healthy(world, hook):
    world.sandbox.traffic(per_minute=0.1)
    world.run(HOUR, every=HOUR)
    world.sandbox.emit(2, poison=401)
    world.run(4 * DAY, every=4 * HOUR)
    assert world.health.state == "healthy"
    assert hook.titles == ["Wallet seems to reject signatures"]


@pytest.mark.slow
def test_signature_rejections_that_become_an_outage_alert_once(world, hook):
    fail_three(world, mode=401)
    world.sandbox.emit(3)
    world.run(5 * MINUTE, every=MINUTE)
    assert hook.titles == ["Wallet seems to reject signatures", "Wallet is down"]


@pytest.mark.slow
def test_the_first_410_alerts_once(world, hook):
    fail_three(world, mode=410)
    world.sandbox.emit()
    world.run(MINUTE)
    assert world.health.state == "gone"
    assert hook.titles == ["Wallet answered 410 Gone"]


@pytest.mark.slow
def test_events_within_three_days_of_their_limit_alert_once(world, hook):
    world.work()
    world.failed_delivery()
    world.run(22 * DAY, every=DAY)
    assert hook.alerts == []
    world.run(5 * DAY, every=DAY / 2)
    assert hook.titles == ["Undelivered events of Wallet are about to expire"]
    assert "which is 20 Sep 10:00" in hook.alerts[0][1]


@pytest.mark.slow
def test_the_mirrors_credential_lapsing_and_lapsed(world, hook):
    world.work()
    credentials.of_mirror().update(refresh_expires_at=feeds.states()[0].fresh_at + 2 * DAY)
    world.run(MINUTE)
    world.sandbox.revoke("admin")
    world.run(MINUTE + timedelta(seconds=30))
    assert hook.titles == [
        "The mirror's sign-in is about to lapse",
        "The mirror's sign-in has lapsed",
    ]
    assert "The mirror is not connected" in world.visitor("support").read("/")


def test_an_admin_sends_a_test_alert_and_names_stay_text(world, hook, mailbox):
    world.cast["admin"]["name"] = "<b>Dao</b>"
    admin = world.visitor("admin")
    assert "No alert channel is set" not in admin.read("/")
    admin.submit("/system/test-alert/")
    world.work()
    assert hook.titles == [mailbox.alerts[0][0]] == ["A test alert from Waybill"]
    assert "<b>Dao</b> sent it" in hook.alerts[0][1]


def test_the_overview_says_when_no_channel_is_set(world):
    assert "No alert channel is set" in world.visitor("support").read("/")


def test_alerts_can_be_in_thai(world, settings, hook, mailbox):
    settings.ALERT_LANGUAGE = "th"
    fail_three(world)
    assert hook.titles == [mailbox.alerts[0][0]] == ["Wallet ล่ม"]
    assert "ล่มมาแล้วอย่างน้อย 2 นาที" in mailbox.alerts[0][1]


@pytest.mark.slow
def test_a_log_that_stays_unreadable_does_not_hide_it_when_the_deliveries_become_so(world, hook):
    world.work()
    for path in ("/v1/bo/logs", "/deliveries"):
        world.sandbox.fault("status", path, status=403, times=None)
        world.run(10 * MINUTE, every=2 * MINUTE)
    assert hook.titles == ["Waybill can't see the gateway"] * 2


@pytest.mark.slow
def test_a_second_disable_in_one_incident_is_alerted_too(world, hook):
    fail_three(world)
    for _ in range(2):
        world.sandbox.disable()
        world.run(2 * MINUTE, every=MINUTE)
        world.sandbox.enable()
        world.sandbox.emit(3)
        world.run(2 * MINUTE, every=MINUTE)
    assert hook.titles == ["Wallet is down", *["Wallet has been disabled"] * 2]


def test_a_retry_that_lands_after_a_credit_by_hand_is_a_probable_double_credit(world, hook):
    [event_id] = world.sandbox.emit(poison=500)
    world.work()
    support = world.visitor("support")
    marks.mark_handled(support.person, ENDPOINT, event_id)
    world.sandbox.poison(event_id, None)
    world.run(MINUTE)
    assert hook.titles == ["Wallet may have credited an event twice"]
    assert "Probably credited twice" in support.read(f"/events/{event_id}/")
