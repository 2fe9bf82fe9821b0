"""An endpoint's state, from facts about its deliveries. Pages, commands and alerts all ask here."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec
from django.db import models
from django.utils.translation import gettext_lazy as _

# How long after the first of them this many failing events mean an outage.
DOWN_AFTER = {3: timedelta(minutes=2), 2: timedelta(hours=1), 1: timedelta(hours=6)}

RECENT = timedelta(minutes=5)
RECENT_FAILED_SHARE = 0.01
RECENT_FAILED_EVENTS = 5
NEWEST = 20
NEWEST_STUCK = 10
STUCK_AFTER = timedelta(minutes=2)
DEGRADED_HOLD = timedelta(minutes=30)
QUIET_AFTER = timedelta(minutes=30)

# The gateway's own rules.
LADDER_HOURS = (6, 12, 24)
DISABLE_AFTER = timedelta(hours=24)
DISABLE_FAILING = 50


class State(models.TextChoices):
    UNKNOWN = "unknown", _("Unknown")
    GONE = "gone", _("Gone")
    DISABLED = "disabled", _("Disabled")
    DOWN = "down", _("Down")
    DEGRADED = "degraded", _("Degraded")
    HEALTHY = "healthy", _("Healthy")


OUTAGES = (State.GONE, State.DISABLED, State.DOWN)


class Facts(msgspec.Struct, frozen=True, kw_only=True):
    fresh_at: datetime | None = None
    fresh_until: datetime | None = None
    is_read_far_enough: bool = False
    """No row that is yet to be mirrored can hold a later success."""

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

    recent_attempts: int = 0
    recent_failures: int = 0
    recent_failed_events: int = 0
    newest_undelivered: list[datetime] = []
    """When each of the newest deliveries that has failed, and is still undelivered, was made."""
    strained_at: datetime | None = None
    """The last time that `is_strained` held."""


@dataclass(frozen=True, kw_only=True)
class Health:
    state: State
    last_success_at: datetime | None
    failing: int
    down_since: datetime | None = None
    warning_hours: int = 0
    disable_at: datetime | None = None
    quiet_since: datetime | None = None

    @property
    def is_outage(self) -> bool:
        return self.state in OUTAGES


def assess(facts: Facts, now: datetime) -> Health:
    state = _state(facts, now)
    down_since = facts.first_failure_at if state in OUTAGES else None
    hours_down = (now - down_since) / timedelta(hours=1) if down_since else 0
    last_success, last_attempt = facts.last_success_at, facts.last_attempt_at
    is_quiet = state is State.HEALTHY and last_attempt and now - last_attempt >= QUIET_AFTER
    return Health(
        state=state,
        last_success_at=last_success,
        failing=facts.failing,
        down_since=down_since,
        warning_hours=max((hours for hours in LADDER_HOURS if hours <= hours_down), default=0),
        disable_at=last_success + DISABLE_AFTER if state is State.DOWN and last_success else None,
        quiet_since=last_attempt if is_quiet else None,
    )


def is_strained(facts: Facts, now: datetime) -> bool:
    """The condition of `degraded`, before its hold."""
    is_failing_often = (
        facts.recent_failed_events >= RECENT_FAILED_EVENTS
        and facts.recent_failures > RECENT_FAILED_SHARE * facts.recent_attempts
    )
    stuck = sum(now - made_at >= STUCK_AFTER for made_at in facts.newest_undelivered)
    return is_failing_often or stuck >= NEWEST_STUCK


def _state(facts: Facts, now: datetime) -> State:
    if facts.fresh_until is None or now > facts.fresh_until:
        return State.UNKNOWN
    outage = _outage(facts, now)
    # An unread row could hold the success that disproves an outage, but can't undo one seen.
    if not facts.is_read_far_enough and (outage or facts.last_success_at is None):
        return State.UNKNOWN
    if outage:
        return outage
    is_held = facts.strained_at is not None and now - facts.strained_at < DEGRADED_HOLD
    return State.DEGRADED if is_held or is_strained(facts, now) else State.HEALTHY


def _outage(facts: Facts, now: datetime) -> State | None:
    if facts.last_gone_at and not _is_after(facts.last_success_at, facts.last_gone_at):
        return State.GONE
    if facts.disabled_at and not _is_after(facts.last_attempt_at, facts.disabled_at):
        return State.DISABLED
    if facts.first_new_failure_at:
        patience = DOWN_AFTER[min(facts.new_failing_events, max(DOWN_AFTER))]
        if now - facts.first_new_failure_at >= patience:
            return State.DOWN
    return None


def _is_after(time: datetime | None, other: datetime) -> bool:
    return time is not None and time > other
