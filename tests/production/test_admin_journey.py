"""From the wheel to a resend, at a gateway unlike our defaults, by what doctor says alone."""

import json
import os
import re
import subprocess
import sys
import sysconfig
from contextlib import contextmanager

import httpx
import pytest

from tests.production.shell import build_wheel, press, submit
from tests.support import programs
from tests.support.sandbox import ENDPOINT, ROOT, Sandbox
from tests.support.world import words

pytestmark = pytest.mark.slow

PATIENCE = 120
UNLIKE_OUR_DEFAULTS = {
    "order": "oldest",
    "cursor_param": "starting_after",
    "attempt_means": "next",
    "log_envelope_key": "items",
    "action_fields": {"actor.id": "user.sub", "created_at": "meta.when"},
    "request_fields": {"status": "http_status"},
    "request_id_in": "body",
    "step_up_token": "id_token",
    "event_types_required": True,
}


class Installation:
    def __init__(self, folder, given):
        site, self.folder = folder / "site", folder / "empty"
        build_wheel(ROOT, folder / "dist").extractall(site)
        self.folder.mkdir()
        self.errors = folder / "errors.log"
        self.url = f"http://127.0.0.1:{programs.free_port()}"
        self.configure(given | {"BASE_URL": self.url, "WAYBILL_DATA_DIR": folder / "data"})
        # With -S no .pth file is read, so the checkout can't supply what the wheel lacks.
        self.command = [sys.executable, "-S", *programs.WAYBILL[1:]]
        path = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
        self.options = {"env": {"PYTHONPATH": path}, "cwd": self.folder, "text": True}

    def configure(self, settings):
        with (self.folder / ".env").open("a") as file:
            file.writelines(f"{name}={value}\n" for name, value in settings.items())

    def run(self, *arguments, **env):
        options = self.options | {"env": self.options["env"] | env, "timeout": PATIENCE}
        return subprocess.run([*self.command, *arguments], capture_output=True, **options)

    def obey_doctor(self, **env):
        """Runs the commands and sets the settings that its failing lines give."""
        done = self.run("doctor", **env)
        assert done.returncode == 1, done.stdout + done.stderr
        for command in re.findall(r"^fail .*\n +Run `waybill (\w+)`", done.stdout, re.MULTILINE):
            assert self.run(command).returncode == 0
        proposed = dict(re.findall(r"^([A-Z_]+)=(.*)", done.stdout, re.MULTILINE))
        self.configure(proposed)
        return proposed

    def passes_doctor(self, **env):
        done = self.run("doctor", **env)
        assert done.returncode == 0, done.stdout + done.stderr
        return re.findall(r"^pass +([^:]+):", done.stdout, re.MULTILINE)

    @contextmanager
    def serving(self):
        with (
            self.errors.open("a") as errors,
            programs.running(
                [*self.command, "serve"], stdout=subprocess.PIPE, stderr=errors, **self.options
            ) as server,
        ):
            assert self.url in server.stdout.readline(), self.errors.read_text()
            yield

    def sign_in(self, person):
        browser = httpx.Client(
            base_url=self.url, follow_redirects=True, timeout=PATIENCE, trust_env=False
        )
        return browser, words(press(browser, browser.get("/"), person))


def wait_for(browser, path, text):
    programs.wait_until(lambda: text in words(browser.get(path)), PATIENCE, repr(text))


@pytest.fixture
def gateway(tmp_path):
    with Sandbox.start(tmp_path / "sandbox", real_time=True) as sandbox:
        sandbox.reset(sandbox.now())
        sandbox.behave(**UNLIKE_OUR_DEFAULTS)
        sandbox.load(count=220, days=3, pending=12, pending_days=0.5)
        sandbox.load_actions(60)
        sandbox.load_requests(60)
        yield sandbox


def test_an_admin_gets_from_the_wheel_to_a_resend_by_doctors_advice(gateway, tmp_path):
    [event_id] = gateway.emit(poison=410)
    [lost] = programs.wait_until(
        lambda: [
            r for r in gateway.deliveries() if (r["event_id"], r["status"]) == (event_id, "failed")
        ]
    )
    gateway.poison(event_id, None)
    waybill = Installation(
        tmp_path,
        {
            "GATEWAY_URL": gateway.url,
            "GATEWAY_ENDPOINTS": ENDPOINT,
            "OIDC_ISSUER": gateway.issuer,
            "OIDC_CLIENT_ID": gateway.client_id,
            "OIDC_CLIENT_SECRET": gateway.client_secret,
        },
    )
    token = {"BO_OIDC_ACCESS_TOKEN": gateway.tokens("admin")["access_token"]}
    assert set(waybill.obey_doctor(**token)) == {
        "GATEWAY_ACTION_FIELDS",
        "GATEWAY_REQUEST_FIELDS",
        "GATEWAY_CURSOR_PARAM",
        "GATEWAY_ATTEMPT_MEANS",
    }
    assert "attempt numbers" in waybill.passes_doctor(**token)

    with waybill.serving():
        admin, welcome = waybill.sign_in("admin")
        grant = re.search(r"waybill (grant \S+ admin)", welcome)[1]
        assert waybill.run(*grant.split()).returncode == 0
        support, _ = waybill.sign_in("support")
        tick = re.findall(r'value="(\d+:support)"', admin.get("/people/").text)[-1]
        submit(admin, "/people/", "/people/", data={"ticks": tick, "shown": ""})
        submit(admin, "/system/", "/system/connect/")
        wait_for(admin, "/system/", "Every feed is complete and fresh")

        resend = f"/deliveries/{lost['id']}/resend/"
        command = press(support, submit(support, resend, resend), "support").url.path
        wait_for(support, command, "waiting for a step-up")
        # Only a refused command can show which token the gateway wants.
        assert waybill.obey_doctor() == {"STEP_UP_TOKEN_SOURCE": "id_token"}
    assert event_id not in gateway.ledger()["processed"]

    with waybill.serving():
        press(support, submit(support, command, "/auth/step-up/"), "support")
        wait_for(support, command, "Our server accepted this")
        assert {"step-up token", "mirror", "workers"} <= set(waybill.passes_doctor())

    assert gateway.ledger()["processed"][event_id] == 1
    assert len(gateway.commands()) == 1
    exported = waybill.run("export", "deliveries", "--format", "jsonl").stdout.splitlines()
    assert {json.loads(line)["id"] for line in exported} == {
        row["id"] for row in gateway.deliveries()
    }
    assert "Traceback" not in waybill.errors.read_text()
