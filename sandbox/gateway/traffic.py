from dataclasses import dataclass

from sandbox.clock import MINUTE, Instant
from sandbox.gateway.state import Gateway


@dataclass(eq=False)
class Traffic:
    """Evenly spaced events, of types drawn by weight."""

    gateway: Gateway
    per_minute: float
    types: dict[str, float]
    started_at: Instant
    emitted: int = 0
    is_stopped: bool = False

    def plan_next(self) -> None:
        # Counted from the start, so that rounding never accumulates.
        due = self.started_at + round((self.emitted + 1) * MINUTE / self.per_minute)
        self.gateway.agenda.add(due, self._emit)

    def _emit(self) -> None:
        if not self.is_stopped:
            self.gateway.emit(self.gateway.draw(self.types))
            self.emitted += 1
            self.plan_next()
