"""All that can be checked without a Docker engine."""

import json
import re
import shlex
import shutil
import subprocess

import yaml

from config import env_file
from tests.production.shell import PROCFILE, build_wheel
from tests.support import programs
from tests.support.sandbox import ROOT


def test_compose_and_the_image_run_the_procfiles_commands():
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    assert {name: each["command"] for name, each in services.items() if "build" in each} == PROCFILE
    default = re.search(r"^CMD (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[1]
    assert json.loads(default) == shlex.split(PROCFILE["web"])


def test_compose_accepts_the_file_once_the_password_is_set(tmp_path):
    shutil.copy(ROOT / "compose.yaml", tmp_path)
    example = (ROOT / "deploy/env.example").read_text()

    def read(password):
        filled = example.replace("POSTGRES_PASSWORD=", f"POSTGRES_PASSWORD={password}")
        (tmp_path / ".env").write_text(filled)
        command = [programs.find("docker-compose"), "config"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert "POSTGRES_PASSWORD" in read("").stderr
    settings = yaml.safe_load(read("abc").stdout)["services"]["commands"]["environment"]
    assert settings["DATABASE_URL"] == "postgres://waybill:abc@postgres/waybill"
    assert settings["GATEWAY_ENDPOINTS"] == "whep_A=Wallet"


def test_compose_and_waybill_read_a_quoted_secret_alike(tmp_path):
    shutil.copy(ROOT / "compose.yaml", tmp_path)
    filled = (ROOT / "deploy/env.example").read_text()
    filled = filled.replace("OIDC_CLIENT_SECRET=''", "OIDC_CLIENT_SECRET='ab$cd9 #x'")
    (tmp_path / ".env").write_text(filled.replace("POSTGRES_PASSWORD=", "POSTGRES_PASSWORD=abc"))
    config = subprocess.check_output([programs.find("docker-compose"), "config"], cwd=tmp_path)
    secret = yaml.safe_load(config)["services"]["web"]["environment"]["OIDC_CLIENT_SECRET"]
    # `config` prints a file that could be read again, in which a $ is written twice.
    assert secret.replace("$$", "$") == env_file.parse(filled)["OIDC_CLIENT_SECRET"] == "ab$cd9 #x"


def test_the_build_context_makes_the_same_wheel_as_a_clone(tmp_path):
    context, lines = tmp_path / "context", (ROOT / ".dockerignore").read_text().splitlines()
    for name in [line[1:] for line in lines if line.startswith("!")]:
        (context / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, context / name)

    def wheel(source):
        return set(build_wheel(source, tmp_path / f"from-{source.name}").namelist())

    assert wheel(context) == wheel(ROOT)
    assert not (context / ".env").exists()
