"""An evidence bundle of the entries that a filter selects."""

from collections.abc import Iterator

from django.core.exceptions import ValidationError
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from accounts.models import SYSTEM, Person, System
from auditlog.bundles import writing
from auditlog.bundles.manifest import Check
from auditlog.gateway_log import coverage
from auditlog.models import Entry
from auditlog.trail import checkpoints
from auditlog.trail.faults import BrokenTrailError
from auditlog.trail.standing import Standing
from dashboard.forms.audit import AuditFilter
from dashboard.lists.exports import record_export, without_later_entries
from dashboard.sentences import proof
from deliveries.audit import checks


def export_bundle(actor: Person | System, form: AuditFilter) -> Iterator[bytes]:
    # Superseded readings too: evidence leaves out nothing that the filter selects.
    chosen = without_later_entries(form.select(Entry.objects.all()))
    filters = record_export(actor, "actions", form, "bundle")
    try:
        checkpoint = checkpoints.make()
    except BrokenTrailError:
        checkpoint = None
        checks.verify_soon(SYSTEM)  # or the pages would go on showing the last pass
    if checkpoint is None:
        raise ValidationError(
            _("No bundle was made: the trail no longer matches its last checkpoint. Verify it.")
        )
    return writing.stream(
        chosen,
        checkpoint,
        made_by=str(actor),
        filters=filters,
        coverage=coverage.of_period(*form.period, timezone.now()),
        last_check=_last_check(),
    )


def _last_check() -> Check | None:
    standing = Standing.current()
    if standing.last is None or standing.report is None:
        return None
    with translation.override("en"):  # as `waybill verify` speaks
        finding = proof.findings(standing.report)[0]
    return Check(standing.last.started_at, standing.report.has_passed, finding)
