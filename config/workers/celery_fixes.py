"""Three ways in which a Celery 5.7 worker dies when it loses Redis."""

from typing import Any

from celery.concurrency.asynpool import AsynPool
from celery.worker.consumer.mingle import Mingle
from kombu.transport import redis


def apply() -> None:
    # It would try to hand back its unstarted tasks over the closed connection. No task is worth
    # keeping: beat finds its row again.
    redis.Channel.do_restore = False

    # On each connection it would greet the other workers, and not survive a greeting that fails.
    # That only shares revoked tasks, and we revoke none. This is `--without-mingle` by default.
    Mingle.compatible_transports = set()

    pool: Any = AsynPool
    track = pool._track_child_process

    def track_unless_dead(self: AsynPool, child: Any, hub: Any) -> None:
        # On reconnecting, it would watch a child that has died and is not yet reaped, through a
        # descriptor that it has already closed. The pool's own timer replaces that child.
        if getattr(child, "_sentinel_poll", 0) is not None:
            track(self, child, hub)

    pool._track_child_process = track_unless_dead
