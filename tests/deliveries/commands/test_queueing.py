"""The broker only wakes workers, and is given no more than can be acted on."""

import socket
import threading
import time
from contextlib import suppress
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts import step_up
from config.celery import app
from config.workers import publishing
from deliveries import enqueue
from deliveries.commands import dispatch, quota
from deliveries.models import Command, Delivery, QuotaUse
from deliveries.tasks import send_command
from tests.support import programs
from tests.support.world import HOUR, MINUTE


def queue_resends(world, count):
    world.sandbox.handler(mode=500)
    world.sandbox.emit(count)
    world.sync("deliveries")
    support, rows = world.stepped_up("support"), list(Delivery.objects.order_by("pk"))
    return [
        command
        for start in range(0, count, 10)
        for command in world.resend(support, *rows[start : start + 10])
    ]


@pytest.fixture
def frozen_broker(monkeypatch):
    """Takes connections and answers none, as a stopped Redis does. Gives those that it took."""
    taken = []

    def take():
        with suppress(OSError):
            while True:
                taken.append(listener.accept()[0])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=take, daemon=True).start()
        monkeypatch.setenv("CELERY_BROKER_URL", f"redis://127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setattr(publishing, "_resting_until", 0)
        yield taken
        listener.shutdown(socket.SHUT_RDWR)
    for connection in taken:
        connection.close()


def test_ten_resends_wait_for_a_frozen_broker_once(world, frozen_broker, caplog):
    queue_resends(world, 10)
    assert frozen_broker
    assert caplog.text.count("The broker did not take") == 1
    assert dispatch.due(timezone.now()).count() == 10


def test_the_broker_is_tried_again_after_a_rest(frozen_broker, monkeypatch, transactional_db):
    enqueue.wake("deliveries.tasks.advance_replays")
    tried = len(frozen_broker)
    monkeypatch.setattr(publishing, "_resting_until", time.monotonic())
    enqueue.wake("deliveries.tasks.advance_replays")
    assert len(frozen_broker) > tried


def test_a_sweep_wakes_a_worker_only_for_the_resend_whose_turn_it_is(world):
    first, *_ = queue_resends(world, 30)
    assert dispatch.sweep() == [first.pk]
    world.work()
    assert Command.objects.filter(state="accepted").count() == 10
    assert dispatch.sweep() == []


def test_nothing_but_sending_shares_the_commands_queue():
    routed = {task for task, route in app.conf.task_routes.items() if route["queue"] == "commands"}
    assert routed == {"deliveries.tasks.send_command", "deliveries.tasks.sweep_commands"}


def test_tries_that_never_left_use_no_quota(world, settings):
    queue_resends(world, 10)
    settings.GATEWAY_URL = f"http://127.0.0.1:{programs.free_port()}"
    world.work()
    assert set(Command.objects.values_list("tries", flat=True)) == {1}
    settings.GATEWAY_URL = world.sandbox.url
    world.run(MINUTE / 6)
    assert len(world.sandbox.commands()) == 10


def test_a_try_that_timed_out_is_counted_as_late_as_it_may_arrive(world, settings):
    [command] = queue_resends(world, 1)
    settings.GATEWAY_TIMEOUT = 0.2
    world.sandbox.fault("slow_reply", "/resend", seconds=0.5)
    send_command(command.pk)
    assert QuotaUse.objects.get().until - timezone.now() > quota.WINDOW + timedelta(seconds=30)


@pytest.mark.slow
def test_waits_that_were_dated_before_the_clock_was_put_back_are_void(world):
    *_sent, last = queue_resends(world, 11)
    world.work()
    ahead = timezone.now() + 7 * HOUR
    QuotaUse.objects.update(until=ahead)
    Command.objects.filter(pk=last.pk).update(watched_at=ahead, next_try_at=ahead)
    world.run(2 * MINUTE)
    assert Command.objects.filter(state=Command.State.ACCEPTED).count() == 11


def test_a_step_up_does_not_last_longer_when_the_clock_is_put_back(world):
    support = world.stepped_up("support")
    assert step_up.current(support)
    world.clock.shift(-7 * HOUR)
    assert step_up.current(support) is None
