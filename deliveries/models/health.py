"""An endpoint's possible states, and the stored facts from which its state is assessed."""

from datetime import datetime, timedelta

import msgspec
from django.db import models
from django.utils.translation import gettext_lazy as _

from gateway.errors import Failure

# A bad day is over after a run of successes that would be this unlikely if nothing had changed.
MENDED_BY_CHANCE = 0.02
MIN_MENDING_RUN = 5
MAX_MENDING_RUN = 55


class State(models.TextChoices):
    UNKNOWN = "unknown", _("Unknown")
    GONE = "gone", _("Gone")
    DISABLED = "disabled", _("Disabled")
    DOWN = "down", _("Down")
    DEGRADED = "degraded", _("Degraded")
    HEALTHY = "healthy", _("Healthy")


OUTAGES = (State.GONE, State.DISABLED, State.DOWN)


class Day(msgspec.Struct, frozen=True, kw_only=True):
    """The attempts of the last 24 hours. An unreadable record counts as a failed attempt."""

    attempts: int = 0
    failures: int = 0
    is_bad: bool = False
    """Too many attempts failed, and no run of successes has followed."""
    last_failure_at: datetime | None = None
    mended_at: datetime | None = None

    @property
    def failed_share(self) -> float:
        return self.failures / (self.attempts or 1)

    def is_mended_by(self, run: int) -> bool:
        """Returns whether this many successes in a row show that the failures have stopped."""
        share = self.failures / max(self.attempts - run, self.failures)
        is_unlikely = run >= MIN_MENDING_RUN and (1 - share) ** run <= MENDED_BY_CHANCE
        return is_unlikely or run >= MAX_MENDING_RUN


class Flood(msgspec.Struct, frozen=True, kw_only=True):
    """A stretch in which too many rows were dated in the future to remember one by one."""

    began_at: datetime
    last_seen_at: datetime
    """When the latest such row was first seen, by our clock."""


class Facts(msgspec.Struct, frozen=True, kw_only=True):
    """What the monitor last measured of an endpoint. Stored as JSON in `Endpoint.gathered`."""

    # By our clock:
    fresh_at: datetime | None = None
    fresh_until: datetime | None = None
    unknown_since: datetime | None = None
    success_known_at: datetime | None = None
    """When the last success, and every row from before it, had been mirrored."""

    is_read_far_enough: bool = False
    """No row that is yet to be mirrored can hold a later success."""
    failure: Failure | None = None
    """What keeps the endpoint from being read or assessed, if anything does."""
    is_failure_lasting: bool = False
    """Someone must act on `failure`: unlike a rate limit or a 503, it won't pass by itself."""
    clock_lead: timedelta = timedelta()
    """How far the clock that dates the rows is ahead of ours. The times below use that clock."""
    misdated: dict[str, datetime] = {}
    """The deliveries that were dated in the future when seen, with those dates."""
    flood: Flood | None = None

    last_success_at: datetime | None = None
    last_attempt_at: datetime | None = None
    last_gone_at: datetime | None = None
    disabled_at: datetime | None = None

    # Since the last success:
    first_failure_at: datetime | None = None
    failing: int = 0
    new_failing_events: int = 0
    """Events that failed their first attempt, as opposed to old ones retried or resent."""
    first_new_failure_at: datetime | None = None
    suspect_events: int = 0
    """Failing events, new or retried, that too few successes have followed to call them poison."""
    unattempted: int = 0
    """Deliveries that have waited too long for their first attempt."""
    first_unattempted_at: datetime | None = None
    new_unreadable: int = 0
    first_unreadable_at: datetime | None = None

    recent_attempts: int = 0
    recent_failures: int = 0
    recent_failed_events: int = 0
    newest_undelivered: list[datetime] = []
    """When each of the newest deliveries that has failed, and is still undelivered, was made."""
    day: Day = Day()
    unreadable: int = 0
    """Records of the last day, or since the last success, that could not be read."""
    strained_at: datetime | None = None
    """The last time that there was cause to call it degraded."""
