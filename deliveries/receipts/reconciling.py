"""Making a reconciliation, and keeping what it found."""

from datetime import timedelta
from typing import Any

import msgspec
from django.db import transaction
from django.utils import timezone

from accounts.models import Person, System
from accounts.roles import Ability
from auditlog.trail import trail
from deliveries.models import Endpoint, Reconciliation
from deliveries.models.reconcile_report import Findings, Report, Row
from deliveries.receipts import references
from deliveries.receipts.comparison import compare
from deliveries.receipts.fetched import Fetched
from deliveries.receipts.inbox import Inbox

# After this, the same form with the same files is taken as a wish to compare them afresh.
REPEAT_TIMEOUT = timedelta(minutes=1)


def reconcile(
    actor: Person | System,
    endpoint_id: str,
    inbox: Inbox,
    fetched: Fetched | None = None,
    *,
    submission: str = "",
) -> tuple[Reconciliation, Report]:
    """Gives the stored result and the whole report. A repeated submission is stored once."""
    person = actor if isinstance(actor, Person) else None
    # It sends nothing, so the shell may. It does add to what search finds, so an auditor may not.
    actor.require(Ability.SEND if person else Ability.READ)
    endpoint, now = Endpoint.objects.get_or_create(pk=endpoint_id)[0], timezone.now()
    report = compare(endpoint, inbox, fetched, now)
    with transaction.atomic():
        Endpoint.objects.lock(endpoint_id)
        repeats = endpoint.reconciliations.filter(
            submission=submission, made_by=person, made_at__gt=now - REPEAT_TIMEOUT
        )
        if submission and (earlier := repeats.first()):
            return earlier, report
        made = endpoint.reconciliations.create(
            made_by=person,
            made_at=now,
            submission=submission,
            overview=_as_json(report.summary),
            findings={},
        )
        _keep_findings(made, report)
        trail.record(
            actor,
            "reconciliation.made",
            str(made),
            endpoint=endpoint_id,
            rows=report.summary.rows,
            missing=report.summary.missing,
        )
    references.keep(inbox.references())
    return made, report


def _keep_findings(made: Reconciliation, report: Report) -> None:
    first_pages: list[Row] = []
    for kind, number, rows in report.pages():
        if number == 1:
            first_pages += rows
        else:
            made.pages.create(kind=kind, number=number, findings=_as_json(Findings.from_rows(rows)))
    made.findings = _as_json(Findings.from_rows(first_pages))
    made.save(update_fields=["findings"])


def _as_json(value: msgspec.Struct) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))
