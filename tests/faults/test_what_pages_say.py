from datetime import timedelta

import pytest

from dashboard.tasks import heartbeat
from tests.support import programs
from tests.support.world import MINUTE

PAGES = ["/", "/deliveries/", "/replays/"]


@pytest.mark.parametrize("page", PAGES)
def test_pages_say_when_nothing_reaches_the_workers(world, page):
    support = world.visitor("support")
    heartbeat("commands")
    world.advance(MINUTE / 2)
    assert "Background work stopped" not in support.read(page)
    world.advance(MINUTE / 2)
    assert "check Redis, beat and the workers" in support.read(page)
    heartbeat("commands")
    assert "Background work stopped" not in support.read(page)


@pytest.mark.parametrize("page", PAGES)
def test_pages_say_that_the_gateway_is_away_before_their_data_is_stale(world, settings, page):
    support, one_pass = world.visitor("support"), timedelta(seconds=10)
    world.sandbox.emit()
    world.sync()
    settings.GATEWAY_URL = f"http://127.0.0.1:{programs.free_port()}"
    world.run(one_pass)
    assert "The gateway could not be reached." in support.read(page)
    settings.GATEWAY_URL = world.sandbox.url
    world.run(one_pass)
    assert "could not be reached" not in support.read(page)
