"""A fault that did nothing would pass unnoticed."""

import time
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.faults.harness.services import Relay
from tests.support.sandbox import Sandbox, SandboxError

DISCOVERY = "/oidc/.well-known/openid-configuration"


def status(url):
    return httpx.get(url + DISCOVERY, trust_env=False).status_code


def test_an_absent_server_refuses_connections_and_then_returns(sandbox):
    with Relay(httpx.URL(sandbox.url).port) as relay:
        assert status(relay.url) == 200
        with relay.absent(), pytest.raises(httpx.ConnectError):
            status(relay.url)
        assert status(relay.url) == 200


def test_a_fault_ends_when_its_time_is_up(sandbox):
    sandbox.fault("html", "/oidc/", times=None, lasts=5)
    sandbox.advance(4)
    assert status(sandbox.url) == 502
    sandbox.advance(1)
    assert status(sandbox.url) == 200


@pytest.mark.slow
def test_a_sandbox_in_real_time_works_unasked(tmp_path):
    with Sandbox.start(tmp_path, real_time=True) as sandbox:
        sandbox.reset(datetime.now(UTC))
        assert sandbox.deliveries() == []
        sandbox.traffic(per_minute=600)
        time.sleep(0.5)
        assert len(sandbox.ledger()["entries"]) >= 4
        with pytest.raises(SandboxError, match="real time"):
            sandbox.advance(timedelta(hours=1))
