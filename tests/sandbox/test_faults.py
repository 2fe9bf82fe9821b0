import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.sandbox.api import ACTIONS, DELIVERIES, START, column, refusal
from tests.support.programs import wait_until


def test_a_fault_waits_for_its_path_method_and_turn(sandbox, api):
    sandbox.fault("status", method="POST", status=400)
    sandbox.fault("status", "/deliveries", skip=1, times=2, status=503)
    assert api.get(ACTIONS).is_success
    assert [api.get().status_code for _ in range(4)] == [200, 503, 503, 200]


def test_a_lasting_fault_ends_when_cleared(sandbox, api):
    sandbox.fault("status", times=None, status=429, retry_after=7)
    for _ in range(3):
        error = api.get().json()["error"]
        assert (error["retryable"], error["retry_after_seconds"]) == (True, 7)
    sandbox.clear_faults()
    assert api.get().is_success


def test_a_proxys_page_and_a_raw_reply(sandbox, api, http):
    sandbox.fault("html", "/oidc")
    sandbox.fault("html", status=200)
    sandbox.fault("raw", body='{"data": [', status=206, content_type="text/plain")
    assert http.get("/oidc/.well-known/jwks.json").status_code == 502
    assert api.get().raise_for_status().text.startswith("<html>")
    raw = api.get()
    assert (raw.status_code, raw.text, raw.headers["Content-Type"]) == (
        206,
        '{"data": [',
        "text/plain",
    )


@pytest.mark.parametrize(("kind", "carried_out"), [("drop", 0), ("drop_reply", 1)])
def test_a_dropped_connection(sandbox, api, delivered, kind, carried_out):
    sandbox.fault(kind)
    with pytest.raises(httpx.RemoteProtocolError):
        api.resend(delivered, key="k")
    assert len(sandbox.commands()) == carried_out
    assert api.resend(delivered, key="k").is_success
    assert len(sandbox.commands()) == 1
    assert column(sandbox.calls(), "status") == [None, 200]


@pytest.mark.parametrize(("kind", "carried_out"), [("hang", 0), ("slow_reply", 1)])
def test_a_slow_request_holds_up_nothing_else(sandbox, api, delivered, kind, carried_out):
    sandbox.fault(kind, seconds=1)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(api.resend, delivered)
        while not sandbox.calls():
            time.sleep(0.01)
        time.sleep(0.2)
        assert (len(sandbox.commands()), reply.done()) == (carried_out, False)
        assert reply.result().is_success


@pytest.fixture
def abandoned_resend(sandbox, api, http, delivered):
    sandbox.fault("hang", method="POST", seconds=600)
    http.timeout = httpx.Timeout(0.2)
    with pytest.raises(httpx.ReadTimeout):
        api.resend(delivered)
    wait_until(sandbox.calls)


@pytest.mark.usefixtures("abandoned_resend")
def test_a_hung_request_is_carried_out_when_it_is_released(sandbox):
    assert sandbox.commands() == []
    sandbox.release_hung()
    assert len(sandbox.commands()) == 1


@pytest.mark.usefixtures("abandoned_resend")
def test_a_hung_request_does_not_outlive_a_reset(sandbox):
    sandbox.reset(START)
    sandbox.release_hung()
    assert sandbox.requests() == []


def test_a_drip_outlasts_a_read_timeout_without_tripping_it(sandbox, api, http):
    sandbox.fault("drip", seconds=0.8)
    http.timeout = httpx.Timeout(0.6)
    response = api.get()
    assert response.json()["data"] == []
    assert response.elapsed.total_seconds() > 0.7


def test_cursors_can_loop(sandbox, api):
    sandbox.emit(5)
    sandbox.fault("cursor_loop", times=None)
    pages = [api.get(limit=1, cursor=cursor).json() for cursor in ("", "c1", "c2", "c1")]
    assert column(pages, "next_cursor") == ["c1", "c2", "c1", "c2"]
    assert pages[0]["data"] != pages[1]["data"] == pages[3]["data"]


def test_a_cursor_can_be_refused(sandbox, api):
    sandbox.emit(2)
    sandbox.fault("refuse_cursor")
    cursor = api.get(limit=1).json()["next_cursor"]
    assert refusal(api.get(cursor=cursor)) == (400, "invalid_cursor")
    assert api.get(cursor=cursor).is_success


def test_calls_are_noted(sandbox, api):
    api.get(limit=3)
    [call] = sandbox.calls(clear=True)
    assert call.pop("monotonic") > 0
    expected = {"method": "GET", "path": DELIVERIES, "query": {"limit": "3"}, "status": 200}
    assert call == expected | {"key": None, "at": START}
    assert sandbox.calls() == []
