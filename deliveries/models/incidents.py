from datetime import datetime

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils.translation import gettext as _

from deliveries.models.health import OUTAGES, State
from deliveries.models.mirror import Endpoint


class Incident(models.Model):
    """A stretch of trouble on one endpoint. It closes once its backlog is gone."""

    TIMES = [
        *("began_at", "opened_at", "acknowledged_at", "down_at"),
        *("mended_at", "recovered_at", "closed_at", "removed_at"),
    ]

    endpoint = models.ForeignKey(Endpoint, models.PROTECT, related_name="incidents")
    worst_state = models.CharField(choices=State)
    began_at = models.DateTimeField(help_text="The first failure that we know of.")
    opened_at = models.DateTimeField()
    acknowledged_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", null=True
    )
    acknowledged_at = models.DateTimeField(null=True)
    down_at = models.DateTimeField(null=True, help_text="When its latest outage was noticed.")
    mended_at = models.DateTimeField(null=True, help_text="When that outage was seen to end.")
    recovered_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)
    removed_at = models.DateTimeField(null=True, help_text="Its endpoint is no longer configured.")

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["endpoint"],
                condition=models.Q(recovered_at=None, removed_at=None),
                name="one_ongoing_incident",
            )
        ]

    def __str__(self) -> str:
        return f"incident:{self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("incident", args=[self.pk])

    @property
    def state(self) -> str:
        return "closed" if self.closed_at else "recovered" if self.recovered_at else "open"

    @property
    def is_down(self) -> bool:
        """Whether the incident has an outage that has not been seen to end."""
        return self.worst_state in OUTAGES and not (self.mended_at or self.recovered_at)

    @property
    def last_began_at(self) -> datetime:
        """When the incident began, or last turned into an outage."""
        relapse = self.relapses.last()
        return relapse.at if relapse else self.began_at

    def get_state_display(self) -> str:
        labels = {"open": _("Ongoing"), "recovered": _("Recovered, with a backlog")}
        return labels.get(self.state, _("Closed"))


class Relapse(models.Model):
    """An incident turned into an outage: again after a recovery, or from being degraded."""

    TIMES = ["at", "recovered_at", "acknowledged_at", "alerted_at"]

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="relapses")
    at = models.DateTimeField()
    recovered_at = models.DateTimeField(null=True, help_text="From the outage before, if any.")
    acknowledged_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", null=True
    )
    acknowledged_at = models.DateTimeField(null=True, help_text="Of the incident, before this.")
    alerted_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.incident} at {self.at}"


class Notice(models.Model):
    """Something that people should be alerted to. The unique key prevents repeats."""

    class Kind(models.TextChoices):
        DEGRADED = "degraded"
        DOWN = "down"
        RUNG = "rung"
        DISABLE_SOON = "disable_soon"
        DISABLED = "disabled"
        GONE = "gone"
        SIGNATURE = "signature"
        ALL_CLEAR = "all_clear"
        ENDPOINT_REMOVED = "endpoint_removed"
        EXPIRING = "expiring"
        DOUBLE_CREDIT = "double_credit"
        REPLAY_REQUESTED = "replay_waiting"
        REPLAY_PAUSED = "replay_paused"
        MIRROR_STALE = "mirror_stale"
        MIRROR_FRESH = "mirror_fresh"
        CREDENTIAL_LAPSING = "credential_lapsing"
        CREDENTIAL_LAPSED = "credential_lapsed"
        TRAIL_BROKEN = "trail_broken"
        TEST = "test"

    key = models.CharField(unique=True)
    kind = models.CharField(choices=Kind)
    endpoint = models.ForeignKey(Endpoint, models.PROTECT, related_name="notices", null=True)
    incident = models.ForeignKey(Incident, models.PROTECT, related_name="notices", null=True)
    at = models.DateTimeField()
    data = models.JSONField(default=dict)

    class Meta:
        indexes = [models.Index(fields=["kind", "at"], name="notice_kind")]

    def __str__(self) -> str:
        return self.key
