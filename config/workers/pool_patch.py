"""A patch for a bug in Celery's process pool, which no option avoids.

A worker that reconnects watches all its children again. If one has just died, the pool has already
closed its descriptor, and the worker dies too.
"""

from typing import Any

import celery
from celery.concurrency.asynpool import AsynPool

LAST_AFFECTED_VERSION = (5, 7)


def apply() -> None:
    if celery.VERSION[:2] > LAST_AFFECTED_VERSION:
        return
    pool_class: Any = AsynPool
    track_child = pool_class._track_child_process

    def track_live_child(pool: AsynPool, child: Any, hub: Any) -> None:
        has_died = hasattr(child, "_sentinel_poll") and child._sentinel_poll is None
        if not has_died:  # the pool's own timer replaces a dead child
            track_child(pool, child, hub)

    pool_class._track_child_process = track_live_child
