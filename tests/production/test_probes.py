import json
import re
import subprocess

import pytest
import yaml
from django.db import OperationalError, connection
from django.db.migrations.recorder import MigrationRecorder
from prometheus_client.parser import text_string_to_metric_families

from accounts import people
from accounts.models import SYSTEM
from dashboard.alerts import outbox
from dashboard.tasks import heartbeat
from tests.production.shell import COMPLETE
from tests.support import programs
from tests.support.demo import clean_environment
from tests.support.sandbox import ROOT
from tests.support.world import MINUTE, waybill

RULES = ROOT / "deploy/alerts.yml"


@pytest.fixture
def scrape(world, settings):
    settings.METRICS_TOKEN = "open-sesame"

    def scrape():
        reply = world.visitor().get("/metrics", headers={"Authorization": "Bearer open-sesame"})
        return {each.name: each for each in text_string_to_metric_families(reply.content.decode())}

    return scrape


def values(family):
    return [sample.value for sample in family.samples]


def test_check_deploy_is_clean_behind_https(tmp_path):
    env = clean_environment(tmp_path, **COMPLETE, BASE_URL="https://waybill.example.com")
    done = waybill("check", "--deploy", "--fail-level", "DEBUG", env=env, cwd=tmp_path)
    # The two that are silenced ask for HSTS on hosts that are not Waybill's.
    assert done.stdout == "System check identified no issues (2 silenced).\n"


def test_probes_answer_by_plain_http_at_any_address_and_pages_do_not(client, settings, db):
    settings.SECURE_SSL_REDIRECT = True
    for path in ("/healthz", "/readyz"):
        reply = client.get(path, headers={"Host": "10.1.2.3:8000"})
        assert (reply.status_code, reply["Cache-Control"]) == (200, "no-store")
    assert client.get("/metrics", headers={"Host": "10.1.2.3:8000"}).status_code == 403
    assert client.get("/", headers={"Host": "10.1.2.3:8000"}).status_code == 400
    assert client.get("/").status_code == 301


def test_it_is_alive_but_not_ready_while_a_migration_waits(client, db):
    MigrationRecorder(connection).record_unapplied("sessions", "0001_initial")
    assert b"waybill migrate" in client.get("/readyz").content
    assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]


def test_it_is_alive_but_not_ready_without_its_database(client, db):
    def refuse(*args):
        raise OperationalError

    with connection.execute_wrapper(refuse):
        assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]


def test_metrics_show_waybill_itself_going_silent(world, scrape, settings):
    for queue in settings.TASK_QUEUES:
        heartbeat(queue)
    assert values(scrape()["waybill_queue_silent"]) == [0, 0, 0]
    assert values(scrape()["waybill_mirror_connected"]) == [1]

    delivery = world.failed_delivery()
    world.resend(world.stepped_up("support"), delivery)
    world.advance(3 * MINUTE)
    heartbeat("mirror")
    people.disconnect_mirror(SYSTEM)
    found = scrape()
    assert values(found["waybill_queue_silent"]) == [1, 0, 1]
    assert values(found["waybill_mirror_connected"]) == [0]
    assert values(found["waybill_commands_oldest_seconds"]) == [180]


def test_the_alerts_of_a_channel_that_was_removed_are_not_waiting(world, scrape, settings):
    settings.ALERT_URLS = "json://127.0.0.1:9/one json://127.0.0.1:9/two"
    outbox.queue_test(world.person("admin"))
    assert values(scrape()["waybill_alerts_unsent"]) == [2]
    settings.ALERT_URLS = "json://127.0.0.1:9/one"
    assert values(scrape()["waybill_alerts_unsent"]) == [1]


def test_the_rules_use_real_metrics_and_the_docs_list_them_all(scrape):
    names = set(scrape())
    assert set(re.findall(r"waybill_\w+", RULES.read_text())) <= names
    page = (ROOT / "docs/operations.md").read_text()
    assert [name for name in names if f"`{name.removeprefix('waybill_')}`" not in page] == []


def promtool(*arguments):
    done = subprocess.run([programs.find("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_promtool_accepts_the_examples():
    promtool("check", "config", "--syntax-only", ROOT / "deploy/prometheus.yml")
    promtool("check", "rules", RULES)


CALM = {
    'up{job="waybill"}': 1,
    'waybill_queue_silent{queue="chores"}': 0,
    'waybill_feed_stale{feed="actions"}': 0,
    'waybill_endpoint_state{endpoint="whep_A",state="down"}': 0,
    'waybill_endpoint_disable_timestamp_seconds{endpoint="whep_A"}': 3600,
    "waybill_mirror_connected": 1,
    "waybill_alerts_oldest_seconds": 5,
    "waybill_commands_oldest_seconds": 5,
    "waybill_audit_broken": 0,
}
TROUBLES = [
    ("up", 1, []),
    ("up", 0, ["WaybillUnreachable"]),
    ("up", "_", ["WaybillUnreachable"]),
    ("queue_silent", 1, ["WaybillSilent"]),
    ("feed_stale", 1, ["WaybillFeedStale"]),
    ("endpoint_state", 1, ["WebhookEndpointOutage", "WebhookEndpointNearDisable"]),
    ("mirror_connected", 0, ["WaybillMirrorDisconnected"]),
    ("alerts_oldest", 900, ["WaybillAlertsStuck"]),
    ("commands_oldest", 2000, ["WaybillCommandStuck"]),
    ("audit_broken", 1, ["WaybillAuditTrailBroken"]),
]


def test_each_rule_fires_for_its_own_trouble_and_no_other(tmp_path):
    def case(metric, value, alerts):
        series = [
            {"series": name, "values": f"{value if metric in name else calm} " * 20}
            for name, calm in CALM.items()
        ]
        firing = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "15m",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts],
        }
        return {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}

    cases = {"rule_files": [str(RULES)], "tests": [case(*trouble) for trouble in TROUBLES]}
    (tmp_path / "cases.yml").write_text(json.dumps(cases))
    promtool("test", "rules", tmp_path / "cases.yml")
    groups = yaml.safe_load(RULES.read_text())["groups"]
    tried = {name for *_, alerts in TROUBLES for name in alerts}
    assert tried == {rule["alert"] for group in groups for rule in group["rules"]}
