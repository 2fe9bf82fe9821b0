"""Every kind of outage has its time left, and its warning two hours before."""

import json
from datetime import datetime

import pytest

from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, START, words


@pytest.mark.parametrize(("mode", "has_succeeded"), [(410, True), (500, False), (410, False)])
def test_pages_alerts_status_and_metrics_count_down(world, hook, settings, mode, has_succeeded):
    world.sandbox.emit(int(has_succeeded))
    world.work()
    world.advance(MINUTE)
    world.sandbox.handler(mode=mode)
    world.sandbox.emit(3)
    world.run(3 * MINUTE, every=3 * MINUTE)
    disable_at = START + DAY + (MINUTE * (not has_succeeded))
    time = "tomorrow 10:00" if has_succeeded else "tomorrow 10:01"

    support = world.visitor("support")
    printed = " ".join(world.command("status").split())
    for text in (hook.alerts[0][1], support.read("/"), printed):
        assert f"Can be disabled from {time}. That leaves 23 h" in text
        assert ("so it could be sooner" in text) != has_succeeded
    assert "Auto-disable" in support.read("/deliveries/")
    [status] = json.loads(world.command("status", "--json"))["endpoints"]
    assert datetime.fromisoformat(status["disable_at"]) == disable_at
    settings.METRICS_TOKEN = "open-sesame"
    metrics = words(support.get("/metrics", headers={"Authorization": "Bearer open-sesame"}))
    gauge = metrics.partition(f'disable_timestamp_seconds{{endpoint="{ENDPOINT}"}} ')[2]
    assert float(gauge.split()[0]) == disable_at.timestamp()

    world.sandbox.emit(40)
    world.run(21 * HOUR, every=7 * HOUR)
    assert "Wallet can be disabled within two hours" not in hook.titles
    world.run(HOUR, every=HOUR)
    assert hook.titles[-1] == "Wallet can be disabled within two hours"
    assert "It can be disabled within two hours." in world.visitor("support").read("/deliveries/")


def test_a_410_that_a_success_followed_does_not_stand_for_the_outage_after_it(world, hook):
    world.work()
    world.sandbox.emit(poison=410)
    world.advance(1)
    world.sandbox.emit()
    world.run(MINUTE, every=MINUTE)
    world.sandbox.handler(mode=410)
    world.sandbox.emit()
    world.run(MINUTE, every=MINUTE)
    assert "Can be disabled from" in hook.alerts[-1][1]
