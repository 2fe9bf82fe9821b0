"""An endpoint's state in a few sentences, for its page, the overview and alerts alike."""

from collections.abc import Sequence
from datetime import datetime

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dashboard.ui import times
from deliveries.causes import Cause
from deliveries.health.damage import Backlog, CauseCount, Damage
from deliveries.health.rules import Doubt, Health
from deliveries.models import Endpoint
from deliveries.models.health import State
from deliveries.schedule import DISABLE_FAILING


def headline(health: Health, damage: Damage, now: datetime) -> str:
    return " ".join(lines(health, damage, now))


def lines(health: Health, damage: Damage, now: datetime) -> list[str]:
    """Returns the sentence for the state, followed by the details."""
    now = health.as_of or now
    if health.state is State.UNKNOWN:
        return [state(health, now), *doubts(health, now)]
    parts = [
        state(health, now),
        last_success(health, now),
        undelivered(damage.backlog),
        never_sent(damage),
    ]
    if health.state is not State.HEALTHY:
        parts.append(failure_cause(damage.causes, is_complete=not health.unreadable))
    parts += [*countdown(health, now), unreadable(health), misdated(health)]
    return [part for part in parts if part]


def state(health: Health, now: datetime) -> str:
    now = health.as_of or now
    match health.state:
        case State.UNKNOWN if health.doubt in (Doubt.UNREADABLE, Doubt.UNATTEMPTED):
            return _("We can't tell whether its deliveries are arriving.")
        case State.UNKNOWN if health.doubt is Doubt.FAILING:
            return _("We can't tell: Waybill's last look at it failed.")
        case State.UNKNOWN:
            return _("We can't tell: its data is out of date, or not yet read far enough.")
        case State.GONE:
            return _("It answered 410 Gone, and has accepted nothing since.")
        case State.DISABLED:
            return _("Disabled, or re-enabled with no traffic since.")
        case State.DOWN:
            return _("Down at least %s.") % times.span(now - (health.down_since or now))
        case State.DEGRADED if health.day_failed_percent:
            share = f"{health.day_failed_percent}%"
            if health.unreadable:
                return _("Degraded: %s of the last day's attempts failed or can't be read.") % share
            return _("Degraded: %s of the last day's attempts failed.") % share
        case State.DEGRADED:
            return _(
                "Degraded: deliveries are failing or stuck, or were within the last half hour."
            )
    if health.is_unproven and health.failing:
        return _("Its deliveries are failing, but it is too soon to call that an outage.")
    if health.is_unproven:
        return _("Nothing shows yet whether it works.")
    if health.quiet_since:
        return _(
            "Healthy, and quiet for %s. A disable that left no record would look the same."
        ) % times.span(now - health.quiet_since)
    return _("Healthy.")


def doubts(health: Health, now: datetime) -> list[str]:
    """Explains an unknown state, if there is more to say than that the data is old."""
    if health.doubt is Doubt.UNATTEMPTED:
        return [
            _("The gateway has queued deliveries, and is not attempting them."),
            last_success(health, now),
        ]
    if health.doubt is not Doubt.UNREADABLE:
        return [health.failure.text] if health.failure else []
    sentences = [unreadable(health), last_success(health, now)]
    if health.disable_at:
        time = times.spoken(health.disable_at, now)
        sentences.append(_("If they are failures, it can be disabled from %s.") % time)
    return sentences


def countdown(health: Health, now: datetime) -> list[str]:
    if health.disable_at is None:
        return []
    if health.disable_at <= now:
        return [disable_clock(health, now)]
    sentences = [
        _("Can be disabled from %s.") % times.spoken(health.disable_at, now),
        _("That leaves %s.") % times.span(health.disable_at - now),
    ]
    if health.last_success_at is None:
        sentences.append(_("That counts from its first failure, so it could be sooner."))
    return sentences


def unreadable(health: Health) -> str:
    text = ngettext(
        "At least %d recent delivery could not be read.",
        "At least %d recent deliveries could not be read.",
        health.unreadable,
    )
    return text % health.unreadable if health.unreadable else ""


def misdated(health: Health) -> str:
    text = ngettext(
        "%d delivery came dated in the future, and its date is ignored.",
        "%d deliveries came dated in the future, and their dates are ignored.",
        health.misdated,
    )
    return text % health.misdated if health.misdated else ""


def last_success(health: Health, now: datetime) -> str:
    if health.last_success_at is None:
        return _("No success on record.")
    return _("Last success %s.") % times.spoken(health.last_success_at, now)


def undelivered(backlog: Backlog) -> str:
    if not backlog.events:
        return ""
    events = ngettext("%s event undelivered", "%s events undelivered", backlog.events)
    events %= f"{backlog.events:,}"
    if not backlog.reversals:
        return _("%s.") % events
    return ngettext(
        "%(events)s, %(count)d of them a reversal.",
        "%(events)s, %(count)d of them reversals.",
        backlog.reversals,
    ) % {"events": events, "count": backlog.reversals}


def never_sent(damage: Damage) -> str:
    if damage.never_sent:
        text = ngettext(
            "About %s event got no delivery while it was disabled.",
            "About %s events got no delivery while it was disabled.",
            damage.never_sent,
        )
        return text % f"{damage.never_sent:,}"
    return (
        _("A time when it was disabled is not yet accounted for.") if damage.disabled_since else ""
    )


def failure_cause(causes: Sequence[CauseCount], *, is_complete: bool = True) -> str:
    if not causes:
        return ""
    top = causes[0]
    if len(causes) > 1 or not is_complete:
        return _("The commonest failure: %s.") % top.cause.label
    if top.cause is Cause.TIMEOUT:
        return _("All time out.")
    if top.status is None:
        return _("All fail the same way: %s.") % top.cause.label
    sentences = {
        Cause.REDIRECT: _("All answer %d, and redirects are not followed."),
        Cause.SIGNATURE: _("All answer %d, which is likely a rejected signature."),
        Cause.UNCOUNTED: _("All answer %d, which does not count as success."),
    }
    return sentences.get(top.cause, _("All answer %d.")) % top.status


def disable_clock(health: Health, now: datetime) -> str:
    now = health.as_of or now
    values = {"count": failing(health)}
    if health.disable_at and health.disable_at > now:
        values["time"] = times.spoken(health.disable_at, now)
        if health.last_success_at is None:
            return _("Auto-disable from %(time)s or sooner, with %(count)s.") % values
        return _("Auto-disable not before %(time)s, with %(count)s.") % values
    return _("Auto-disable can come at any time, with %(count)s.") % values


def failing(health: Health) -> str:
    values = {"failing": f"{health.failing:,}", "limit": DISABLE_FAILING}
    if health.failing > DISABLE_FAILING:
        return _("%(failing)s failing (the limit is %(limit)d)") % values
    return _("%(failing)s of %(limit)d failing") % values


def feed_name(key: str) -> str:
    logs = {"actions": _("Action log"), "requests": _("Request log")}
    return logs.get(key) or Endpoint.name_of(key.partition(":")[2])
