from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils.translation import gettext as _

from deliveries.health import State
from deliveries.models.mirror import Endpoint


class Incident(models.Model):
    endpoint = models.ForeignKey(Endpoint, models.PROTECT, related_name="incidents")
    worst_state = models.CharField(choices=State)
    began_at = models.DateTimeField(help_text="The first failure that we know of.")
    opened_at = models.DateTimeField()
    acknowledged_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", null=True
    )
    acknowledged_at = models.DateTimeField(null=True)
    recovered_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["endpoint"],
                condition=models.Q(recovered_at=None),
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

    def get_state_display(self) -> str:
        labels = {"open": _("Ongoing"), "recovered": _("Recovered, with a backlog")}
        return labels.get(self.state, _("Closed"))


class Notice(models.Model):
    """Something that people should hear of. Its key makes it happen once."""

    class Kind(models.TextChoices):
        DEGRADED = "degraded"
        DOWN = "down"
        RUNG = "rung"
        DISABLE_SOON = "disable_soon"
        DISABLED = "disabled"
        GONE = "gone"
        SIGNATURE = "signature"
        ALL_CLEAR = "all_clear"
        EXPIRING = "expiring"
        DOUBLE_CREDIT = "double_credit"
        REPLAY_WAITING = "replay_waiting"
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
