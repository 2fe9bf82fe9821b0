"""Beat's scheduler, which goes on when the clock is put back."""

from datetime import UTC, datetime
from typing import Any

from celery import beat

NEVER = datetime.fromtimestamp(0, UTC)


class Scheduler(beat.Scheduler):
    """Celery's own would run nothing until the clock had caught up with each task's last run."""

    def tick(self, *args: Any, **kwargs: Any) -> float:
        now = datetime.now(UTC)
        ahead = [entry for entry in self.schedule.values() if (entry.last_run_at or NEVER) > now]
        for entry in ahead:
            entry.last_run_at = NEVER
        if ahead:
            self.populate_heap()
        return super().tick(*args, **kwargs)
