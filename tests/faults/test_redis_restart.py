import subprocess
import sys
import time

import pytest
from celery import Celery
from redis import Redis

from tests.faults.harness import services
from tests.faults.harness.installation import CELERY, Installation
from tests.support.programs import wait_until
from tests.support.world import ENDPOINT

# A task that says when it has begun, and ends when it is told to.
ERRANDS = """
import pathlib, time, celery

@celery.shared_task
def errand(name):
    pathlib.Path(name).touch()
    while not pathlib.Path("go").exists():
        time.sleep(0.05)
"""

# What a pool does on reconnecting, when one of its two children has just died.
RECONNECT = """
import os
from types import SimpleNamespace
from celery.concurrency.asynpool import AsynPool
from kombu.asynchronous import Hub

pool, hub, (sentinel, other_end) = object.__new__(AsynPool), Hub(), os.pipe()
live, dead = (SimpleNamespace(_popen=SimpleNamespace(sentinel=sentinel)) for _ in range(2))
pool._track_child_process(dead, hub)
pool._untrack_child_process(dead, hub)
for child in (live, dead):
    pool._track_child_process(child, hub)
assert list(hub.readers) == [live._sentinel_poll]
"""


def send(url, name):
    with Celery(broker=url, set_as_current=False) as app:
        app.send_task("errands.errand", [name], queue="chores")


@pytest.mark.slow
def test_a_worker_that_holds_an_unstarted_task_outlives_redis(tmp_path):
    (tmp_path / "errands.py").write_text(ERRANDS)
    with Installation.prepare(tmp_path, [ENDPOINT]) as installation:
        redis = installation.start_redis()
        url = services.redis_url(redis)
        options = ["--include", "errands", "--queues", "chores", "--concurrency", 2]
        worker = installation.run("worker", [*CELERY, "worker", *options])

        # Both processes are busy, one task is held, and the worker is asking for another.
        for name in ("first", "second", "held"):
            send(url, name)
        wait_until((tmp_path / "second").exists, 120, "the second task")
        with Redis.from_url(url) as client:
            wait_until(lambda: not client.llen("chores"), 120, "the third to be fetched")
        time.sleep(0.5)
        with redis.killed():
            wait_until(lambda: "Connection to broker lost" in worker.log.read_text(), 120)
        (tmp_path / "go").touch()
        send(url, "later")
        wait_until(lambda: (tmp_path / "later").exists() or worker.has_exited, 120)
        assert not worker.has_exited, worker.log.read_text()[-500:]
        assert "UNABLE TO RESTORE" not in worker.log.read_text()


@pytest.mark.slow
def test_a_worker_starts_without_the_greeting_during_which_losing_redis_would_kill_it(tmp_path):
    (tmp_path / "errands.py").write_text(ERRANDS)
    (tmp_path / "go").touch()
    with Installation.prepare(tmp_path, [ENDPOINT]) as installation:
        url = services.redis_url(installation.start_redis())
        with Redis.from_url(url) as client, client.pubsub() as broadcasts:
            broadcasts.psubscribe("*pidbox*")
            assert broadcasts.get_message(timeout=30)["type"] == "psubscribe"
            installation.run("worker", [*CELERY, "worker", "--include", "errands"])
            send(url, "first")
            wait_until((tmp_path / "first").exists, 120, "the task")
            assert broadcasts.get_message() is None


def reconnect_pool(setup=""):
    """In a process of its own, because this one's Celery may be patched already."""
    command = [sys.executable, "-c", setup + RECONNECT]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_a_pool_that_reconnects_watches_its_live_children_and_not_one_that_just_died():
    result = reconnect_pool("import config.celery")
    assert result.returncode == 0, result.stderr


def test_celery_still_needs_the_pool_patch():
    """When this fails, require the Celery that is installed and delete `pool_patch.py`."""
    assert "ValueError: file descriptor is None" in reconnect_pool().stderr
