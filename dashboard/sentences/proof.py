"""Describes a check of the trail, and how well a period was mirrored. Needs no database."""

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from auditlog.bundles.manifest import Coverage, UnreadPeriod

if TYPE_CHECKING:
    from auditlog.trail.verification import Report

TimeFormat = Callable[[datetime], str]


def findings(report: "Report") -> list[str]:
    """Returns the report as sentences, with the verdict first."""
    sentences = [str(report.fault)] if report.fault else []
    if report.missing_triggers:
        sentences.append(
            _(
                "The database has lost triggers that keep the trail append-only: %s. "
                "Find out who removed them. `waybill migrate` puts them back."
            )
            % ", ".join(report.missing_triggers)
        )
    if not report.fault:
        sentences.append(_("The trail is intact through entry %d.") % report.entries)
        sentences.append(
            _("Signed checkpoints cover it through entry %d.") % report.signed_through
            if report.signed_through
            else _("No checkpoint has been signed yet.")
        )
    if report.is_folder_behind:
        sentences.append(
            _(
                "The latest checkpoint is not in AUDIT_CHECKPOINT_DIR. Until one is, someone with "
                "access to the database could cut off the end of the trail unnoticed."
            )
        )
    return sentences


def coverage_notes(coverage: Coverage, format_time: TimeFormat) -> list[str]:
    if coverage.has_not_begun:
        return [_("This period has not happened yet.")]
    if coverage.mirrored_since is None:
        return [_("The gateway's action log has never been mirrored.")]
    notes = [
        _("The gateway's log has been mirrored since %s.") % format_time(coverage.mirrored_since)
    ]
    if coverage.begins_before_mirror or coverage.start is None:
        notes.append(_("For the time before that, there is only what the gateway still listed."))
        if coverage.oldest_record:
            notes.append(_("Its oldest record was of %s.") % format_time(coverage.oldest_record))
    notes.append(
        _("The last complete walk ended at %s.") % format_time(coverage.last_complete_walk)
        if coverage.last_complete_walk
        else _("No walk has reached the end of it yet.")
    )
    if count := coverage.unreadable_records:
        unreadable = ngettext(
            "%d record could not be read, and is not in the trail.",
            "%d records could not be read, and are not in the trail.",
            count,
        )
        notes.append(unreadable % count)
    if coverage.ends_before_mirror:
        notes.append(_("The mirror was not running in this period."))
    elif coverage.has_not_ended:
        notes.append(_("This period has not ended yet."))
    elif not coverage.is_read_through:
        notes.append(_("The end of this period has not been read yet."))
    elif not coverage.unread_periods:
        notes.append(_("The log was read throughout, with no unread period."))
    return notes


def unread_period(period: UnreadPeriod, format_time: TimeFormat) -> str:
    if period.end is None:
        return _("Unread since %s.") % format_time(period.start)
    start, end = format_time(period.start), format_time(period.end)
    return _("Unread from %(start)s to %(end)s.") % {"start": start, "end": end}
