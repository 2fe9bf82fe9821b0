from functools import cached_property

import msgspec
from django.conf import settings
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse

from deliveries.models.mirror import Endpoint
from deliveries.models.reconcile_report import Findings, Kind, Report, Row, Summary


class Reconciliation(models.Model):
    """What one inbox export showed at one moment. The files themselves are not kept."""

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
        """Empty past the last page. 1.0.0 kept only the first."""
        if number == 1:
            return list(self.report.rows_of(kind))
        page = self.pages.filter(kind=kind, number=number).first()
        return list(msgspec.convert(page.findings, Findings).rows()) if page else []


class FindingsPage(models.Model):
    """A later page of one kind of finding, so that showing a result never loads all of it."""

    reconciliation = models.ForeignKey(
        Reconciliation, models.CASCADE, related_name="pages", db_index=False
    )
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
