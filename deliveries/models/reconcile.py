from functools import cached_property

import msgspec
from django.conf import settings
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse

from deliveries.models.mirror import Endpoint
from deliveries.reconcile.report import Report, Summary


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


class Reference(models.Model):
    """The merchant's own name for an event, from an inbox export, redacted."""

    event_id = models.CharField()
    text = models.CharField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["event_id", "text"], name="reference_once")]
        indexes = [models.Index(Lower("text"), name="reference_text")]

    def __str__(self) -> str:
        return self.text
