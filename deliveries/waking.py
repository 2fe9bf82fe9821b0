"""Waking a worker early. Beat finds the work in any case, so no one should wait long for this."""

import logging
import time
from functools import partial

from celery import current_app, signature
from django.db import transaction
from kombu.exceptions import OperationalError
from redis import RedisError

logger = logging.getLogger(__name__)

# A worker's connections must outwait its blocking reads, so a page makes its own.
IMPATIENT = {"socket_timeout": 1, "socket_connect_timeout": 1, "max_retries": 0}
REST_SECONDS = 10

_resting_until = 0.0


def wake(task: str, *args: int) -> None:
    transaction.on_commit(partial(_publish, task, args))


def _publish(task: str, args: tuple[int, ...]) -> None:
    global _resting_until
    if time.monotonic() < _resting_until:
        return
    try:
        with current_app.connection_for_write(transport_options=IMPATIENT) as connection:
            signature(task, args=args).apply_async(connection=connection)
    except (OperationalError, RedisError) as error:
        _resting_until = time.monotonic() + REST_SECONDS
        logger.warning("The broker did not take %s: %s", task, error)
