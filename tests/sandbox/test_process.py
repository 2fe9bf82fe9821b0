import re
import signal
import subprocess
import sys
import time

import httpx
import pytest

from tests.sandbox.api import DAY, HOUR, MINUTE, START, Api, at, column
from tests.support.sandbox import ROOT, Sandbox, SandboxError


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Sandbox.start(tmp_path_factory.mktemp("demo"), demo=True) as sandbox:
        yield sandbox


@pytest.fixture
def ids(demo):
    return {each["name"]: each["id"] for each in demo.info()["endpoints"]}


@pytest.mark.slow
def test_it_prints_one_line_stops_quietly_and_keeps_its_state(tmp_path):
    command = [sys.executable, "-m", "sandbox", "--port", "0", "--data-dir", tmp_path]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            ready = process.stdout.readline()
            assert re.fullmatch(r"Sandbox ready at http://127\.0\.0\.1:\d+\n", ready)
            first = Sandbox(ready.split()[-1])
            first.reset(START)
            first.handler(mode=502)
            first.emit()
            token, rows = first.tokens("support")["access_token"], first.deliveries()
            first.close()
        finally:
            process.send_signal(signal.SIGTERM)
        assert (*process.communicate(), process.returncode) == ("", "", 0)

    with (
        Sandbox.start(tmp_path) as second,
        httpx.Client(base_url=second.url, trust_env=False) as http,
    ):
        assert (second.client_secret, second.now()) == (first.client_secret, START)
        assert Api(second, http).walk(bearer=token) == rows
        second.advance(MINUTE)
        [row] = second.deliveries()
        assert (row["attempt"], row["response_status"]) == (2, 502)


def test_the_demo_has_a_month_of_history(demo, ids):
    rows = [row for endpoint in ids.values() for row in demo.deliveries(endpoint)]
    assert 9_000 < len(rows) < 11_000
    assert demo.now() - at(rows[0]) > 29 * DAY
    excerpts = " ".join(filter(None, column(rows, "response_body_excerpt")))
    assert all(leak in excerpts for leak in ("qr_payload", "123-4-56789-0", "ไม่พบ"))
    actions = demo.actions()
    assert {"webhook.delivery.resend", "withdrawal.approved"} <= set(column(actions, "action"))
    assert any(len(action.get("review", ())) == 3 for action in actions)


def test_each_demo_endpoint_is_in_its_own_state(demo, ids):
    wallet, orders, accounting, payouts = (demo.endpoint(each) for each in ids.values())
    assert list(ids) == ["Wallet", "Orders", "Accounting", "Payouts"]
    assert wallet["warnings"] == orders["warnings"] == []
    flaky = demo.deliveries(ids["Orders"])
    assert column(flaky, "attempt").count(2) > 300
    assert "response_timeout" in column(flaky, "error")
    assert (accounting["enabled"], accounting["warnings"]) == (True, [6, 12])
    assert demo.deliveries(ids["Accounting"])[-10]["response_status"] == 301
    assert round((demo.now() - payouts["disabled_at"]) / HOUR) == 10
    with pytest.raises(SandboxError, match="real time"):
        demo.advance(HOUR)


def test_resending_a_lost_demo_deposit_credits_it_over_the_wire(demo, ids):
    wallet = ids["Wallet"]
    before = demo.ledger(wallet)["processed"]
    failed = [row for row in demo.deliveries(wallet) if row["status"] == "failed"]
    lost = [row for row in failed if row["event_id"] not in before]
    assert len(lost) >= 5
    assert all(5 * DAY < demo.now() - at(row) < 28 * DAY for row in lost)
    with httpx.Client(base_url=demo.url, trust_env=False) as http:
        path = f"/v1/bo/webhooks/{wallet}/deliveries/{lost[0]['id']}/resend"
        Api(demo, http).post(path).raise_for_status()
    event_id, deadline = lost[0]["event_id"], time.monotonic() + 10
    while event_id not in (ledger := demo.ledger(wallet))["processed"]:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert [
        entry["amount"] > 0 for entry in ledger["entries"] if entry["event_id"] == event_id
    ] == [True]
    assert any(event_id in webhook["body"] for webhook in demo.webhooks())


@pytest.mark.slow
def test_the_demo_catches_up_on_the_time_that_it_missed(tmp_path):
    with Sandbox.start(tmp_path) as earlier:
        earlier.reset(earlier.now() - 5 * DAY)
        earlier.emit(poison=500)
    with Sandbox.start(tmp_path, demo=True) as later:
        first, *since = later.deliveries()
        assert (first["status"], first["attempt"]) == ("failed", 11)
        assert later.now() - at(since[-1]) < 2 * HOUR
