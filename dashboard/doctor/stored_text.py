"""Checks that text stored by an earlier version has been redacted again, and what remains."""

from django.utils import translation

from auditlog.models import RedactionRun
from dashboard.doctor.findings import Finding, passed, unsure
from dashboard.sentences import redaction


def redacted_again() -> Finding:
    run = RedactionRun.current()
    with translation.override("en"):
        text = " ".join([redaction.outcome(run), *map(str, redaction.entries_left(run))])
        advice = " ".join(redaction.copies_left(run))
    if not run.finished_at:
        return unsure(text, "Beat and a worker do this by themselves. Leave them running.")
    return unsure(text, advice) if run.left else passed(text, advice)
