"""An endpoint's state in a few sentences, for its page, the overview and alerts alike."""

from collections.abc import Sequence
from datetime import datetime

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dashboard import times
from deliveries.causes import Cause
from deliveries.damage import Backlog, CauseCount, Damage
from deliveries.health import DISABLE_FAILING, Health, State


def headline(health: Health, damage: Damage, now: datetime) -> str:
    if health.state is State.UNKNOWN:
        return state(health, now)
    parts = [
        state(health, now),
        last_success(health, now),
        waiting(damage.backlog),
        never_sent(damage),
    ]
    if health.state is not State.HEALTHY:
        parts.append(why(damage.causes))
    if health.disable_at and health.disable_at > now:
        parts.append(_("Can be disabled from %s.") % times.spoken(health.disable_at, now))
        parts.append(_("That leaves %s.") % times.span(health.disable_at - now))
    elif health.state is State.DOWN:
        parts.append(disable_clock(health, now))
    return " ".join(part for part in parts if part)


def state(health: Health, now: datetime) -> str:
    match health.state:
        case State.UNKNOWN:
            return _("We can't tell: its data is out of date, or not yet read far enough.")
        case State.GONE:
            return _("It answered 410 Gone, and has accepted nothing since.")
        case State.DISABLED:
            return _("Disabled, or re-enabled with no traffic since.")
        case State.DOWN:
            return _("Down at least %s.") % times.span(now - (health.down_since or now))
        case State.DEGRADED:
            return _(
                "Degraded: deliveries are failing or stuck, or were within the last half hour."
            )
    if health.quiet_since:
        return _(
            "Healthy, and quiet for %s. A disable that left no record would look the same."
        ) % times.span(now - health.quiet_since)
    return _("Healthy.")


def last_success(health: Health, now: datetime) -> str:
    if health.last_success_at is None:
        return _("No success on record.")
    return _("Last success %s.") % times.spoken(health.last_success_at, now)


def waiting(backlog: Backlog) -> str:
    if not backlog.events:
        return ""
    events = (
        ngettext("%s event waiting", "%s events waiting", backlog.events) % f"{backlog.events:,}"
    )
    if not backlog.reversals:
        return _("%s.") % events
    return ngettext(
        "%(events)s, %(count)d of them a reversal.",
        "%(events)s, %(count)d of them reversals.",
        backlog.reversals,
    ) % {"events": events, "count": backlog.reversals}


def never_sent(damage: Damage) -> str:
    if damage.invisible:
        return _("About %s events got no delivery while it was disabled.") % f"{damage.invisible:,}"
    return _("A time when it was disabled is not yet accounted for.") if damage.blind_since else ""


def why(causes: Sequence[CauseCount]) -> str:
    if not causes:
        return ""
    top = causes[0]
    if len(causes) > 1:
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
    facts = {"count": failing(health)}
    if health.disable_at and health.disable_at > now:
        facts["time"] = times.spoken(health.disable_at, now)
        return _("Auto-disable not before %(time)s, with %(count)s.") % facts
    return _("Auto-disable can come at any time, with %(count)s.") % facts


def failing(health: Health) -> str:
    facts = {"failing": f"{health.failing:,}", "limit": DISABLE_FAILING}
    if health.failing > DISABLE_FAILING:
        return _("%(failing)s failing (the limit is %(limit)d)") % facts
    return _("%(failing)s of %(limit)d failing") % facts


def rung(hours: int) -> str:
    return {
        6: _("The gateway emails a warning"),
        12: _("It warns again, and tells its provider"),
        24: _("It may disable the endpoint"),
    }.get(hours, "")
