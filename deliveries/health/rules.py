"""The pure rules that turn stored facts into an endpoint's health."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum, auto

from deliveries.models.health import OUTAGES, Facts, State
from deliveries.schedule import DISABLE_AFTER, LADDER_HOURS
from gateway.clock import is_ahead
from gateway.errors import Failure

# An endpoint is down once this many events have been failing for this long.
DOWN_AFTER = {3: timedelta(minutes=2), 2: timedelta(hours=1), 1: timedelta(hours=6)}
# Failing retries count too, if they are of this many events that are not known to be poison,
# which is an event that the handler always rejects.
DOWN_RETRIED_EVENTS = 5

RECENT = timedelta(minutes=5)
RECENT_FAILED_SHARE = 0.01
RECENT_FAILED_EVENTS = 5
NEWEST = 20
NEWEST_STUCK = 10
STUCK_AFTER = timedelta(minutes=2)
DEGRADED_HOLD = timedelta(minutes=30)
QUIET_AFTER = timedelta(minutes=30)

DAY = timedelta(hours=24)
DAY_FAILED_SHARE = 0.05
DAY_FAILED_EVENTS = 10
# After successes have ended a bad day, this many failing events make it degraded again.
RETURN_FAILED_EVENTS = 3

# We warn this long before the gateway's auto-disable, if this many deliveries are failing.
DISABLE_WARNING = timedelta(hours=2)
DISABLE_WARNING_FAILING = 35


class Doubt(StrEnum):
    """Why a state is unknown."""

    STALE = auto()
    BACKFILL = auto()
    FAILING = auto()
    UNREADABLE = auto()
    UNATTEMPTED = auto()


@dataclass(frozen=True, kw_only=True)
class Health:
    """An endpoint's state, with the figures that pages and alerts show beside it."""

    state: State
    last_success_at: datetime | None
    failing: int
    as_of: datetime | None = None
    """The present, by the clock that dates the deliveries."""
    down_since: datetime | None = None
    warning_hours: int = 0
    disable_at: datetime | None = None
    quiet_since: datetime | None = None
    doubt: Doubt | None = None
    failure: Failure | None = None
    unreadable: int = 0
    misdated: int = 0
    day_failed_percent: int = 0
    """Set while the last day's failures make it degraded."""

    @property
    def is_outage(self) -> bool:
        return self.state in OUTAGES

    @property
    def is_unproven(self) -> bool:
        """Nothing is known to be wrong, and no delivery has ever succeeded either."""
        return self.state is State.HEALTHY and self.last_success_at is None

    @property
    def is_disable_near(self) -> bool:
        if not (self.disable_at and self.as_of) or self.failing < DISABLE_WARNING_FAILING:
            return False
        return self.as_of >= self.disable_at - DISABLE_WARNING


def assess(facts: Facts, now: datetime) -> Health:
    present = now + facts.clock_lead
    state = _state(facts, present)
    if doubt := _doubt(facts, state, now, present):
        state = State.UNKNOWN
    down_since = facts.first_failure_at if state in OUTAGES else None
    hours_down = (present - down_since) / timedelta(hours=1) if down_since else 0
    last_attempt = facts.last_attempt_at
    is_quiet = state is State.HEALTHY and last_attempt and present - last_attempt >= QUIET_AFTER
    # The gateway counts from the last success. We can't see what it counts from if there is none.
    counted_from = facts.last_success_at or down_since
    is_counting = state in (State.DOWN, State.GONE) or doubt is Doubt.UNREADABLE
    is_bad_day = state is State.DEGRADED and facts.day.is_bad
    return Health(
        state=state,
        last_success_at=facts.last_success_at,
        failing=facts.failing,
        as_of=present,
        down_since=down_since,
        warning_hours=max((hours for hours in LADDER_HOURS if hours <= hours_down), default=0),
        disable_at=counted_from + DISABLE_AFTER if is_counting and counted_from else None,
        quiet_since=last_attempt if is_quiet else None,
        doubt=doubt,
        failure=facts.failure if doubt else None,
        unreadable=facts.unreadable,
        misdated=sum(time > present - DAY for time in facts.misdated.values()),
        day_failed_percent=round(100 * facts.day.failed_share) if is_bad_day else 0,
    )


def strained_at(facts: Facts, present: datetime) -> datetime | None:
    """Returns when the endpoint last gave cause to be called degraded, if it does now."""
    if _is_failing_now(facts, present):
        return present
    if facts.day.is_bad:
        return min(facts.day.last_failure_at or present, present)
    return None


def is_turning_into_an_outage(facts: Facts, present: datetime) -> bool:
    """Returns whether a degraded endpoint will be down within two minutes, barring a success."""
    return facts.new_failing_events >= max(DOWN_AFTER) and not _is_failing_now(facts, present)


def is_recovery_in_doubt(facts: Facts) -> bool:
    """Returns whether several deliveries have failed since the last success."""
    return facts.failing >= max(DOWN_AFTER)


def _is_failing_now(facts: Facts, present: datetime) -> bool:
    is_failing_often = (
        facts.recent_failed_events >= RECENT_FAILED_EVENTS
        and facts.recent_failures > RECENT_FAILED_SHARE * facts.recent_attempts
    )
    stuck = sum(present - made_at >= STUCK_AFTER for made_at in facts.newest_undelivered)
    return is_failing_often or stuck >= NEWEST_STUCK


def _state(facts: Facts, present: datetime) -> State:
    """Returns the state that the mirrored rows show, assuming that none is missing."""
    if facts.last_gone_at and not _is_after(facts.last_success_at, facts.last_gone_at):
        return State.GONE
    if facts.disabled_at and not _is_after(facts.last_attempt_at, facts.disabled_at):
        return State.DISABLED
    if _is_overdue(facts.new_failing_events, facts.first_new_failure_at, present):
        return State.DOWN
    # The gateway counts retries and resends toward its disable, whatever makes them fail.
    is_mounting = facts.failing >= DISABLE_WARNING_FAILING
    has_many = is_mounting or facts.suspect_events >= DOWN_RETRIED_EVENTS
    if has_many and _is_overdue(facts.failing, facts.first_failure_at, present):
        return State.DOWN
    held_from = None if is_ahead(facts.strained_at, present) else facts.strained_at
    is_held = held_from is not None and present - held_from < DEGRADED_HOLD
    return State.DEGRADED if is_held or strained_at(facts, present) else State.HEALTHY


def _doubt(facts: Facts, state: State, now: datetime, present: datetime) -> Doubt | None:
    """Returns the reason not to trust the state, if there is one."""
    if facts.fresh_until is None or now > facts.fresh_until or is_ahead(facts.fresh_at, now):
        return Doubt.STALE
    # An unread row could hold the success that disproves an outage, but can't undo one seen.
    if not facts.is_read_far_enough and (state in OUTAGES or facts.last_success_at is None):
        return Doubt.BACKFILL
    if state in OUTAGES:
        return None
    if facts.new_unreadable:
        # The endpoint might be down, if the unreadable records were all failures.
        events = facts.new_unreadable + facts.new_failing_events
        first_at = min(filter(None, [facts.first_unreadable_at, facts.first_new_failure_at]))
        if facts.new_unreadable >= max(DOWN_AFTER) or _is_overdue(events, first_at, present):
            return Doubt.UNREADABLE
    if _is_overdue(facts.unattempted, facts.first_unattempted_at, present):
        return Doubt.UNATTEMPTED
    if facts.is_failure_lasting and state is State.HEALTHY:
        return Doubt.FAILING
    return None


def _is_overdue(events: int, first_at: datetime | None, present: datetime) -> bool:
    return first_at is not None and present - first_at >= DOWN_AFTER[min(events, max(DOWN_AFTER))]


def _is_after(time: datetime | None, other: datetime) -> bool:
    return time is not None and time > other
