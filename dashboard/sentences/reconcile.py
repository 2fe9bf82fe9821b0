"""What a reconciliation found, and the one thing to do about each kind of finding."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.urls import reverse
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from dashboard.ui import times
from deliveries.models.reconcile_report import Disagreement, Gap, Reason, Report, Summary, Verdict
from gateway.schemas import stamp

# The states whose shape and colour each verdict borrows.
LOOKS = {
    Verdict.LOST: "down",
    Verdict.STOPPED: "failed",
    Verdict.UNDELIVERED: "degraded",
    Verdict.UNKNOWN: "unknown",
    Verdict.EXPIRED: "expired",
    Verdict.RETRYING: "pending",
}

FETCH_EVENTS = _("Fetch the gateway's events for this range, and reconcile again with them.")
_AGAIN_LATER = _("Reconcile again in ten minutes.")
GAPS = {
    Reason.LOST: (
        _("Over 4 days old, and the gateway does not return them"),
        _("This is a real loss. Send the text below to the gateway."),
    ),
    Reason.STOPPED: (
        _("Failed or canceled, so nothing will retry"),
        _("Mend the cause that each event's page shows, then resend."),
    ),
    Reason.PARTLY_STOPPED: (
        _("Some of these failed or were canceled, and nothing will retry them"),
        _("Mend the cause and resend those. The gateway's events will tell what the rest are."),
    ),
    Reason.DISABLED: (
        _("Made while the endpoint was disabled, so never sent"),
        _("Only a replay reaches them. Follow the endpoint's recovery plan."),
    ),
    Reason.NO_DELIVERY: (
        _("The gateway has them, and made no delivery to this endpoint"),
        _("There is nothing to resend. Check the endpoint's subscriptions, then ask for a replay."),
    ),
    Reason.STALE: (
        _("The mirror was stale or incomplete"),
        _("Let it catch up, or run “waybill sync”, then reconcile again."),
    ),
    Reason.ACCEPTED: (
        _("Our server accepted them, and the inbox has no record"),
        _("Look for each event in the handler's log and in the ledger before any resend."),
    ),
    Reason.MAYBE_DISABLED: (
        _("The endpoint was disabled at about this time, and nothing will retry"),
        _("Follow the endpoint's recovery plan. The gateway's events will tell what these are."),
    ),
    Reason.UNMATCHED: (
        _("Not tied to deliveries: they may be of types that this endpoint does not take"),
        FETCH_EVENTS,
    ),
    Reason.UNLISTED: (
        _("The gateway no longer lists their deliveries, or we can't read them"),
        _("Ask the gateway whether they will be retried, quoting the event ids."),
    ),
    Reason.NOT_YET_LOST: (
        _("The gateway does not return them, and no delivery is retrying"),
        _("It counts this as a loss only after 4 days. Fetch the events again then."),
    ),
    Reason.NOT_YET_MIRRORED: (_("Too new for the mirror to be sure"), _AGAIN_LATER),
    Reason.ACCEPTED_LATER: (
        _("Our server accepted them after the last event in the file"),
        _("Export the inbox again. If they are still missing, look in the handler's log."),
    ),
    Reason.ACCEPTED_EARLIER: (
        _("Our server accepted them before the first event in the file"),
        _("The export may start too late to hold them. Export by sequence, or a longer period."),
    ),
    Reason.EXPIRED: (
        _("Over 30 days old, so the gateway no longer keeps them"),
        _("They can't be resent. Check this period against the gateway's statement."),
    ),
    Reason.RETRYING: (
        _("The gateway is still trying"),
        _("They will arrive once the handler accepts them. Each event's page has its next try."),
    ),
    Reason.HANDLED: (
        _("Credited by hand"),
        _("Do not resend. Put their ids in the inbox, so that a replay can't credit them again."),
    ),
    Reason.OTHER_TYPE: (
        _("Of types that this endpoint has never been sent"),
        _("Sequences count every type. If it does not subscribe to these, nothing is missing."),
    ),
    Reason.DISABLE_NOTICE: (
        _("The gateway's notice that an endpoint was disabled"),
        _("It moves no money, and goes only to the other endpoints. There is nothing to do."),
    ),
}
MISMATCHES = {
    Disagreement.ABSENT: _(
        "The handler answered with a success and kept no record, unless the export is older. "
        "Check the ledger: if it did credit one, a resend would credit it twice."
    ),
    Disagreement.PRESENT: _(
        "The handler recorded these, and its answer failed or came too late. Check that each was "
        "processed. A resend would be skipped as a duplicate."
    ),
}


@dataclass(frozen=True)
class Finding:
    """The words for everything that is missing for one reason."""

    reason: Reason
    report: Report

    @property
    def look(self) -> str:
        return LOOKS[self.reason.verdict]

    @property
    def why(self) -> str:
        return str(GAPS[self.reason][0])

    @property
    def step(self) -> str:
        if self.reason is Reason.STOPPED and self.report.summary.is_disabled:
            return gettext(
                "The endpoint may still be disabled, so re-enable it first. "
                "Follow its recovery plan to mend the cause, then resend."
            )
        return str(GAPS[self.reason][1])

    @property
    def request(self) -> str:
        """Returns the call that fetches the events. It must start before the gap to prove one."""
        wants_events = (Reason.UNMATCHED, Reason.PARTLY_STOPPED, Reason.MAYBE_DISABLED)
        if self.reason not in (*wants_events, Reason.NOT_YET_LOST):
            return ""
        first = next(self.report.gaps_of(self.reason)).first
        return f"GET /v1/pay/events?since_sequence={max(first - 2, 0)}"

    def link(self, endpoint_id: str) -> tuple[str, str] | None:
        match self.reason:
            case Reason.STOPPED if not self.report.summary.is_disabled:
                url = reverse("needs-action", query={"endpoint": endpoint_id})
                return url, gettext("See what needs action")
            case Reason.STOPPED | Reason.PARTLY_STOPPED | Reason.DISABLED | Reason.MAYBE_DISABLED:
                return reverse("recovery", args=[endpoint_id]), gettext("Open the recovery plan")
        return None


def findings(report: Report) -> list[Finding]:
    return [Finding(reason, report) for reason in Reason if reason in report.summary.gaps]


def answer(summary: Summary) -> list[str]:
    """Returns the result as a list of sentences."""
    if summary.is_all_clear:
        return [_agreement(summary), gettext("Waybill knew of no later event.")]
    parts = _missing(summary)
    if count := sum(summary.mismatches.values()):
        text = ngettext(
            "The inbox and the gateway disagree about %s event.",
            "The inbox and the gateway disagree about %s events.",
            count,
        )
        parts.append(text % f"{count:,}")
    if not parts:
        parts.append(gettext("The sequence has no gap, but not everything could be checked."))
    if not summary.is_mirror_reliable:
        parts.append(gettext("The mirror was stale or incomplete, so the comparison is not sure."))
    return parts


def _agreement(summary: Summary) -> str:
    scope = {"first": summary.first, "last": summary.last}
    if not (summary.start and summary.end):
        text = gettext("The inbox and the gateway agree on sequences %(first)d to %(last)d.")
        return text % scope
    text = gettext(
        "The inbox and the gateway agree on sequences %(first)d to %(last)d, "
        "from %(start)s to %(end)s."
    )
    return text % {**scope, "start": times.moment(summary.start), "end": times.moment(summary.end)}


def _missing(summary: Summary) -> list[str]:
    parts = []
    if sequences := sum(summary.sequences.values()):
        text = ngettext("%s sequence is missing.", "%s sequences are missing.", sequences)
        parts.append(text % f"{sequences:,}")
    if events := sum(summary.events.values()):
        if sequences:
            text = ngettext("%s more event is missing.", "%s more events are missing.", events)
        else:
            text = ngettext("%s event is missing.", "%s events are missing.", events)
        parts.append(text % f"{events:,}")
    return parts


def look(summary: Summary) -> str:
    found = {reason.verdict for reason in summary.gaps}
    if gravest := next((verdict for verdict in Verdict if verdict in found), None):
        return LOOKS[gravest]
    if summary.mismatches:
        return "degraded"
    return "healthy" if summary.is_all_clear else "unknown"


def span(gap: Gap) -> str:
    """Returns a gap's sequences with no thousands separators, to paste into a query."""
    return str(gap.first) if gap.size == 1 else f"{gap.first}–{gap.last}"


def escalation(endpoint_id: str, report: Report) -> Iterator[str]:
    """Yields the lines of a message to the gateway, if anything is lost."""
    if not (unlisted := report.summary.gaps.get(Reason.LOST)):
        return
    opening = gettext(
        "We are missing events on endpoint %s. They are over 4 days old, GET /v1/pay/events "
        "returns the events on either side but not these, and we find no delivery for them."
    )
    yield from (opening % endpoint_id, "")
    dated, bare = gettext("Sequence %(span)s, after %(time)s"), gettext("Sequence %(span)s")
    for gap in report.gaps_of(Reason.LOST):
        yield (dated if gap.at else bare) % {"span": span(gap), "time": gap.at and stamp(gap.at)}
        unlisted -= 1
    if unlisted:
        yield gettext("Further ranges, not listed here: %s") % f"{unlisted:,}"
    yield from ("", gettext("Please tell us what these events were, and deliver them."))
