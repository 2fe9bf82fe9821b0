"""Running the trail's check for a person, the shell or the daily task, and alerting if it fails."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.models import SYSTEM, Person, System
from accounts.roles import Ability
from auditlog import checkpoints, trail, verification
from auditlog.faults import BrokenTrailError
from auditlog.models import Entry, Verification
from auditlog.verification import Report
from deliveries import notices, waking
from deliveries.models import Notice
from gateway.compiled import compiled

EVERY = timedelta(days=1)
ABANDONED_AFTER = timedelta(hours=1)
# About a second's work. A longer trail is checked by a worker.
MOST_WHILE_WAITING = 50_000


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
    def is_due(self) -> bool:
        return not self.is_running and (not self.last or self.now - self.last.started_at >= EVERY)

    @property
    def look(self) -> str:
        if self.report and not self.report.has_passed:
            return "bad"
        is_recent = self.last and self.now - self.last.started_at < 2 * EVERY
        return "good" if is_recent else "unknown"


def standing() -> Standing:
    now = timezone.now()
    newest = last = next(iter(_newest(now)), None)
    if newest and not newest.finished_at:
        last = _begun(now).exclude(finished_at=None).first()
    is_running = bool(newest and newest != last and now - newest.started_at < ABANDONED_AFTER)
    return Standing(last, is_running, now)


def _begun(now: datetime) -> QuerySet[Verification]:
    return Verification.objects.filter(started_at__lte=now).order_by("-pk")


@compiled
def _newest(now: datetime) -> QuerySet[Verification]:
    return _begun(now)[:1]


def verify_now(actor: Person | System) -> Report:
    return run(_begin(actor))


def verify_soon(person: Person) -> None:
    person.require(Ability.VERIFY)
    if trail.last_number() <= MOST_WHILE_WAITING:
        verify_now(person)
    elif not standing().is_running:
        _begin(person, is_waiting=True)
        waking.wake("dashboard.tasks.guard_trail")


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
