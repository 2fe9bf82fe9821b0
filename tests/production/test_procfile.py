"""The Procfile's very lines, on PostgreSQL and Redis, behind nginx with the example's settings."""

import json
import secrets
import shlex
import ssl
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from config.celery import app
from tests.production import shell
from tests.production.shell import press, submit
from tests.support import programs
from tests.support.demo import clean_environment
from tests.support.sandbox import ROOT, Sandbox
from tests.support.world import words

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("procfile")]

PATIENCE = 120
NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
error_log nginx.errors warn;
http {{
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    scgi_temp_path scgi; uwsgi_temp_path uwsgi; access_log off;
    {site}
}}
"""


@dataclass
class Site:
    folder: Path
    env: dict
    sandbox: Sandbox
    web_port: int
    codes: list

    def browser(self):
        def note_code(request):
            self.codes.extend(request.url.params.get_list("code"))

        return httpx.Client(
            base_url=self.env["BASE_URL"],
            verify=ssl.create_default_context(cafile=self.folder / "fullchain.pem"),
            event_hooks={"request": [note_code]},
            follow_redirects=True,
            timeout=PATIENCE,
            trust_env=False,
        )

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()


def start_nginx(stack, folder, port, web_port):
    nginx = programs.find("nginx", also_in=["/usr/sbin"])
    certificate = "req -x509 -newkey rsa:2048 -nodes -keyout privkey.pem -out fullchain.pem"
    names = "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
    command = [programs.find("openssl"), *certificate.split(), *names.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    site = (ROOT / "deploy/nginx.conf").read_text()
    for example, ours in {
        "waybill.example.com": "localhost",
        "127.0.0.1:8000": f"127.0.0.1:{web_port}",
        "listen 80": f"listen 127.0.0.1:{programs.free_port()}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/waybill": folder,
        "/var/log/nginx": folder,
    }.items():
        site = site.replace(example, str(ours))
    (folder / "nginx.conf").write_text(NGINX.format(site=site))
    command = [nginx, "-p", folder, "-e", "nginx.errors", "-c", "nginx.conf"]
    stack.enter_context(programs.running(command))


def start_sandbox(stack, folder, waybill_url):
    command = [sys.executable, "-m", "sandbox", "--real-time", "--data-dir", folder / "sandbox"]
    running = programs.running(
        [*command, "--waybill-url", waybill_url], stdout=subprocess.PIPE, text=True
    )
    sandbox = Sandbox(stack.enter_context(running).stdout.readline().split()[-1])
    sandbox.reset(sandbox.now())
    return sandbox


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    port, web_port = programs.free_port(), programs.free_port()
    with ExitStack() as stack:
        start_nginx(stack, folder, port, web_port)
        sandbox = start_sandbox(stack, folder, url := f"https://localhost:{port}")
        keys = ["SECRET_KEY", "TOKEN_KEYS", "AUDIT_SIGNING_KEY", "METRICS_TOKEN"]
        env = clean_environment(
            folder,
            **{name: secrets.token_urlsafe(48) for name in keys},
            BASE_URL=url,
            DATABASE_URL=f"postgres://postgres@127.0.0.1:{stack.enter_context(programs.postgres())}/postgres",
            REDIS_URL=stack.enter_context(programs.redis(folder)),
            AUDIT_CHECKPOINT_DIR=folder / "checkpoints",
            GATEWAY_URL=sandbox.url,
            GATEWAY_ENDPOINTS="whep_A",
            OIDC_ISSUER=sandbox.issuer,
            OIDC_CLIENT_ID=sandbox.client_id,
            OIDC_CLIENT_SECRET=sandbox.client_secret,
            LOG_FORMAT="json",
            GUNICORN_CMD_ARGS=f"--bind 127.0.0.1:{web_port}",
        )
        env, processes = shell.activated(env), []
        for name, line in shell.PROCFILE.items():
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            options = {"env": env, "cwd": folder, "stdout": log, "stderr": log}
            process = stack.enter_context(programs.running(["sh", "-c", f"exec {line}"], **options))
            if name == "release":
                assert process.wait(PATIENCE) == 0
            processes.append(process)
        programs.wait_until(lambda: programs.is_listening(web_port), PATIENCE, "gunicorn")
        yield Site(folder, env, sandbox, web_port, [])
        for process in processes:
            process.terminate()
        assert [process.wait(PATIENCE) for process in processes] == [0] * len(processes)


def admit(site, key, role):
    browser = site.browser()
    assert press(browser, browser.get("/"), key).url == browser.base_url.join("/")
    email = next(each["email"] for each in site.sandbox.info()["people"] if each["key"] == key)
    assert role in shell.run(f"waybill grant {email} {role}", site.env, site.folder).stdout
    return browser


@pytest.fixture(scope="module")
def support(site):
    return admit(site, "support", "support")


def test_from_the_first_admin_to_a_resend(site, support):
    [event_id] = site.sandbox.emit(poison=410)
    [delivery] = programs.wait_until(
        lambda: [row for row in site.sandbox.deliveries() if row["status"] == "failed"], PATIENCE
    )
    site.sandbox.poison(event_id, None)
    admin = admit(site, "admin", "admin")
    page = submit(admin, "/system/", "/system/connect/")
    if page.url.scheme == "http":
        page = press(admin, page, "admin")
    assert "The mirror reads as" in words(page)

    resend = f"/deliveries/{delivery['id']}/resend/"
    programs.wait_until(lambda: support.get(resend).is_success, PATIENCE, "the first pass")
    press(support, submit(support, resend, resend), "support")
    processed = programs.wait_until(lambda: site.sandbox.ledger()["processed"], PATIENCE)
    assert processed == {event_id: 1}

    def are_all_queues_heard():
        token = {"Authorization": f"Bearer {site.env['METRICS_TOKEN']}"}
        lines = support.get("/metrics", headers=token).text.splitlines()
        return [line[-3:] for line in lines if line.startswith("waybill_queue_")] == ["0.0"] * 3

    programs.wait_until(are_all_queues_heard, PATIENCE, "heartbeats")


def test_cookies_and_headers_are_those_of_https(site, support):
    page = support.get("/deliveries/")
    assert page.headers["Strict-Transport-Security"] == "max-age=31536000"
    ours = {c.name: c.secure for c in support.cookies.jar if c.domain.startswith("localhost")}
    names = ["__Host-waybill_session", "__Host-waybill_csrf", "__Host-waybill_session_browser"]
    assert ours == dict.fromkeys(names, True)
    assert support.get("/static/css/tokens.css").is_success
    assert support.get("/metrics").status_code == 403


def test_past_the_proxy_only_probes_answer(site):
    with httpx.Client(base_url=f"http://127.0.0.1:{site.web_port}", timeout=PATIENCE) as plain:
        assert plain.get("/deliveries/").headers["Location"].startswith(site.env["BASE_URL"])
        assert [plain.get(path).text for path in ("/healthz", "/readyz")] == ["ok\n"] * 2


def test_a_large_inbox_export_is_not_buffered_to_disk(site, support):
    rows = "".join(f"evt_{n},{n},{'x' * 1000}\n" for n in range(1, 3001))
    files = {"inbox": ("inbox.csv", f"event_id,sequence,payload\n{rows}")}
    page = submit(support, "/reconcile/", "/reconcile/", data={"endpoint": "whep_A"}, files=files)
    assert page.url.path == "/reconcile/1/"
    assert "temporary file" not in (site.folder / "nginx.errors").read_text()
    assert support.post("/search/", files=files).status_code == 413


def test_the_logs_are_json_and_hold_no_authorization_code(site, support):
    programs.wait_until(lambda: "GET /auth/callback/ 302" in site.log("web"), what="the access log")
    names = shell.PROCFILE.keys() - {"release"}
    lines = [json.loads(line) for name in names for line in site.log(name).splitlines()]
    assert [line for line in lines if line["level"] == "ERROR"] == []
    proxy = site.log("waybill.access")
    assert "/auth/callback/" in proxy
    assert site.codes
    assert not any(code in f"{lines} {proxy}" for code in site.codes)


def test_every_queue_has_a_worker_and_commands_have_their_own(settings):
    workers = [shlex.split(line) for line in shell.PROCFILE.values() if " worker " in line]
    queues = [worker[worker.index("--queues") + 1] for worker in workers]
    assert queues == settings.TASK_QUEUES
    assert app.conf.task_routes["deliveries.tasks.send_command"] == {"queue": "commands"}
