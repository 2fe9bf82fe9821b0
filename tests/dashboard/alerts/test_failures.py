"""A channel that fails says why, and nothing holds up its alerts for long."""

import io
import sys
import threading
from contextlib import suppress

import pytest
from aiosmtpd.controller import Controller
from apprise import Apprise
from django.core.management import call_command
from django.utils import timezone

from dashboard.alerts import outbox
from dashboard.models import Heartbeat
from dashboard.tasks import heartbeat
from deliveries import notices
from deliveries.models import Notice
from tests.support.alerts import go_down, recover, send_test
from tests.support.programs import free_port
from tests.support.world import ENDPOINT, HOUR, MINUTE

PAGE = f"/endpoints/{ENDPOINT}/"
GREEN = "Waybill sends this alert."
WARNING = "1 alert channel is failing"


@pytest.fixture(autouse=True)
def channel(settings, service):
    settings.ALERT_URLS = f"json://ops:s3cret@{service.address}/"


def doctor():
    out = io.StringIO()
    with suppress(SystemExit):
        call_command("doctor", stdout=out)
    return " ".join(out.getvalue().split())


def note(text):
    notices.give(Notice.Kind.TEST, text, by=text)


def senders(service):
    return [call.json["message"].split()[0] for call in service.calls]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("json://ops:s3cret@{open}/s3cret", "It answered HTTP 401."),
        ("json://{open}/s3cret?optional=yes", "It answered HTTP 401."),
        ("pagerduty://s3cret@s3cret", "It answered HTTP 401."),
        ("opsgenie://s3cret", "It answered HTTP 401."),
        ("tgram://123456789:s3cret/100", "It answered HTTP 401."),
        ("slack://Ts3cret/Bs3cret/s3cret", "It answered HTTP 401."),
        ("json://ops:s3cret@{closed}/s3cret", "Connection refused."),
        ("mailto://{closed}?from=a@example.com&to=s3cret@example.com", "Connection refused."),
        ("jsons://{open}/s3cret", "A secure connection could not be made."),
        ("s3cret://s3cret", "Its URL can't be used."),
    ],
)
def test_a_failing_channel_shows_its_cause(world, settings, service, caplog, url, cause):
    settings.ALERT_URLS = url.format(open=service.address, closed=f"127.0.0.1:{free_port()}")
    service.status = lambda call: 401
    send_test(world)
    system, report = world.visitor("admin").read("/system/"), doctor()
    assert f"Not working {cause}" in system
    assert cause in report.partition("fail alerts: ")[2]
    assert "s3cret" not in system + report + caplog.text
    support = world.visitor("support")
    assert WARNING in support.read("/")
    assert GREEN not in support.read(PAGE)


def test_a_channel_that_hangs_shows_a_timeout(world, settings, service):
    settings.ALERT_URLS += "?rto=0.05"
    released = threading.Event()
    service.status = lambda call: released.wait(10) and 500
    send_test(world)
    released.set()
    assert "It timed out." in world.visitor("admin").read("/system/")


def test_a_mail_server_that_refuses_shows_its_code(world, settings):
    class Refuser:
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            return "554 Refused"

    server = Controller(Refuser(), hostname="127.0.0.1", port=free_port())
    server.start()
    settings.ALERT_URLS = f"mailto://127.0.0.1:{server.port}?from=a@example.com&to=b@example.com"
    send_test(world)
    server.stop()
    assert "The mail server answered 554." in world.visitor("admin").read("/system/")


def test_the_checklist_is_green_only_while_a_channel_is_known_to_work(world, service):
    world.sandbox.emit()
    world.work()
    support = world.visitor("support")
    assert GREEN not in support.read(PAGE)
    assert "not enough data alerts: Not tried yet" in doctor()

    service.status = lambda call: 500
    send_test(world)
    service.status = lambda call: 200
    world.run(MINUTE / 3)
    assert GREEN in support.read(PAGE)
    assert WARNING not in support.read("/")
    assert "pass alerts:" in doctor()

    world.advance(HOUR)  # the mirror reads nothing meanwhile
    assert GREEN not in world.visitor("support").read(PAGE)


@pytest.mark.parametrize("error", [ValueError("s3cret"), StopIteration(), MemoryError()])
def test_any_exception_is_shown_and_backed_off(world, service, monkeypatch, caplog, error):
    tries = []

    def notify(*args, **kwargs):
        tries.append(timezone.now())
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(Apprise, "notify", notify)
        send_test(world)
        world.run(MINUTE, every=MINUTE / 12)
    assert [(at - tries[0]).seconds for at in tries] == [0, 5, 15, 35]
    assert "An unexpected error" in world.visitor("admin").read("/system/")
    assert "s3cret" not in caplog.text
    world.run(MINUTE, every=MINUTE)
    assert len(service.calls) == 1


def test_an_alert_that_cannot_be_worded_goes_bare(world, service):
    notices.give(Notice.Kind.TRAIL_BROKEN, "with no data")
    send_test(world)
    assert service.titles() == ["An alert from Waybill: trail_broken", "A test alert from Waybill"]


@pytest.mark.slow
@pytest.mark.parametrize("status", [400, 500])
def test_alerts_that_are_always_refused_let_the_rest_by_and_are_shown(world, service, status):
    service.status = lambda call: status if "Poison" in call.text else 200
    good = [f"Good{number}" for number in range(7)]
    for text in ["Poison1", "Poison2", *good]:
        note(text)
    world.run(2 * MINUTE)
    assert senders(service) == good
    page = world.visitor("admin").read("/system/")
    assert page.count("would not take this alert") == 2
    assert WARNING not in page


@pytest.mark.slow
def test_a_new_alert_does_not_wait_out_the_backoff_of_a_refused_one(world, service):
    service.status = lambda call: 400 if "Poison" in call.text else 200
    note("Poison")
    world.run(HOUR, every=5 * MINUTE)
    note("Good")
    world.work()
    assert senders(service) == ["Good"]


@pytest.mark.slow
@pytest.mark.parametrize("status", [401, 503])
def test_a_channel_that_is_down_loses_nothing_and_keeps_its_order(world, service, status):
    service.status = lambda call: status
    for text in "ABCD":
        note(text)
        world.run(HOUR, every=15 * MINUTE)
    service.status = lambda call: 200
    note("E")
    world.run(MINUTE, every=MINUTE)
    assert senders(service) == list("ABCDE")


@pytest.mark.slow
def test_an_outage_is_not_announced_after_its_recovery(world, service):
    service.status = lambda call: 500 if call.json["title"] == "Wallet is down" else 200
    go_down(world)
    recover(world)
    service.status = lambda call: 200
    world.run(10 * MINUTE, every=5 * MINUTE)
    assert service.titles() == ["Wallet has recovered"]
    assert "It was over before" in world.visitor("admin").read("/system/")


@pytest.mark.parametrize("mishap", ["queued", "failed", "died"])
def test_a_clock_that_ran_fast_holds_no_alert(world, service, monkeypatch, mishap):
    now = timezone.now()
    world.clock.move_to(now + 7 * HOUR)
    note("Early")
    if mishap == "failed":
        service.status = lambda call: 503
        outbox.drain(0)
    elif mishap == "died":
        with monkeypatch.context() as patch, suppress(SystemExit):
            patch.setattr(Apprise, "notify", lambda *args, **kwargs: sys.exit())
            outbox.drain(0)
    world.clock.move_to(now)
    service.status = lambda call: 200
    world.work()
    assert senders(service) == ["Early"]


def test_a_heartbeat_from_the_future_is_no_sign_of_life(world, settings):
    now = timezone.now()
    world.clock.move_to(now + 7 * HOUR)
    heartbeat("commands")
    world.clock.move_to(now)
    world.advance(3 * MINUTE)
    assert "commands" in Heartbeat.silent_queues(timezone.now())
    assert "Background work stopped" in world.visitor("support").read("/")
    heartbeat("commands")
    assert "Background work stopped" not in world.visitor("support").read("/")
