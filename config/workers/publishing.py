"""Publishes a task from a page, without keeping the page waiting on a broker that is down."""

import logging
import time

from kombu.exceptions import OperationalError
from redis import RedisError

from config.celery import app

logger = logging.getLogger(__name__)

# A worker's connections need longer timeouts for blocking reads, so a page opens its own.
SHORT_TIMEOUTS = {"socket_timeout": 1, "socket_connect_timeout": 1, "max_retries": 0}
BACKOFF_SECONDS = 10

_resting_until = 0.0


def publish(task: str, args: tuple[int, ...]) -> None:
    global _resting_until
    if time.monotonic() < _resting_until:
        return
    try:
        with app.connection_for_write(transport_options=SHORT_TIMEOUTS) as connection:
            app.signature(task, args=args).apply_async(connection=connection)
    except (OperationalError, RedisError) as error:
        _resting_until = time.monotonic() + BACKOFF_SECONDS
        logger.warning("The broker did not take %s: %s", task, error)
