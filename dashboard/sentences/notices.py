"""Turns a notice into an alert, or a line on an incident's page. Neither quotes a response."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime

import msgspec
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dashboard.sentences import health as health_sentences
from dashboard.ui import times
from deliveries.causes import FIXES, Cause
from deliveries.health.damage import Damage
from deliveries.health.rules import Health
from deliveries.health.unread_periods import Trouble
from deliveries.models import DoubleCredit, Notice, Replay

Kind = Notice.Kind


@dataclass(frozen=True)
class Message:
    title: str
    text: str
    path: str


class Snapshot(msgspec.Struct):
    health: Health
    damage: Damage


def describe(notice: Notice) -> Message:
    data = notice.data
    hours = data.get("warning_hours", 0)
    title = _titles()[notice.kind] % {"endpoint": notice.endpoint, "hours": hours}
    if "replay" in data:
        path = reverse("replay", args=[data["replay"]])
    elif "event" in data:
        path = reverse("event", args=[data["event"]])
    elif notice.kind == Kind.TRAIL_BROKEN:
        path = reverse("audit")
    elif notice.kind == Kind.ENDPOINT_REMOVED:
        path = reverse("incident", args=[notice.incident_id])
    elif notice.endpoint and notice.kind == Kind.EXPIRING:
        path = reverse("needs-action", query={"endpoint": notice.endpoint.pk})
    else:
        path = notice.endpoint.get_absolute_url() if notice.endpoint else reverse("overview")
    as_of = _("As of %s.") % times.moment(notice.at)
    return Message(title, f"{_text(notice)} {as_of}", path)


def _titles() -> dict[str, str]:
    return {
        Kind.DEGRADED: _("%(endpoint)s is degraded"),
        Kind.DOWN: _("%(endpoint)s is down"),
        Kind.RUNG: _("%(endpoint)s has been down for %(hours)d hours"),
        Kind.DISABLE_SOON: _("%(endpoint)s can be disabled within two hours"),
        Kind.DISABLED: _("%(endpoint)s has been disabled"),
        Kind.GONE: _("%(endpoint)s answered 410 Gone"),
        Kind.SIGNATURE: _("%(endpoint)s seems to reject signatures"),
        Kind.ALL_CLEAR: _("%(endpoint)s has recovered"),
        Kind.ENDPOINT_REMOVED: _("%(endpoint)s is no longer watched"),
        Kind.EXPIRING: _("Undelivered events of %(endpoint)s are about to expire"),
        Kind.DOUBLE_CREDIT: _("%(endpoint)s may have credited an event twice"),
        Kind.REPLAY_REQUESTED: _("A replay on %(endpoint)s is waiting for a lead"),
        Kind.REPLAY_PAUSED: _("A replay on %(endpoint)s has paused"),
        Kind.MIRROR_STALE: _("Waybill can't see the gateway"),
        Kind.MIRROR_FRESH: _("Waybill can see the gateway again"),
        Kind.CREDENTIAL_LAPSING: _("The mirror's sign-in is about to lapse"),
        Kind.CREDENTIAL_LAPSED: _("The mirror's sign-in has lapsed"),
        Kind.TRAIL_BROKEN: _("The audit trail failed its check"),
        Kind.TEST: _("A test alert from Waybill"),
    }


def _text(notice: Notice) -> str:
    data = notice.data

    def time(name: str) -> str:
        return times.moment(datetime.fromisoformat(data[name]))

    match notice.kind:
        case Kind.GONE if "health" in data:
            return f"{_headline(notice)} {FIXES[Cause.GONE]}"
        case Kind.GONE | Kind.SIGNATURE:
            return str(FIXES[Cause(notice.kind)])
        case Kind.DOWN if "recovered_at" in data:
            again = _("It had recovered (%s), and is failing again.") % time("recovered_at")
            return f"{again} {_headline(notice)}"
        case Kind.ALL_CLEAR if "recovered_at" in data:
            return _(
                "It recovered (%s), which ended this incident. It is failing again now, and that "
                "is a new one."
            ) % time("recovered_at")
        case Kind.ENDPOINT_REMOVED:
            return _(
                "It was taken out of GATEWAY_ENDPOINTS, so its incident has ended. Waybill can't "
                "tell whether it works, or whether its events arrived."
            )
        case Kind.DOUBLE_CREDIT:
            source = DoubleCredit.Source(data.get("source", DoubleCredit.Source.ACCEPTED))
            return f"{source.label} " + _("Check the ledger, and reverse the extra credit.")
        case Kind.EXPIRING if data["is_blind"]:
            return _(
                "Events from when it was disabled have not been recovered, and are within three "
                "days of the 30-day limit. The first goes %s."
            ) % time("expires_at")
        case Kind.EXPIRING:
            return ngettext(
                "%(count)d event is within three days of the 30-day limit, which is %(time)s.",
                "%(count)d events are within three days of the 30-day limit. "
                "The first goes %(time)s.",
                data["events"],
            ) % {"count": data["events"], "time": time("expires_at")}
        case Kind.REPLAY_REQUESTED:
            return _("%s asked for it. The request expires in 24 hours.") % str(data["by"])
        case Kind.REPLAY_PAUSED:
            return str(Replay.Pause(data["why"]).label)
        case Kind.MIRROR_STALE:
            troubles = msgspec.convert(data.get("troubles", []), list[Trouble])
            stale = _("Data is stale since %s, so an outage would go unnoticed.") % time("since")
            if troubles and all(each.is_unreadable for each in troubles):
                return " ".join(_causes(troubles, notice))
            return " ".join([stale, *_causes(troubles, notice)])
        case Kind.MIRROR_FRESH:
            return _("The data is up to date.")
        case Kind.CREDENTIAL_LAPSING:
            return _("An admin must connect the mirror again before %s.") % time("ends_at")
        case Kind.CREDENTIAL_LAPSED:
            return _("Nothing is mirrored until an admin connects the mirror again.")
        case Kind.TRAIL_BROKEN if not data["entry"]:
            return _("The triggers that keep it append-only have been removed.")
        case Kind.TRAIL_BROKEN:
            entry = int(data["entry"])
            return _("It has been tampered with or damaged, first at entry %d.") % entry
        case Kind.TEST:
            return _("%s sent it. This channel works.") % str(data["by"])
    return _headline(notice)


def _headline(notice: Notice) -> str:
    situation = msgspec.convert(notice.data, Snapshot)
    return health_sentences.headline(situation.health, situation.damage, notice.at)


def _causes(troubles: list[Trouble], notice: Notice) -> list[str]:
    """Says why Waybill can't see the gateway: each cause once, after the feeds that it affects."""
    feeds: dict[str, list[str]] = defaultdict(list)
    for trouble in troubles:
        health, failure = trouble.health, trouble.failure
        if health and trouble.is_unreadable:
            cause = health_sentences.headline(health, Damage(), notice.at)
        elif failure:
            cause = str(replace(failure, request_id=""))
        else:
            cause = _("No read is finishing. An admin should check Redis, beat and the workers.")
        feeds[cause].append(health_sentences.feed_name(trouble.feed))
    return [f"{', '.join(names)}: {cause}" for cause, names in feeds.items()]
