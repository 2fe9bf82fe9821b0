from collections.abc import Iterator

import httpx
import pytest

from tests.sandbox.api import START, Api
from tests.support.sandbox import Record, Sandbox


@pytest.fixture(scope="session")
def sandbox_under_test(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Sandbox]:
    with Sandbox.start(tmp_path_factory.mktemp("sandbox")) as sandbox:
        yield sandbox


@pytest.fixture
def sandbox(sandbox_under_test: Sandbox) -> Sandbox:
    sandbox_under_test.reset(START)
    return sandbox_under_test


@pytest.fixture
def http(sandbox: Sandbox) -> Iterator[httpx.Client]:
    # There is no TLS here, and loading the trusted certificates would take most of a test's time.
    with httpx.Client(base_url=sandbox.url, trust_env=False, verify=False) as client:
        yield client


@pytest.fixture
def api(sandbox: Sandbox, http: httpx.Client) -> Api:
    return Api(sandbox, http)


@pytest.fixture
def delivered(sandbox: Sandbox) -> Record:
    sandbox.emit()
    return sandbox.deliveries()[-1]
