import json
import signal
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from tests.production.shell import build_wheel
from tests.support import programs
from tests.support.demo import clean_environment, demo
from tests.support.world import waybill

ROOT = Path(__file__).parents[2]


def read_as(person, running, path):
    with httpx.Client(follow_redirects=True) as browser:
        return browser.post(browser.get(running.url + path).url, data={"person": person}).text


@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_stops_on_ctrl_c_and_keeps_its_data(tmp_path):
    site, folder = tmp_path / "site", tmp_path / "empty"
    build_wheel(ROOT, tmp_path).extractall(site)
    (site / "config/static/only-in-the-wheel.txt").write_text("here")
    folder.mkdir()
    # A real installation's settings, which the demo must not touch.
    (folder / ".env").write_text("DATABASE_URL=postgres://127.0.0.1:9/real\n")
    real = {"PYTHONPATH": site, "REDIS_URL": "redis://127.0.0.1:9"}

    with demo(folder, **real) as first:
        assert first.printed.count(" lead\n") == 2
        assert httpx.get(f"{first.url}/static/only-in-the-wheel.txt").text == "here"
        endpoints = first.sandbox.info()["endpoints"]
        env = clean_environment(
            folder,
            WAYBILL_DATA_DIR=folder / "data/demo",
            GATEWAY_URL=first.sandbox.url,
            GATEWAY_ENDPOINTS=",".join(each["id"] for each in endpoints),
        )

        def states():
            found = json.loads(waybill("status", "--json", env=env).stdout)
            is_read = all(feed["complete_since"] for feed in found["feeds"])
            judged = [(each["state"], each["warning_hours"]) for each in found["endpoints"]]
            # An endpoint is judged only once its feed is fresh too, which can be a pass later.
            return is_read and "unknown" not in dict(judged) and judged

        wallet, orders, accounting, payouts = programs.wait_until(states, 60)
        assert (wallet, accounting, payouts[0]) == (("healthy", 0), ("down", 12), "disabled")
        assert orders == ("degraded", 0)
        oldest = first.sandbox.deliveries(endpoints[0]["id"])[0]
        read_as("support", first, "/")
        first.process.send_signal(signal.SIGINT)
        assert first.process.wait(30) == 0
    assert not any(
        programs.is_listening(urlsplit(url).port) for url in (first.url, first.sandbox.url)
    )

    with demo(folder, **real) as second:
        assert second.sandbox.deliveries(endpoints[0]["id"])[0] == oldest
        assert "Mali Sommut signed in" in read_as("auditor", second, "/audit/?source=waybill")
    assert (folder / "errors.log").read_text() == ""
    assert [path.name for path in (folder / "data").iterdir()] == ["demo"]
