"""The retry schedule, and what ends it."""

from random import Random

from sandbox.clock import HOUR, MINUTE, SECOND

DELAYS = (
    *(10 * SECOND, MINUTE, 5 * MINUTE, 30 * MINUTE),
    *(hours * HOUR for hours in (2, 6, 12, 24, 24, 24)),
)
MAX_ATTEMPTS = len(DELAYS) + 1
JITTER = 0.1
SUCCESS_CODES = frozenset({200, 201, 202, 204})
GONE = 410


def delay_after(attempt: int, chance: Random) -> int:
    return round(DELAYS[attempt - 1] * chance.uniform(1 - JITTER, 1 + JITTER))
