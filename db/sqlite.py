"""Making sure that replaced text leaves SQLite's files. On PostgreSQL these do nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection


@contextmanager
def erasing() -> Iterator[None]:
    """Makes SQLite overwrite replaced text on disk, which only some builds do by default."""
    if connection.vendor != "sqlite":
        yield
        return
    with _pragma("secure_delete", 1):
        yield


def empty_write_ahead_log() -> bool:
    """Truncates SQLite's log, which holds old copies of pages. False if a reader prevents it."""
    if connection.vendor != "sqlite":
        return True
    # Writers wait for as long as this waits for readers.
    with _pragma("busy_timeout", 200), connection.cursor() as cursor:
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return not cursor.fetchone()[0]


@contextmanager
def _pragma(name: str, value: int) -> Iterator[None]:
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA {name}")
        [usual] = cursor.fetchone()
        cursor.execute(f"PRAGMA {name} = {value}")
        try:
            yield
        finally:
            cursor.execute(f"PRAGMA {name} = {usual}")
