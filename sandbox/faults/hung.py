"""Requests that are delayed before they run, and so can outlive a client that gave up."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class HungRequests:
    def __init__(self, lock: threading.Lock) -> None:
        self._changed = threading.Condition(lock)
        self._count = 0
        self._are_released = False

    @contextmanager
    def hang(self, seconds: float) -> Iterator[None]:
        """Waits, then runs the block. The request counts as hung until the block ends."""
        with self._changed:
            self._count += 1
            self._changed.wait_for(lambda: self._are_released, seconds)
        try:
            yield
        finally:
            with self._changed:
                self._count -= 1
                self._changed.notify_all()

    def release(self) -> None:
        """Ends every wait, and returns once the requests have run. Needs the lock held."""
        self._are_released = True
        self._changed.notify_all()
        self._changed.wait_for(lambda: not self._count)
        self._are_released = False
