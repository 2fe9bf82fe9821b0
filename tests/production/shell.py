"""Running what an admin would type."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support import programs
from tests.support.sandbox import ROOT

# Every setting that serving needs. Nothing listens on the discard port.
COMPLETE = {
    "GATEWAY_URL": "http://127.0.0.1:9",
    "GATEWAY_ENDPOINTS": "whep_A",
    "OIDC_ISSUER": "http://127.0.0.1:9",
    "OIDC_CLIENT_ID": "waybill",
    "OIDC_CLIENT_SECRET": "secret",
}
PROCFILE = dict(line.split(": ", 1) for line in (ROOT / "Procfile").read_text().splitlines())


def activated(env, *folders):
    """As after `. .venv/bin/activate`."""
    path = [Path(sys.executable).parent, *folders, env["PATH"]]
    return env | {"PATH": os.pathsep.join(map(str, path))}


def with_postgres_clients(env):
    return activated(env, programs.postgres_program("pg_dump").parent)


def run(script, env, cwd):
    options = {"env": env, "cwd": cwd, "capture_output": True, "text": True, "timeout": 180}
    return subprocess.run(["sh", "-eu", "-c", script], **options)


def follow_the_docs(heading, env, cwd):
    """Runs the commands under one heading of the operations page, and gives what they print."""
    page = (ROOT / "docs/operations.md").read_text()
    done = run(re.search(rf"# {heading}\n.*?```sh\n(.*?)```", page, re.DOTALL)[1], env, cwd)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


def hidden_fields(html):
    return dict(re.findall(r'<input type="hidden" name="([^"]+)" value="([^"]*)"', html))


def submit(browser, page, action, **parts):
    origin = {"Origin": str(browser.base_url).rstrip("/")}
    data = hidden_fields(browser.get(page).text) | parts.pop("data", {})
    return browser.post(action, data=data, headers=origin, **parts)


def press(browser, provider_page, person):
    return browser.post(provider_page.url, data={"person": person})


def build_wheel(source, out):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", out]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    return zipfile.ZipFile(next(out.glob("*.whl")))
