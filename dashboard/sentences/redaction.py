"""Describes what redacting the stored text again removed, and what it could not remove."""

from dataclasses import dataclass

from django.db import connection
from django.utils.translation import gettext as _

from auditlog.models import RedactionRun


@dataclass(frozen=True)
class EntriesLeft:
    text: str
    numbers: list[int]
    more: int

    def __str__(self) -> str:
        numbers = ", ".join(map(str, self.numbers))
        return f"{self.text} {numbers}{f' (+{self.more:,})' if self.more else ''}."


def outcome(run: RedactionRun) -> str:
    if not run.finished_at:
        return _("Waybill has not finished checking the text that it stored earlier for secrets.")
    if not run.has_removed_any:
        return _("Waybill checked the text that it stored earlier, and removed nothing from it.")
    return _(
        "Waybill removed secrets from text that it stored earlier "
        "(records: %(rows)s, audit entries: %(entries)s)."
    ) % {"rows": f"{run.rows:,}", "entries": f"{run.entries:,}"}


def entries_left(run: RedactionRun) -> list[EntriesLeft]:
    texts = {
        "columns": _(
            "These audit entries may hold a secret in their person, action, target or request id, "
            "which can't be changed:"
        ),
        "tampered": _(
            "These audit entries were left as they are, because they were tampered with:"
        ),
    }
    return [
        EntriesLeft(text, left["first"], left["count"] - len(left["first"]))
        for cause, text in texts.items()
        if (left := run.left.get(cause))
    ]


def copies_left(run: RedactionRun) -> list[str]:
    """Returns the next step, and then the places where old text may remain out of reach."""
    if not (run.has_removed_any or run.left):
        return []
    sentences = [
        _("Change the passwords and keys that your handler's error pages may have shown."),
        _("Earlier backups, exports, evidence bundles and logs still hold the old text."),
    ]
    if run.entries:
        sentences.append(
            _(
                "The audit trail keeps the first digest of each entry, on which its checkpoints "
                "rest, so a short secret could be guessed from it."
            )
        )
    if connection.vendor == "sqlite":
        disk = _(
            "The database's free pages may hold the old text until you stop Waybill and run VACUUM."
        )
    else:
        disk = _(
            "PostgreSQL's files may hold the old text until VACUUM FULL, "
            "and its WAL archives keep it."
        )
    return [*sentences, disk]
