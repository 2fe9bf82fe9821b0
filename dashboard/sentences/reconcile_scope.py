"""What a reconciliation understood of its files, and what it could not check."""

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dashboard.sentences.reconcile import FETCH_EVENTS, GAPS
from deliveries.models.reconcile_report import Doubt, Reason, Remark, Summary

REMARKS = {
    Remark.Kind.SKIPPED_LINES: _(
        "Lines passed over, since they hold no event: %(count)s. The first is line %(line)d."
    ),
    Remark.Kind.UNREAD_LINES: _(
        "Lines that could not be read as an event: %(count)s. The first is line %(line)d."
    ),
    Remark.Kind.NO_SEQUENCE: _(
        "Rows with no sequence, which may each look like a gap: %(count)s. "
        "The first is line %(line)d."
    ),
    Remark.Kind.UNREAD_TIMES: _(
        "Received times left out as unreadable or ambiguous: %(count)s. The first is on line "
        "%(line)d. Write them like 2026-08-21 11:12."
    ),
    Remark.Kind.UNREAD_REFERENCES: _(
        "References left out as too long, garbled or rounded by a spreadsheet: %(count)s. "
        "The first is on line %(line)d."
    ),
    Remark.Kind.SECRET_REFERENCES: _(
        "References left out because they hold a key or a QR payload: %(count)s. "
        "The first is on line %(line)d."
    ),
    Remark.Kind.EXPIRED_EARLIER: _(
        "Events from before the file that our server never accepted, and that are too old to "
        "resend: %(count)s. They are not counted here."
    ),
    Remark.Kind.NOT_MIRRORED: _(
        "Events in the file that have no delivery to this endpoint in the mirror: %(count)s. "
        "Check that it is this endpoint's inbox."
    ),
    Remark.Kind.WAITING_LATER: _(
        "Events after the file's last that our server has not accepted: %(count)s. "
        "They are not counted here."
    ),
}
# What could not be checked, and the way to get it checked.
DOUBTS = {
    Doubt.STALE_MIRROR: GAPS[Reason.STALE],
    Doubt.UNREAD_RECORDS: (
        _("Some of the gateway's delivery records could not be read"),
        _("Ask an admin to look at them on the System page."),
    ),
    Doubt.DISABLED_PERIOD: (
        _("The endpoint was disabled for a time, and events of that time may not be listed here"),
        _("Once it is receiving again, reconcile with the gateway's events and a longer export."),
    ),
    Doubt.UNREAD_LINES: (
        _("Some lines of the file could not be read, and may have been events"),
        _("Mend or remove them, then reconcile again."),
    ),
    Doubt.NO_SEQUENCE: (
        _("Some rows have no sequence, so a gap beside them would not show"),
        FETCH_EVENTS,
    ),
    Doubt.NOT_MIRRORED: (
        _("Some events in the file could not be compared with a delivery"),
        _("Leave out rows that are older than Waybill's data, or wait for newer ones to show."),
    ),
    Doubt.GAPS_ONLY: (
        _("An earlier version of Waybill made this, and looked only for gaps inside the file"),
        _("Reconcile again to check the events before and after it too."),
    ),
}


def doubts(summary: Summary) -> list[tuple[str, str]]:
    return [(str(DOUBTS[each][0]), str(DOUBTS[each][1])) for each in summary.doubts]


def columns(summary: Summary) -> list[tuple[str, str]]:
    """Returns (label, column name) pairs that say how the export was read."""
    if not (read := summary.columns):
        return []
    labelled = [
        (gettext("Event id column"), read.event_id),
        (gettext("Sequence column"), read.sequence),
        (gettext("Time column"), read.received),
        (gettext("Zone of times that give none"), read.received and read.zone),
        (gettext("Reference columns"), ", ".join(read.references)),
        (gettext("Columns not used"), ", ".join(read.unused)),
    ]
    return [(label, text) for label, text in labelled if text]


def remarks(summary: Summary) -> list[str]:
    return [
        REMARKS[each.kind] % {"count": f"{each.count:,}", "line": each.line}
        for each in summary.remarks
    ]
