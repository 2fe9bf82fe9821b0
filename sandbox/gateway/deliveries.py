"""A delivery, the outcome of an attempt, and the retry schedule."""

from dataclasses import dataclass
from enum import StrEnum, auto
from random import Random
from typing import Any, NamedTuple

from sandbox.clock import HOUR, MINUTE, SECOND, Instant, iso
from sandbox.gateway.events import Event
from sandbox.switches import Switches

DELAYS = (
    *(10 * SECOND, MINUTE, 5 * MINUTE, 30 * MINUTE),
    *(hours * HOUR for hours in (2, 6, 12, 24, 24, 24)),
)
MAX_ATTEMPTS = len(DELAYS) + 1
JITTER = 0.1
SUCCESS_CODES = frozenset({200, 201, 202, 204})
GONE = 410


class Status(StrEnum):
    PENDING = auto()
    DELIVERED = auto()
    FAILED = auto()
    CANCELED = auto()


class Outcome(NamedTuple):
    """The result of one attempt."""

    status: int | None = None
    excerpt: str | None = None
    duration_ms: int | None = None
    error: str | None = None

    @property
    def is_success(self) -> bool:
        return self.status in SUCCESS_CODES


NOT_ATTEMPTED = Outcome()


@dataclass(slots=True, eq=False)
class Delivery:
    id: str
    endpoint_id: str
    event: Event
    is_resend: bool
    created_at: Instant
    publish_at: Instant
    next_retry_at: Instant | None
    status: Status = Status.PENDING
    attempts_made: int = 0
    last_attempt_at: Instant | None = None
    outcome: Outcome = NOT_ATTEMPTED

    @property
    def next_attempt(self) -> int:
        return self.attempts_made + 1

    def close(self, status: Status) -> None:
        self.status, self.next_retry_at = status, None

    def record(self, switches: Switches) -> dict[str, Any]:
        shows_next = self.status is Status.PENDING and switches.attempt_means == "next"
        created_at = iso(self.created_at)
        # Formatting times is most of a page's cost, and most rows hold the same time twice.
        attempted_at = (
            created_at if self.last_attempt_at == self.created_at else iso(self.last_attempt_at)
        )
        return {
            "id": self.id,
            "object": "webhook_delivery",
            "endpoint_id": self.endpoint_id,
            "event_id": self.event.id,
            "event_type": self.event.type,
            "status": self.status,
            "attempt": self.next_attempt if shows_next else max(self.attempts_made, 1),
            "resend": self.is_resend,
            "created_at": created_at,
            "last_attempt_at": attempted_at,
            "next_retry_at": iso(self.next_retry_at),
            "response_status": self.outcome.status,
            "response_body_excerpt": self.outcome.excerpt,
            "duration_ms": self.outcome.duration_ms,
            "error": self.outcome.error,
        }


def delay_after(attempt: int, chance: Random) -> int:
    return round(DELAYS[attempt - 1] * chance.uniform(1 - JITTER, 1 + JITTER))
