import re
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import pytest
from celery.beat import Scheduler

from config.celery import app
from tests.production.shell import COMPLETE
from tests.support import programs
from tests.support.demo import clean_environment
from tests.support.world import WAYBILL

# Far more than the kernel's buffers hold, so the server has read most of it once it is sent.
SENT = 64 * 1024 * 1024


FILE = b'--b\r\nContent-Disposition: form-data; name="inbox"; filename="a.csv"\r\n\r\n'
ROW = b"evt_1,1," + b"x" * 100_000 + b"\n"
# With no CSRF cookie Django refuses the body unread, and with one it parses the body.
parsed_or_not = pytest.mark.parametrize("token", ["", "t" * 32], ids=["refused", "parsed"])


def export(size):
    return (FILE + b"event_id,sequence,note\n" + ROW * (size // len(ROW))).ljust(size)


def open_files(pid):
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            yield str(descriptor.readlink())


def peak_memory(pid):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


SIGN_IN = """
from django.test import Client
from accounts import people
from accounts.models import SYSTEM
for role in ("support", "auditor"):
    people.grant(SYSTEM, person := people.update_or_create_person({"sub": role}), role)
    (client := Client()).force_login(person)
    print(client.session.session_key)
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    (spool := folder / "spool").mkdir()
    env = clean_environment(folder, **COMPLETE, TMPDIR=spool)
    options = {"env": env, "cwd": folder, "text": True}
    command = [*WAYBILL, "serve", "--port", "0"]
    with programs.running(command, stdout=subprocess.PIPE, **options) as server:
        url = urlsplit(server.stdout.readline().split()[3])
        keys = subprocess.check_output(
            [*WAYBILL, "shell", "--no-imports", "-c", SIGN_IN], **options
        )
        sessions = dict(zip(["support", "auditor"], keys.split(), strict=True))

        def begin_upload(who, path="/reconcile/", length=SENT + 1, token=""):
            upload = socket.create_connection((url.hostname, url.port), timeout=30)
            cookie = f"waybill_session={sessions.get(who, who)}; waybill_csrf={token}"
            head = [f"POST {path} HTTP/1.1", f"Host: {url.netloc}", f"Cookie: {cookie}"]
            head.append("Content-Type: multipart/form-data; boundary=b")
            head.append(f"Content-Length: {length}" if length else "Transfer-Encoding: chunked")
            upload.sendall("\r\n".join([*head, "", ""]).encode())
            return upload

        yield SimpleNamespace(
            url=url.geturl(), pid=server.pid, spool=spool, begin_upload=begin_upload
        )


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="/proc is not there")
@parsed_or_not
def test_serve_takes_an_upload_from_support_and_keeps_it_off_the_disk(served, token):
    with served.begin_upload("support", token=token) as upload:
        upload.sendall(export(SENT))
        assert [name for name in open_files(served.pid) if str(served.spool) in name] == []


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/status").is_file(), reason="/proc is not there")
@parsed_or_not
def test_serve_does_not_hold_an_upload_in_memory(served, token):
    before = peak_memory(served.pid)
    with served.begin_upload("support", length=2 * SENT + 1, token=token) as upload:
        upload.sendall(export(2 * SENT))
        assert peak_memory(served.pid) - before < SENT / 2


@pytest.mark.parametrize(
    ("who", "path"),
    [("", "/reconcile/"), ("x" * 32, "/reconcile/"), ("auditor", "/reconcile/"), ("support", "/")],
)
@pytest.mark.parametrize("length", [SENT, None, -1], ids=["large", "chunked", "negative"])
def test_serve_refuses_any_other_large_body_before_it_is_sent(served, who, path, length):
    with served.begin_upload(who, path, length) as upload:
        assert upload.recv(100).startswith(b"HTTP/1.1 413")


def test_serve_answers_while_ninety_bodies_are_slow_to_come(served):
    with ExitStack() as slow:
        for _ in range(90):
            slow.enter_context(served.begin_upload("", "/language/", 1000, token="t" * 32))
        assert httpx.get(served.url, trust_env=False, timeout=30).status_code == 302


@pytest.mark.parametrize("path", ["/events/evt_a%252Fb/", "/events/evt_%E0%B8%81/"])
def test_serve_decodes_a_path_once(served, path):
    response = httpx.get(httpx.URL(served.url).join(f"{path}?q=1"), trust_env=False)
    assert response.next_request.url.params["next"] == f"{path}?q=1"


def test_serve_sends_no_body_in_answer_to_head(served):
    with httpx.Client(base_url=served.url, trust_env=False) as client:
        assert client.head("/no-such-page/").status_code == 404
        assert client.get("/no-such-page/").status_code == 404  # on the same connection


@pytest.mark.slow
def test_heartbeats_are_due_as_soon_as_beat_starts():
    assert Scheduler(app).schedule["dashboard.tasks.start_heartbeats"].is_due().is_due
