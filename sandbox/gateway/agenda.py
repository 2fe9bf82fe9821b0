from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from typing import TypeAlias

from sandbox.clock import Instant
from sandbox.gateway.deliveries import Delivery

Job: TypeAlias = Delivery | Callable[[], object]


class Agenda:
    """The gateway's scheduled jobs, in time order. A delivery stands for its next attempt."""

    def __init__(self) -> None:
        self._jobs: list[tuple[Instant, bool, int, Job]] = []
        self._added = 0

    def add(self, due: Instant, job: Job, *, last: bool = False) -> None:
        """Schedules a job. With `last`, it runs after the other jobs due at the same instant."""
        self._added += 1
        heappush(self._jobs, (due, last, self._added, job))

    def take_until(self, end: Instant) -> Iterator[tuple[Instant, Job]]:
        while self._jobs and self._jobs[0][0] <= end:
            due, _, _, job = heappop(self._jobs)
            yield due, job
