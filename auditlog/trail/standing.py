"""What the checks so far say of the audit trail."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import msgspec
from django.utils import timezone

from auditlog.models import Entry, Verification
from auditlog.trail.faults import Kind
from auditlog.trail.verification import Report

CHECK_INTERVAL = timedelta(days=1)
MAX_SKEW = timedelta(minutes=1)  # between our own machines' clocks
CHECK_TIMEOUT = timedelta(hours=1)


@dataclass(frozen=True)
class Standing:
    """The last finished check, and whether another is running."""

    last: Verification | None
    is_running: bool
    now: datetime

    @classmethod
    def current(cls) -> "Standing":
        now = timezone.now()
        newest = Verification.objects.order_by("-pk").first()
        if newest is None or newest.finished_at:
            return cls(newest, is_running=False, now=now)
        last = Verification.objects.exclude(finished_at=None).order_by("pk").last()
        return cls(last, is_running=abs(now - newest.started_at) < CHECK_TIMEOUT, now=now)

    @cached_property
    def report(self) -> Report | None:
        return msgspec.convert(self.last.report, Report) if self.last else None

    @cached_property
    def suspect(self) -> int | None:
        """The number of the entry at fault, if that entry still exists."""
        fault = self.report and self.report.fault
        if fault and Entry.objects.filter(pk=fault.entry, pk__gt=0).exists():
            return fault.entry
        return None

    @property
    def has_failed(self) -> bool:
        return bool(self.report and not self.report.has_passed)

    @property
    def is_recent(self) -> bool:
        return self._is_within(2 * CHECK_INTERVAL)

    @property
    def is_due(self) -> bool:
        return not self.is_running and not self._is_within(CHECK_INTERVAL)

    @property
    def look(self) -> str:
        """The colour to show. Green needs a checkpoint that is kept outside the database."""
        if self.has_failed:
            return "bad"
        if not (self.report and self.is_recent):
            return "unknown"
        return "good" if self.report.signed_through and not self.report.is_folder_behind else "warn"

    @property
    def verdict(self) -> str:
        """The standing in one word, for exports."""
        return "failed" if self.has_failed else "passed" if self.is_recent else "unchecked"

    def is_at_fault(self, entry: Entry) -> bool:
        """Returns whether the entry is damaged. It is rehashed, as a check names only one fault."""
        fault = self.report and self.report.fault
        if not fault:
            return False
        names_entries = fault.kind in (Kind.EDITED, Kind.INSERTED, Kind.REORDERED, Kind.REWRITTEN)
        if names_entries and fault.entry <= entry.pk <= (fault.through or fault.entry):
            return True
        link = entry.link
        return not (link.is_well_formed and link.is_sound and link.has_its_body(self._scrubbed))

    def at_fault_among(self, numbers: Iterable[int]) -> set[int]:
        entries = Entry.objects.filter(pk__in=numbers) if self.has_failed else []
        return {entry.pk for entry in entries if self.is_at_fault(entry)}

    @cached_property
    def _scrubbed(self) -> dict[int, str]:
        return Entry.objects.scrubbed_digests()

    def _is_within(self, span: timedelta) -> bool:
        """Returns whether the last check is this recent. One dated in the future is not."""
        return self.last is not None and -MAX_SKEW <= self.now - self.last.started_at < span
