"""The databases that the benchmarks run on. Each is built when it is first asked for."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psycopg

MILLION = 1_000_000
USUAL = {"deliveries": MILLION, "entries": MILLION, "requests": MILLION}
CONTENTS = {
    "usual": USUAL,
    "sqlite": USUAL,
    "tenfold": USUAL | {"deliveries": 10 * MILLION},
    "long_trail": {"entries": 10 * MILLION, "is_indexed": False},
    **{
        f"outage_{size}": {"deliveries": size, "is_all_outage": True}
        for size in (20_000, 100_000, 200_000, MILLION)
    },
}


def url_of(name):
    if name == "sqlite":
        return f"sqlite:///{_folder() / 'bench.sqlite3'}"
    return f"{os.environ['BENCH_SERVER']}/{name}"


@cache
def ready(name):
    """Its settings. BENCH_SCALE shrinks it, to try the benchmarks themselves."""
    settings = {"DATABASE_URL": url_of(name)}
    built = _folder() / f"{name}.built"
    if not built.exists():
        _empty(name)
        scale = float(os.environ["BENCH_SCALE"])
        sizes = {k: v if isinstance(v, bool) else int(v * scale) for k, v in CONTENTS[name].items()}
        with worker(**settings) as call:
            call("django.core.management.call_command", "migrate", verbosity=0)
            call("tests.benchmarks.data.building.build", **sizes)
            call("tests.benchmarks.data.building.freshen")
        built.touch()
    return settings


@contextmanager
def worker(**settings):
    """Gives a way to call functions, by name, in a process with these settings."""
    command, pipe = [sys.executable, "-m", "tests.benchmarks.worker"], subprocess.PIPE
    with subprocess.Popen(command, env=os.environ | settings, stdin=pipe, stdout=pipe) as process:

        def call(function, *args, **kwargs):
            process.stdin.write(json.dumps([function, args, kwargs]).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        yield call


def _empty(name):
    if name == "sqlite":
        for path in _folder().glob("bench.sqlite3*"):
            path.unlink()
        return
    with psycopg.connect(url_of("postgres"), autocommit=True) as server:
        server.execute(f"DROP DATABASE IF EXISTS {name}")
        server.execute(f"CREATE DATABASE {name}")


def _folder():
    return Path(os.environ["WAYBILL_DATA_DIR"]).parent
