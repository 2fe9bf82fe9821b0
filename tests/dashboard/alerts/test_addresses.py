"""A channel is identified by its address, and not by its position in ALERT_URLS."""

import base64

import pytest
from django.apps import apps
from django.core import checks
from django.utils import timezone

from dashboard.models import Alert
from deliveries import notices
from deliveries.models import Incident, Notice
from tests.support.alerts import go_down, send_test
from tests.support.world import MINUTE

TEST = "A test alert from Waybill"


@pytest.fixture
def url(service):
    return lambda path, login="": f"json://{login}{service.address}/{path}"


@pytest.fixture
def queued_for_b(world, settings, service, url):
    settings.ALERT_URLS = f"{url('a')} {url('b')}"
    service.status = lambda call: 503 if call.path == "/b" else 200
    send_test(world)
    service.status = lambda call: 200


@pytest.mark.parametrize("paths", ["ba", "cba", "b", "bab", "acb"])
def test_the_order_does_not_matter(world, settings, service, url, queued_for_b, paths):
    settings.ALERT_URLS = ", ".join(map(url, paths))
    settings.SECRET_KEY = "rotated" * 9
    world.run(MINUTE, every=MINUTE / 2)
    assert [call.path for call in service.calls] == ["/a", "/b"]


def test_the_same_url_twice_is_one_channel(world, settings, service, url):
    settings.ALERT_URLS = f"{url('a?+x=1&+y=2')} {url('a/?+y=2&+x=1')} {url('a?+x=2')}"
    send_test(world)
    assert sorted(call.headers["x"] for call in service.calls) == ["1", "2"]


def test_urls_that_differ_only_by_password_each_get_the_alert(world, settings, service, url):
    settings.ALERT_URLS = f"{url('a', 'api:one@')} {url('a', 'api:two@')}"
    send_test(world)
    assert len({call.headers["Authorization"] for call in service.calls}) == 2


def test_a_corrected_password_keeps_its_queue_and_is_never_stored(world, settings, service, url):
    right = "Basic " + base64.b64encode(b"ops:right-secret").decode()
    service.status = lambda call: 200 if call.headers["Authorization"] == right else 401
    settings.ALERT_URLS = url("path-secret", "ops:wrong-secret@")
    send_test(world)
    settings.ALERT_URLS = url("path-secret?rto=9", "ops:right-secret@")
    world.work()
    assert service.titles("/path-secret") == [TEST]
    rows = [list(model.objects.values()) for model in apps.all_models["dashboard"].values()]
    assert "secret" not in str(rows)

    settings.ALERT_URLS = url("path-secret", "ops:another@")
    assert "Not tried yet" in world.visitor("admin").read("/system/")


def test_a_replaced_channels_alerts_are_shown_and_go_if_it_returns(
    world, settings, service, url, queued_for_b
):
    settings.ALERT_URLS = f"{url('a')} {url('c')}"
    world.run(MINUTE, every=MINUTE)
    assert [call.path for call in service.calls] == ["/a"]
    admin = world.visitor("admin")
    assert f"{TEST} JSON: Its channel is no longer in ALERT_URLS." in admin.read("/system/")

    settings.ALERT_URLS = url("b")
    world.work()
    assert service.titles("/b") == [TEST]
    assert "not sent" not in admin.read("/system/")


def test_a_command_with_no_urls_queues_for_the_workers_channels(world, settings, service, url):
    settings.ALERT_URLS = url("a")
    world.work()
    settings.ALERT_URLS = ""
    notices.give(Notice.Kind.TEST, "in a shell", by="Anong")
    world.work()  # now the workers have none either
    notices.give(Notice.Kind.TEST, "with no channel", by="Anong")
    settings.ALERT_URLS = url("a")
    world.work()
    assert service.titles("/a") == [TEST]


def test_alerts_queued_by_position_go_once_to_their_channel(world, settings, service, url):
    now = timezone.now()
    notice = Notice.objects.create(key="test:old", kind="test", at=now, data={"by": "Anong"})
    for position, sent_at in enumerate([now, None, None, None, None]):
        Alert.objects.create(notice=notice, position=position, sent_at=sent_at, next_try_at=now)
    world.work()  # with no ALERT_URLS
    settings.ALERT_URLS = " ".join(map(url, "abab"))
    world.run(MINUTE, every=MINUTE / 2)
    assert [call.path for call in service.calls] == ["/b"]
    assert world.visitor("admin").read("/system/").count("no longer in ALERT_URLS") == 1


@pytest.mark.parametrize(
    ("bad", "hint"), [("msteams://a/b/s3cret", "workflows://"), ("nope://s3cret", "mailtos://")]
)
def test_the_settings_check_names_a_bad_url_by_its_number(settings, url, bad, hint):
    settings.ALERT_URLS = f"{url('a')} {bad}"
    [error] = checks.run_checks(tags=["alerts"], include_deployment_checks=True)
    assert "number 2" in error.msg
    assert hint in error.hint
    assert "s3cret" not in str(error)


def test_the_hints_example_is_a_url_that_passes_the_check(settings):
    settings.ALERT_URLS = "nonsense"
    [error] = checks.run_checks(tags=["alerts"], include_deployment_checks=True)
    settings.ALERT_URLS = error.hint.split()[-1]
    assert checks.run_checks(tags=["alerts"], include_deployment_checks=True) == []


@pytest.mark.parametrize("typo", ["pagerduty:/key@api", "pagerduty//key@api", "pagerduty:key@api"])
def test_a_mistyped_url_is_named_and_never_joins_another(world, settings, service, url, typo):
    settings.ALERT_URLS = f"{url('a')} {typo},"
    send_test(world)
    assert [call.path for call in service.calls] == ["/a"]
    [error] = checks.run_checks(tags=["alerts"], include_deployment_checks=True)
    assert "number 2" in error.msg


def test_a_channel_corrected_during_an_outage_hears_of_it_once(world, settings, service, url):
    service.status = lambda call: 401 if call.path == "/wrong" else 200
    settings.ALERT_URLS = url("wrong")
    go_down(world)
    incident = Incident.objects.get().get_absolute_url()
    assert "Not sent to any channel" in world.visitor("support").read(incident)
    settings.ALERT_URLS = url("right") + ","
    world.run(2 * MINUTE, every=MINUTE)
    assert service.titles("/right") == ["Wallet is down"]
    assert "Not sent to any channel" not in world.visitor("support").read(incident)


def test_the_first_channel_hears_that_the_gateway_cannot_be_read(world, settings, service, url):
    world.sandbox.fault("status", "/deliveries", status=403, times=None)
    world.run(4 * MINUTE, every=MINUTE)
    settings.ALERT_URLS = url("a")
    world.run(2 * MINUTE, every=MINUTE)
    assert service.titles("/a") == ["Waybill can't see the gateway"]
