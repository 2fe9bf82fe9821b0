"""Makes a reconciliation, and stores its findings."""

from datetime import timedelta
from typing import Any

import msgspec
from django.db import transaction
from django.utils import timezone

from accounts.models import Person, System
from accounts.roles import Ability
from auditlog.trail import trail
from deliveries.models import Endpoint, Reconciliation, Workspace
from deliveries.models.reconcile_report import Findings, Report, Row
from deliveries.receipts import references
from deliveries.receipts.comparison import compare
from deliveries.receipts.upload import Upload

# After this, the same form with the same files is taken as a wish to compare them afresh.
REPEAT_TIMEOUT = timedelta(minutes=1)


def reconcile(
    actor: Person | System, endpoint_id: str, upload: Upload, *, submission: str = ""
) -> tuple[Reconciliation, Report]:
    """Returns the stored result and the whole report. A repeated submission is stored once."""
    person = actor if isinstance(actor, Person) else None
    # Reconciling sends nothing, so the shell may. It adds references, so an auditor may not.
    actor.require(Ability.SEND if person else Ability.READ)
    endpoint, _ = Endpoint.objects.get_or_create(pk=endpoint_id)
    now = timezone.now()
    report = compare(endpoint, upload, now)
    first_pages = _stage_later_pages(upload.workspace, report)
    with transaction.atomic():
        Endpoint.objects.lock(endpoint_id)
        repeats = endpoint.reconciliations.filter(
            submission=submission, made_by=person, made_at__gt=now - REPEAT_TIMEOUT
        )
        if submission and (earlier := repeats.first()):
            return earlier, report
        # This fails if the workspace was taken for abandoned, since rows may then be missing.
        workspace = Workspace.objects.get(pk=upload.workspace.pk, is_discarded=False)
        reconciliation = endpoint.reconciliations.create(
            made_by=person,
            made_at=now,
            submission=submission,
            overview=_as_json(report.summary),
            findings=_as_json(first_pages),
        )
        workspace.pages.update(reconciliation=reconciliation, workspace=None)
        trail.record(
            actor,
            "reconciliation.made",
            str(reconciliation),
            endpoint=endpoint_id,
            rows=report.summary.rows,
            missing=report.summary.missing,
        )
    references.keep(upload.references())
    return reconciliation, report


def _stage_later_pages(workspace: Workspace, report: Report) -> Findings:
    """Saves each page but the first of its kind, and returns the findings of the first pages."""
    first_rows: list[Row] = []
    for kind, number, rows in report.pages():
        if number == 1:
            first_rows += rows
        else:
            findings = _as_json(Findings.from_rows(rows))
            workspace.pages.create(kind=kind, number=number, findings=findings)
    return Findings.from_rows(first_rows)


def _as_json(value: msgspec.Struct) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))
