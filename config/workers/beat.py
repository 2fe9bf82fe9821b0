"""Beat's scheduler, which keeps running when the clock is put back."""

from datetime import UTC, datetime
from typing import Any

from celery import beat

NEVER = datetime.fromtimestamp(0, UTC)


class Scheduler(beat.Scheduler):
    """Makes a task due if its last run is in the future. Celery would wait for that time."""

    def tick(self, *args: Any, **kwargs: Any) -> float:
        now = datetime.now(UTC)
        for entry in self.schedule.values():
            if entry.last_run_at and entry.last_run_at > now:
                entry.last_run_at = NEVER
                self.populate_heap()
        return super().tick(*args, **kwargs)
