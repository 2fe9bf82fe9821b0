"""The web server, a Celery worker and beat, all in one process."""

import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from celery.beat import Service
from celery.worker import state as worker_state
from django.conf import settings

from config.celery import app
from config.serve import web_server
from deliveries.mirror import feeds
from gateway.feeds.paging import stopping

# A feed occupies one thread at most, so these are always free for commands and chores.
SPARE_WORKER_THREADS = 6


def serve(listener: socket.socket, announce: Callable[[], None]) -> None:
    """Runs until Ctrl-C or SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), _background_work(), web_server.running(listener) as thread:
        announce()
        while thread.is_alive():
            time.sleep(1)  # on Windows, Ctrl-C would not interrupt `thread.join`
        sys.exit("waybill: the web server stopped.")


@contextmanager
def _background_work() -> Iterator[None]:
    app.loader.import_default_modules()
    worker = app.WorkController(
        pool_cls="threads",
        concurrency=len(feeds.mirrors()) + SPARE_WORKER_THREADS,
        prefetch_multiplier=1 if settings.REDIS_URL else 0,
        without_gossip=True,
        without_heartbeat=True,
    )
    worker_thread = threading.Thread(target=worker.start, name="worker", daemon=True)
    beat = Service(app, max_interval=1, scheduler_cls=app.conf.beat_scheduler)
    worker_thread.start()
    threading.Thread(target=beat.start, name="beat", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
        # As Celery's own signal handlers do, which can't be installed outside the main thread.
        worker_state.should_stop = 0  # type: ignore[assignment]
        beat.stop()
        worker_thread.join(timeout=settings.GATEWAY_TIMEOUT)
