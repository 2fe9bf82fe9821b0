from functools import cached_property

import msgspec
from django.conf import settings
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse

from deliveries.models.mirror import Endpoint
from deliveries.models.reconcile_report import Findings, Kind, Report, Row, Summary


class Reconciliation(models.Model):
    """The result of comparing one inbox export with the mirror. The files are not stored."""

    endpoint = models.ForeignKey(Endpoint, models.PROTECT, related_name="reconciliations")
    made_by = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.PROTECT,
        related_name="+",
        null=True,
        help_text="No one, if it was made from the shell.",
    )
    made_at = models.DateTimeField()
    overview = models.JSONField(help_text="The report's summary, which is all that a list needs.")
    findings = models.JSONField(help_text="The first gaps and mismatches of each kind.")
    submission = models.CharField(
        blank=True, default="", help_text="A digest of the form and its files, to know a repeat."
    )

    def __str__(self) -> str:
        return f"reconciliation:{self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("reconciliation", args=[self.pk])

    @cached_property
    def summary(self) -> Summary:
        return msgspec.convert(self.overview, Summary)

    @cached_property
    def report(self) -> Report:
        return msgspec.convert(self.findings | {"summary": self.overview}, Report)

    def page(self, kind: Kind, number: int) -> list[Row]:
        """Returns one page of findings, or none past the last. 1.0.0 stored only the first."""
        if number == 1:
            return list(self.report.rows_of(kind))
        page = self.pages.filter(kind=kind, number=number).first()
        return list(msgspec.convert(page.findings, Findings).rows()) if page else []


class Workspace(models.Model):
    """Owns the working data of one reconciliation while it runs."""

    created_at = models.DateTimeField()
    is_discarded = models.BooleanField(default=False, help_text="Its items are being deleted.")

    def __str__(self) -> str:
        return f"workspace:{self.pk}"


class StagedItem(models.Model):
    """One item of a workspace's lists, such as a parsed and redacted row of an inbox export."""

    # Items are inserted and deleted in batches, which a constraint would check row by row.
    workspace = models.ForeignKey(
        Workspace, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False
    )
    list_name = models.CharField()
    key = models.CharField(help_text="Orders the list.")
    event_id = models.CharField()
    body = models.TextField(help_text="The whole item, as JSON.")

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "list_name", "key", "id"], name="staged_order"),
            models.Index(fields=["event_id"], name="staged_event"),
        ]

    def __str__(self) -> str:
        return f"{self.list_name} {self.key}"


class FindingsPage(models.Model):
    """A later page of one kind of finding, so that showing a result never loads all of it.

    A page is saved in a workspace, and moves to the reconciliation when that is stored.
    """

    reconciliation = models.ForeignKey(
        Reconciliation, models.CASCADE, related_name="pages", db_index=False, null=True
    )
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="pages", null=True)
    kind = models.CharField()
    number = models.IntegerField()
    findings = models.JSONField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["reconciliation", "kind", "number"], name="findings_page_once"
            )
        ]

    def __str__(self) -> str:
        return f"{self.kind} page {self.number}"


class Reference(models.Model):
    """The merchant's own name for an event, from an inbox export, redacted."""

    event_id = models.CharField()
    text = models.CharField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["event_id", "text"], name="reference_once")]
        indexes = [models.Index(Lower("text"), name="reference_text")]

    def __str__(self) -> str:
        return self.text
