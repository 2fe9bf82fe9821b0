import httpx
import pytest

from tests.auditlog import trails
from tests.sandbox.api import Api


@pytest.fixture
def ten_entries(transactional_db):
    trails.ten_entries()


@pytest.fixture
def back_office(world):
    """The gateway's API, used with no Waybill in between."""
    with httpx.Client(base_url=world.sandbox.url, trust_env=False) as http:
        yield Api(world.sandbox, http)
