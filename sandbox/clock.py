"""Time in the sandbox is whole milliseconds since the epoch, the gateway's own resolution."""

import time
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

Instant: TypeAlias = int

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
NAIVE_EPOCH = EPOCH.replace(tzinfo=None)
RESOLUTION = timedelta(milliseconds=1)


def now() -> Instant:
    return round(time.time() * SECOND)


def span(seconds: float) -> int:
    """Converts seconds to the sandbox's milliseconds."""
    return round(seconds * SECOND)


def instant(moment: datetime) -> Instant:
    return (moment - EPOCH) // RESOLUTION


def moment(at: Instant) -> datetime:
    return EPOCH + at * RESOLUTION


def iso(at: Instant | None) -> str | None:
    if at is None:
        return None
    return (NAIVE_EPOCH + at * RESOLUTION).isoformat("T", "milliseconds") + "Z"


def parse(text: object) -> Instant | None:
    """Parses an ISO time with an offset. Returns None for anything else."""
    try:
        return instant(datetime.fromisoformat(str(text)))
    except (TypeError, ValueError):
        return None


class StillClock:
    """Freezes the whole process's clock, because the OAuth libraries read the time directly."""

    def __init__(self, at: Instant) -> None:
        import time_machine  # a development dependency, which the demo must run without

        self._traveller = time_machine.travel(at / SECOND, tick=False).start()

    def move_to(self, at: Instant) -> None:
        self._traveller.move_to(at / SECOND)
