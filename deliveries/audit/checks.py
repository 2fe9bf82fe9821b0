"""Checking the audit trail on request or on schedule, and giving notice if it fails."""

import msgspec
from django.db import transaction
from django.utils import timezone

from accounts.models import SYSTEM, Person, System
from accounts.roles import Ability
from auditlog.models import Verification
from auditlog.trail import checkpoints, trail, verification
from auditlog.trail.faults import BrokenTrailError
from auditlog.trail.standing import Standing
from auditlog.trail.verification import Report
from deliveries import enqueue, notices
from deliveries.models import Notice

# About a second's work. A longer trail is checked by a worker.
MAX_CHECKED_IN_REQUEST = 50_000


def verify_now(actor: Person | System) -> Report:
    return run(_begin(actor))


def verify_soon(actor: Person | System) -> None:
    """Checks a short trail at once, and queues the check of a long one for a worker."""
    actor.require(Ability.VERIFY)
    if trail.last_number() <= MAX_CHECKED_IN_REQUEST:
        verify_now(actor)
    elif not Standing.current().is_running:
        _begin(actor, is_waiting=True)
        enqueue.wake("dashboard.tasks.guard_trail")


def verify_if_due() -> None:
    queued = Verification.objects.filter(is_waiting=True)
    for check in queued:
        if queued.filter(pk=check.pk).update(is_waiting=False):
            run(check)
    if Standing.current().is_due:
        verify_now(SYSTEM)


def sign_if_due() -> None:
    try:
        if checkpoints.is_due():
            checkpoints.make()
    except BrokenTrailError:
        so_far = Standing.current()
        if not so_far.is_running and not (so_far.report and so_far.report.fault):
            verify_now(SYSTEM)


def run(check: Verification) -> Report:
    """Runs a check and stores its report. The trail itself is left as it is, as evidence."""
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
    """Gives notice once a day while the trail is broken. Missing triggers count as entry 0."""
    kind, entry = (report.fault.kind, report.fault.entry) if report.fault else ("triggers", 0)
    notices.give(Notice.Kind.TRAIL_BROKEN, f"{kind}:{entry}:{timezone.localdate()}", entry=entry)
