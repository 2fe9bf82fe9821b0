"""Real servers, started for the tests that need them. A missing program skips, except in CI."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

IS_ROOT = os.geteuid() == 0
WAYBILL = [sys.executable, "-c", "from config.cli import main; main()"]


def find(*names, also_in=()):
    folders = os.pathsep.join([*map(str, also_in), os.environ["PATH"]])
    for name in names:
        if found := shutil.which(name, path=folders):
            return Path(found)
    pytest.skip(f"{names[0]} is not installed")


def postgres_program(name):
    # Debian keeps the server's programs off the PATH.
    return find(name, also_in=sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=30, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}."
        time.sleep(0.05)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, **options):
    process = subprocess.Popen([str(part) for part in command], **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextmanager
def postgres(tuning="", kept_in=None):
    """Gives the port. The superuser is `postgres`, with no password."""
    initdb, pg_ctl, port = postgres_program("initdb"), postgres_program("pg_ctl"), free_port()
    with tempfile.TemporaryDirectory(prefix="waybill-postgres-") as scratch:
        folder = kept_in or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        # PostgreSQL refuses to run as root.
        as_owner = {"user": "nobody"} if IS_ROOT else {}
        if IS_ROOT:
            shutil.chown(folder, "nobody")

        def run(*command):
            subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL, **as_owner)

        if not (folder / "data").exists():
            run(initdb, "-Ddata", "-Upostgres", "-Atrust", "--no-sync", "--locale=C.UTF-8")
        options = f"-p {port} -k '' -h 127.0.0.1 -c fsync=off -c synchronous_commit=off {tuning}"
        run(pg_ctl, "-D", "data", "-l", "log", "-o", options, "-w", "start")
        try:
            yield port
        finally:
            run(pg_ctl, "-D", "data", "-m", "fast" if kept_in else "immediate", "stop")


@contextmanager
def redis(folder):
    """Gives the URL."""
    port = free_port()
    command = [find("redis-server", "valkey-server"), "--port", port, "--bind", "127.0.0.1"]
    with running([*command, "--save", "", "--dir", folder], stdout=subprocess.DEVNULL):
        wait_until(lambda: is_listening(port), what="Redis")
        yield f"redis://127.0.0.1:{port}/0"
