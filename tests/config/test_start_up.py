"""A missing or wrong setting is named, with no traceback, whichever way Waybill is started."""

import json
import socket
import subprocess
import sys

import httpx
import pytest

from tests.production.shell import COMPLETE
from tests.support import programs
from tests.support.demo import clean_environment
from tests.support.world import WAYBILL, waybill


def assert_names(result, text):
    assert result.returncode != 0
    assert text in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GATEWAY_URL", ""),
        ("GATEWAY_URL", "http://gateway.example"),
        ("GATEWAY_URL", "gateway.example"),
        ("GATEWAY_ENDPOINTS", "whep_A whep_B"),
        ("GATEWAY_PAGE_SIZE", "many"),
        ("GATEWAY_ACTION_FIELDS", "colour=a.b"),
        ("OIDC_CLIENT_SECRET", ""),
        ("TIME_ZONE", "Bangkok"),
        ("DATABASE_URL", "mysql://localhost/waybill"),
        ("DATABASE_URL", "postgres://127.0.0.1:9/waybill"),
        ("REDIS_URL", "redis://127.0.0.1:9"),
        ("TOKEN_KEYS", "short"),
        ("STEP_UP_TOKEN_SOURCE", "cookie"),
        ("ALERT_URLS", "nonsense"),
        ("WAYBILL_DATA_DIR", "/dev/null/data"),
    ],
)
def test_serve_names_a_wrong_setting(tmp_path, name, value):
    env = clean_environment(tmp_path, **COMPLETE | {name: value})
    assert_names(waybill("serve", "--port=0", env=env, cwd=tmp_path), name)


def test_redis_needs_a_database_that_every_machine_shares(tmp_path):
    keys = dict.fromkeys(["SECRET_KEY", "TOKEN_KEYS", "AUDIT_SIGNING_KEY"], "k" * 50)
    shared = {"REDIS_URL": "redis://127.0.0.1:9", "AUDIT_CHECKPOINT_DIR": tmp_path, **keys}
    env = clean_environment(tmp_path, **COMPLETE | shared)
    assert_names(waybill("status", env=env, cwd=tmp_path), "DATABASE_URL")


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        ["-c", "import config.wsgi"],
        ["-m", "celery", "-A", "config", "worker"],
        ["-m", "celery", "-A", "config", "beat"],
        [*WAYBILL[1:], "sync"],
    ],
    ids=["wsgi", "worker", "beat", "sync"],
)
def test_the_other_ways_in_name_a_missing_one(tmp_path, command):
    options = {"capture_output": True, "text": True, "timeout": 60, "cwd": tmp_path}
    result = subprocess.run([sys.executable, *command], env=clean_environment(tmp_path), **options)
    assert_names(result, "GATEWAY_ENDPOINTS is not set")


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = waybill("demo", "--port", port, env=clean_environment(tmp_path), cwd=tmp_path)
    assert_names(result, f"can't listen on port {port}")


@pytest.mark.slow
def test_sync_status_and_export_from_a_shell_with_a_dotenv_and_a_token(tmp_path, sandbox):
    sandbox.emit(3)
    token = sandbox.tokens("admin")["access_token"]
    dotenv = f"\ufeffGATEWAY_URL={sandbox.url}/\r\nGATEWAY_ENDPOINTS='whep_A = กระเป๋าเงิน'\r\n"
    (tmp_path / ".env").write_text(dotenv, encoding="utf-8")

    def run(*arguments, **more):
        return waybill(*arguments, env=clean_environment(tmp_path, **more), cwd=tmp_path)

    assert_names(run("status"), "waybill migrate")
    assert run("migrate").returncode == 0
    assert_names(run("sync"), "BO_OIDC_ACCESS_TOKEN")
    assert_names(run("sync", BO_OIDC_ACCESS_TOKEN="wrong"), "HTTP 401")
    assert run("sync", BO_OIDC_ACCESS_TOKEN=token).returncode == 0
    assert json.loads(run("status", "--json").stdout)["endpoints"][0]["state"] == "healthy"
    assert "กระเป๋าเงิน" in run("status").stdout
    assert len(run("export", "deliveries", "--format", "jsonl").stdout.splitlines()) == 3
    assert (tmp_path / "data" / "token_keys.key").stat().st_mode & 0o077 == 0


@pytest.mark.slow
def test_serve_migrates_serves_and_stops(tmp_path, sandbox):
    settings = COMPLETE | {"OIDC_ISSUER": sandbox.issuer, "GATEWAY_URL": sandbox.url}
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "text": True}
    command = [*WAYBILL, "serve", "--port", "0"]
    with programs.running(
        command, env=clean_environment(tmp_path, **settings), **options
    ) as server:
        url = server.stdout.readline().split()[3]
        assert httpx.get(f"{url}readyz").text == "ok\n"
        assert httpx.get(f"{url}static/css/tokens.css").is_success
        assert httpx.get(url, follow_redirects=True).url.path == "/oidc/authorize/"
    assert server.returncode == 0
    assert {path.name for path in tmp_path.iterdir()} == {"data"}
