import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.production.shell import COMPLETE
from tests.support import programs
from tests.support.demo import clean_environment
from tests.support.world import WAYBILL

# Far more than the kernel's buffers hold, so the server has read most of it once it is sent.
SENT = 64 * 1024 * 1024


def open_files(pid):
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            yield str(descriptor.readlink())


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="/proc is not there")
def test_serve_keeps_an_upload_off_the_disk(tmp_path):
    (spool := tmp_path / "spool").mkdir()
    env = clean_environment(tmp_path, **COMPLETE, TMPDIR=spool)
    options = {"env": env, "cwd": tmp_path, "stdout": subprocess.PIPE, "text": True}
    with programs.running([*WAYBILL, "serve", "--port", "0"], **options) as server:
        url = urlsplit(server.stdout.readline().split()[3])
        head = f"POST /reconcile/ HTTP/1.1\r\nHost: {url.netloc}\r\nContent-Length: {SENT + 1}"
        with socket.create_connection((url.hostname, url.port)) as upload:
            upload.sendall(f"{head}\r\n\r\n".encode() + b"x" * SENT)
            assert [name for name in open_files(server.pid) if str(spool) in name] == []
