import subprocess
import sys

import pytest

from tests.faults.harness.services import Service, lasting_port
from tests.support import programs
from tests.support.demo import clean_environment
from tests.support.sandbox import ROOT

CONNECT = "from config.celery import app; app.connection_for_write().connect()"


@pytest.fixture
def redis_url(tmp_path):
    """Its certificate, `cert.pem`, is signed by no one else."""
    subprocess.run(
        [
            *(programs.find("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"),
            *("-subj", "/CN=Redis", "-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", "key.pem", "-out", "cert.pem"),
        ],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    port = lasting_port()
    command = [
        *(programs.find("redis-server", "valkey-server"), "--bind", "127.0.0.1", "--port", 0),
        *("--tls-port", port, "--tls-auth-clients", "no"),
        *("--tls-cert-file", "cert.pem", "--tls-key-file", "key.pem"),
    ]
    with Service("redis", command, tmp_path, port=port) as redis:
        redis.wait_until_ready()
        yield f"rediss://127.0.0.1:{port}/0"


def connect(folder, url):
    keys = dict.fromkeys(["SECRET_KEY", "TOKEN_KEYS", "AUDIT_SIGNING_KEY"], "k" * 32)
    stores = {"DATABASE_URL": f"sqlite:///{folder}/db", "AUDIT_CHECKPOINT_DIR": folder / "signed"}
    env = clean_environment(folder, PYTHONPATH=ROOT, REDIS_URL=url, **stores, **keys)
    command = [sys.executable, "-c", CONNECT]
    return subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.mark.slow
def test_a_certificate_is_checked_and_a_private_authority_can_be_named(tmp_path, redis_url):
    assert "CERTIFICATE_VERIFY_FAILED" in connect(tmp_path, redis_url).stderr
    trusting = connect(tmp_path, f"{redis_url}?ssl_ca_certs={tmp_path / 'cert.pem'}")
    assert trusting.returncode == 0, trusting.stderr
