from typing import Any

from django import template

from auditlog.models import RedactionRun
from dashboard.sentences import redaction

register = template.Library()


@register.simple_tag
def redaction_report() -> dict[str, Any] | None:
    """None if the run has finished and found nothing."""
    run = RedactionRun.current()
    if run.finished_at and not (run.has_removed_any or run.left):
        return None
    return {
        "outcome": redaction.outcome(run),
        "entries_left": redaction.entries_left(run),
        "copies_left": redaction.copies_left(run),
    }
