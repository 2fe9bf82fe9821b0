"""Running the trail's check for a person, the shell or the daily task, and alerting if it fails."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import msgspec
from django.db import transaction
from django.utils import timezone

from accounts.models import SYSTEM, Person, System
from accounts.roles import Ability
from auditlog.models import Entry, Verification
from auditlog.trail import checkpoints, trail, verification
from auditlog.trail.faults import BrokenTrailError, Kind
from auditlog.trail.signing import PublicKeys
from auditlog.trail.verification import Report
from deliveries import enqueue, notices
from deliveries.models import Notice

EVERY = timedelta(days=1)
SKEW = timedelta(minutes=1)  # between our own machines' clocks
ABANDONED_AFTER = timedelta(hours=1)
# About a second's work. A longer trail is checked by a worker.
MAX_CHECKED_IN_REQUEST = 50_000


@dataclass(frozen=True)
class Standing:
    """What the checks so far say of the trail."""

    last: Verification | None
    is_running: bool
    now: datetime

    @cached_property
    def report(self) -> Report | None:
        return msgspec.convert(self.last.report, Report) if self.last else None

    @cached_property
    def suspect(self) -> int | None:
        """The entry at fault, if there is still one of that number."""
        fault = self.report and self.report.fault
        return (
            fault.entry
            if fault and Entry.objects.filter(pk=fault.entry, pk__gt=0).exists()
            else None
        )

    @property
    def has_failed(self) -> bool:
        return bool(self.report and not self.report.has_passed)

    @property
    def is_recent(self) -> bool:
        return self._is_within(2 * EVERY)

    @property
    def is_due(self) -> bool:
        return not self.is_running and not self._is_within(EVERY)

    @property
    def look(self) -> str:
        """Without a checkpoint outside the database, a pass could be of a rewritten trail."""
        if self.has_failed:
            return "bad"
        if not (self.report and self.is_recent):
            return "unknown"
        return "good" if self.report.signed_through and not self.report.is_folder_behind else "warn"

    @property
    def verdict(self) -> str:
        """In one word, for what is exported."""
        return "failed" if self.has_failed else "passed" if self.is_recent else "unchecked"

    def is_at_fault(self, entry: Entry) -> bool:
        """A check names only its first fault, so each entry is also held to its own hashes."""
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
        return verification.scrubbed_digests(PublicKeys.ours())

    def _is_within(self, span: timedelta) -> bool:
        """A check that is dated in the future was made by a wrong clock, at no known time."""
        return self.last is not None and -SKEW <= self.now - self.last.started_at < span


def standing() -> Standing:
    newest = last = Verification.objects.order_by("pk").last()
    if newest and not newest.finished_at:
        last = Verification.objects.exclude(finished_at=None).order_by("pk").last()
    now = timezone.now()
    is_running = bool(newest and newest != last and abs(now - newest.started_at) < ABANDONED_AFTER)
    return Standing(last, is_running, now)


def verify_now(actor: Person | System) -> Report:
    return run(_begin(actor))


def verify_soon(actor: Person | System) -> None:
    actor.require(Ability.VERIFY)
    if trail.last_number() <= MAX_CHECKED_IN_REQUEST:
        verify_now(actor)
    elif not standing().is_running:
        _begin(actor, is_waiting=True)
        enqueue.wake("dashboard.tasks.guard_trail")


def verify_if_due() -> None:
    waiting = Verification.objects.filter(is_waiting=True)
    for check in waiting:
        if waiting.filter(pk=check.pk).update(is_waiting=False):
            run(check)
    if standing().is_due:
        verify_now(SYSTEM)


def sign_if_due() -> None:
    try:
        if checkpoints.is_due():
            checkpoints.make()
    except BrokenTrailError:
        so_far = standing()
        if not so_far.is_running and not (so_far.report and so_far.report.fault):
            verify_now(SYSTEM)


def run(check: Verification) -> Report:
    """It adds nothing to the trail, which may be evidence of tampering as it stands."""
    report = verification.verify()
    with transaction.atomic():
        check.finished_at, check.report = timezone.now(), msgspec.to_builtins(report)
        check.save(update_fields=["finished_at", "report"])
        if not report.has_passed:
            _alert(report)
    return report


def _begin(actor: Person | System, *, is_waiting: bool = False) -> Verification:
    actor.require(Ability.VERIFY)
    return Verification.objects.create(
        asked_by=str(actor), started_at=timezone.now(), is_waiting=is_waiting
    )


def _alert(report: Report) -> None:
    """Once a day for as long as it stays broken. With only triggers missing, the entry is 0."""
    kind, entry = (report.fault.kind, report.fault.entry) if report.fault else ("triggers", 0)
    notices.give(Notice.Kind.TRAIL_BROKEN, f"{kind}:{entry}:{timezone.localdate()}", entry=entry)
