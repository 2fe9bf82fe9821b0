import sys
from contextlib import ExitStack
from datetime import timedelta

import pytest
import time_machine
from django.conf import settings
from django.utils import timezone
from kombu.utils.imports import symbol_by_name
from redis import Redis

from config.celery import app
from dashboard.models import Heartbeat
from deliveries.models import Command, Delivery
from tests.support import programs
from tests.support.world import environment


@pytest.mark.slow
def test_a_real_worker_and_beat_on_redis_mirror_and_resend(world, tmp_path):
    # The other processes keep real time, so the sandbox is set to it.
    world.clock.move_to(time_machine.escape_hatch.time.time(), tick=True)
    world.sandbox.reset(timezone.now())
    world.connect_mirror()
    [event_id] = world.sandbox.emit(poison=410)
    world.sandbox.poison(event_id, None)

    with ExitStack() as stack:
        redis_url = stack.enter_context(programs.redis(tmp_path))
        env = environment(
            REDIS_URL=redis_url,
            SECRET_KEY=settings.SECRET_KEY,
            TOKEN_KEYS=settings.TOKEN_KEYS[0],
            AUDIT_SIGNING_KEY=settings.AUDIT_SIGNING_KEYS[0],
            AUDIT_CHECKPOINT_DIR=settings.AUDIT_CHECKPOINT_DIR,
        )
        for role in (["worker", "--concurrency", "2"], ["beat"]):
            command = [sys.executable, "-m", "celery", "--quiet", "-A", "config", *role]
            stack.enter_context(programs.running(command, env=env, cwd=tmp_path))

        delivery = programs.wait_until(Delivery.objects.first, 60, "the first pass")
        # This process publishes to no Redis, so the sweep is what finds the command.
        world.resend(world.stepped_up("support"), delivery)
        Redis.from_url(redis_url).flushall()
        programs.wait_until(Command.objects.filter(state="accepted").exists, 60, "the resend")
        world.sandbox.advance(0)
        programs.wait_until(Delivery.objects.filter(status="delivered").exists, 60, "its delivery")
        programs.wait_until(lambda: not Heartbeat.silent_queues(timezone.now()), 60, "heartbeats")

    assert world.sandbox.ledger()["processed"] == {event_id: 1}
    assert len(world.sandbox.commands()) == 1


@pytest.mark.parametrize("hours", [7, -7])
def test_beat_goes_on_after_a_moment_under_a_wrong_clock(hours):
    sent = []

    class Recording(symbol_by_name(app.conf.beat_scheduler)):
        def apply_entry(self, entry, producer=None):
            sent.append(entry.task)

    def tasks_after(shift):
        sent.clear()
        clock.shift(shift)
        while scheduler.tick() <= 0:
            pass
        return set(sent)

    with time_machine.travel(timezone.now(), tick=False) as clock:
        scheduler = Recording(app)
        tasks_after(timedelta(hours=hours))
        after_correction = tasks_after(timedelta(hours=-hours, seconds=20))
    assert {"deliveries.tasks.start_due_passes", "dashboard.tasks.send_alerts"} <= after_correction
