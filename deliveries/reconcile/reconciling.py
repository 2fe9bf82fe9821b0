"""Making a reconciliation, and keeping what it found."""

import msgspec
from django.db import transaction
from django.utils import timezone

from accounts.models import Person, System
from accounts.roles import Ability
from auditlog import trail
from deliveries.models import Endpoint, Reconciliation
from deliveries.reconcile import references
from deliveries.reconcile.comparison import compare
from deliveries.reconcile.fetched import Fetched
from deliveries.reconcile.inbox import Inbox
from deliveries.reconcile.report import Report


def reconcile(
    actor: Person | System, endpoint_id: str, inbox: Inbox, fetched: Fetched | None = None
) -> tuple[Reconciliation, Report]:
    """Gives the whole report as well, since the one that is kept is abridged."""
    person = actor if isinstance(actor, Person) else None
    # It sends nothing, so the shell may. It does add to what search finds, so an auditor may not.
    actor.require(Ability.SEND if person else Ability.READ)
    endpoint, now = Endpoint.objects.get_or_create(pk=endpoint_id)[0], timezone.now()
    report = compare(endpoint, inbox, fetched, now)
    kept = msgspec.json.decode(msgspec.json.encode(report.abridged()))
    with transaction.atomic():
        made = endpoint.reconciliations.create(
            made_by=person, made_at=now, overview=kept.pop("summary"), findings=kept
        )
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
