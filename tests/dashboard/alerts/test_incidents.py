"""A service that keeps incidents gets one for each outage, and it closes."""

import re
import uuid

import pytest
from django.utils import timezone

from accounts import credentials
from deliveries import notices
from deliveries.models import DoubleCredit, Incident, Notice, Replay
from tests.support import recovery
from tests.support.alerts import go_down, recover, send_test
from tests.support.world import HOUR, MINUTE, environment, waybill

Kind = Notice.Kind

PAGERDUTY = "pagerduty://routingkey@apikey"
GENIES = ["opsgenie://apikey", "jira://apikey"]


def events(service):
    """Returns what PagerDuty received, with incidents numbered in the order that they opened."""
    keys = list(dict.fromkeys(call.json["dedup_key"] for call in service.calls))
    return [(c.json["event_action"], keys.index(c.json["dedup_key"])) for c in service.calls]


def requests(service):
    return [call.path.partition("/v2/")[2] for call in service.calls]


@pytest.fixture
def tell(world):
    """Returns a function that raises a notice about the endpoint and sends the due alerts."""
    world.sandbox.emit()
    world.work()

    def tell(kind, incident=None, **data):
        facts = {"health": world.health, "damage": world.endpoint.damage, "since": timezone.now()}
        notices.give(kind, uuid.uuid4(), endpoint=world.endpoint, incident=incident, **facts | data)
        world.work()

    return tell


def past_incident(world):
    times = dict.fromkeys(["began_at", "opened_at", "recovered_at", "closed_at"], timezone.now())
    return Incident.objects.create(endpoint=world.endpoint, worst_state="down", **times)


@pytest.mark.slow
def test_pagerduty_gets_one_incident_for_each_outage_and_each_is_resolved(world, settings, service):
    settings.ALERT_URLS = PAGERDUTY
    go_down(world)
    world.run(7 * HOUR, every=HOUR)
    recover(world)
    assert events(service) == [("trigger", 0), ("trigger", 0), ("resolve", 0)]
    summaries = [call.json["payload"]["summary"].splitlines() for call in service.calls[:2]]
    assert [lines[0] for lines in summaries] == ["Wallet is down"] * 2
    assert "6 hours" in summaries[1][1]

    go_down(world)
    recover(world)
    assert events(service)[3:] == [("trigger", 1), ("resolve", 1)]


@pytest.mark.slow
@pytest.mark.parametrize("url", GENIES)
def test_opsgenie_and_jira_get_one_alert_with_a_note_and_it_closes(world, settings, service, url):
    settings.ALERT_URLS = url + "/#payments/@somchai?action=new&entity=shop&alias=always"
    go_down(world)
    world.run(7 * HOUR, every=HOUR)
    recover(world)
    assert requests(service) == ["alerts", "alerts/id-1/notes", "alerts/id-1/close"]
    opened, note, closed = (call.json for call in service.calls)
    assert (opened["message"], len(opened["responders"])) == ("Wallet is down", 2)
    assert opened["alias"] != "always"
    assert "6 hours" in note["note"].splitlines()[0]
    assert "Wallet has recovered" in closed["note"]


@pytest.mark.slow
def test_another_process_closes_what_this_one_opened(world, settings, service, tell, tmp_path):
    settings.ALERT_URLS = GENIES[0]
    incident = past_incident(world)
    tell(Kind.DOWN, incident)
    facts = {"health": world.health, "damage": world.endpoint.damage}
    notices.give(Kind.ALL_CLEAR, "now", endpoint=world.endpoint, incident=incident, **facts)
    script = (
        "from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP as hosts\n"
        f"hosts.update(dict.fromkeys(hosts, 'http://{service.address}/v2/alerts'))\n"
        "from dashboard.alerts import outbox\n"
        "outbox.drain(0)"
    )
    env = environment(ALERT_URLS=GENIES[0], SECRET_KEY="rotated" * 9, WAYBILL_DATA_DIR=tmp_path)
    result = waybill("shell", "-c", script, env=env)
    assert requests(service) == ["alerts", "alerts/id-1/close"], result.stderr


@pytest.mark.parametrize("url", GENIES)
def test_a_test_alert_and_a_replay_request_are_really_sent(world, settings, service, url):
    world.sandbox.emit(poison=410)
    world.advance(HOUR)
    world.sandbox.emit()
    world.run(2 * HOUR, every=HOUR)
    settings.ALERT_URLS = url
    send_test(world)
    send_test(world)
    replay = recovery.ask(world)
    world.work()
    assert [call.json["message"] for call in service.calls] == [
        *["A test alert from Waybill"] * 2,
        "A replay on Wallet is waiting for a lead",
    ]
    assert len({call.json["alias"] for call in service.calls}) == 3

    Replay.objects.filter(pk=replay.pk).update(state=Replay.State.REJECTED)
    world.run(MINUTE, every=MINUTE / 2)
    assert requests(service)[3:] == ["alerts/id-3/close"]


@pytest.mark.slow
@pytest.mark.parametrize("url", [PAGERDUTY, *GENIES])
def test_the_end_of_what_was_never_opened_pages_no_one_and_is_shown(world, settings, service, url):
    go_down(world)
    settings.ALERT_URLS = url
    recover(world)
    assert service.calls == []
    page = world.visitor("admin").read("/system/")
    assert re.search("not sent.*Wallet has recovered.*no incident to close", page)
    assert "Not tried yet" in page
    send_test(world)
    assert len(service.calls) == 1


@pytest.mark.slow
def test_a_rejected_signature_and_the_outage_that_follows_are_one(world, settings, service):
    settings.ALERT_URLS = PAGERDUTY
    go_down(world, mode=401)
    recover(world)
    assert events(service) == [("trigger", 0), ("trigger", 0), ("resolve", 0)]


def test_each_topic_has_its_own_incident(world, settings, service, tell):
    settings.ALERT_URLS = PAGERDUTY + "?action=resolve&dedup=always"
    one, two = past_incident(world), past_incident(world)
    tell(Kind.DOWN, one)
    tell("a_kind_from_the_future", two)
    tell("a_kind_from_the_future", one)
    tell(Kind.EXPIRING, one, is_blind=False, events=1, expires_at=timezone.now())
    tell("endpoint_removed", two)
    tell(Kind.ALL_CLEAR, one)
    triggers = [("trigger", number) for number in (0, 1, 0, 2)]
    assert events(service) == [*triggers, ("resolve", 1), ("resolve", 0)]


def test_each_unread_period_is_resolved(world, settings, service, tell):
    settings.ALERT_URLS = PAGERDUTY
    for _ in range(2):
        tell(Kind.MIRROR_STALE, feeds=["actions"])  # the next check resolves this
    assert events(service) == [("trigger", 0), ("resolve", 0), ("trigger", 1), ("resolve", 1)]


def test_a_lapsed_sign_in_is_resolved_by_connecting_again(world, settings, service, hook):
    settings.ALERT_URLS += f" {PAGERDUTY}"
    world.work()
    credentials.of_mirror().update(lapsed_at=timezone.now())
    world.run(MINUTE / 3)
    assert events(service) == [("trigger", 0)]
    world.connect_mirror()
    world.run(MINUTE / 3)
    assert events(service) == [("trigger", 0), ("resolve", 0)]
    assert hook.titles == ["The mirror's sign-in has lapsed"]


def test_a_double_credit_is_resolved_by_settling_it(world, settings, service, tell):
    settings.ALERT_URLS = PAGERDUTY
    world.endpoint.double_credits.create(event_id="evt_1", source="test", found_at=timezone.now())
    tell(Kind.DOUBLE_CREDIT, event="evt_1")
    assert events(service) == [("trigger", 0)]
    DoubleCredit.objects.update(settled_at=timezone.now(), settled_by=world.person("lead"))
    world.run(MINUTE / 3)
    assert events(service) == [("trigger", 0), ("resolve", 0)]


@pytest.mark.slow
def test_a_retry_opens_with_the_same_key_and_the_resolve_waits_for_it(world, settings, service):
    settings.ALERT_URLS = PAGERDUTY
    service.status = lambda call: 503
    go_down(world)
    recover(world)
    service.status = lambda call: 202
    world.run(10 * MINUTE, every=5 * MINUTE)
    assert events(service) == [("trigger", 0), ("resolve", 0)]
    assert len({call.json["dedup_key"] for call in service.refused + service.calls}) == 1


@pytest.mark.parametrize(
    "url",
    [
        "amonit://token@instance",
        "firehydrant://token",
        "goalert://host.invalid/00000000-0000-4000-8000-000000000000",
        "ilert://key",
        "incidentio://source/token",
        "opsimate://key@host.invalid",
        "pagertree://int_1234567",
        "signl4://secret",
        "splunk://routing@apikey",
        "squadcast://key",
        "teampager://1234567890/tpwh_secret",
    ],
)
def test_the_other_paging_services_resolve_by_the_same_key(world, settings, service, tell, url):
    settings.ALERT_URLS = url
    incident = past_incident(world)
    tell(Kind.DOWN, incident)
    tell(Kind.ALL_CLEAR, incident)
    opened, closed = (call.text for call in service.calls)
    assert re.search(r"waybill-\w{32}", opened)[0] in closed
    ending = r'(?i)"(resolved?|recovery|closed?)"|action=close'
    assert (bool(re.search(ending, opened)), bool(re.search(ending, closed))) == (False, True)
