"""The dashboard's own tables: worker heartbeats, the alert outbox and held forms."""

from datetime import datetime, timedelta
from typing import Self

from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _

from deliveries.models import Notice
from gateway import clock


class Heartbeat(models.Model):
    """When a worker on one queue last ran a task that beat sent through the broker."""

    TIMEOUT = timedelta(minutes=2)
    # Pages report a silent commands queue sooner, since a person may be watching a resend.
    SENDING_TIMEOUT = timedelta(seconds=40)

    queue = models.CharField(primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.queue} at {self.at}"

    @classmethod
    def silent_queues(cls, now: datetime) -> list[str]:
        recent = (now - cls.TIMEOUT, now + clock.MAX_DRIFT)
        alive = cls.objects.filter(at__range=recent).values_list("queue", flat=True)
        return [queue for queue in settings.TASK_QUEUES if queue not in alive]


class Channel(models.Model):
    """A destination that is or was in ALERT_URLS, with the result of its last try."""

    key = models.CharField(primary_key=True, help_text="A digest of its address.")
    service = models.CharField()
    is_listed = models.BooleanField(default=False, help_text="In the workers' ALERT_URLS.")
    lease_until = models.DateTimeField(null=True)
    fingerprint = models.CharField(blank=True, help_text="A digest of the URL that was tried.")
    tried_at = models.DateTimeField(null=True)
    reason = models.CharField(blank=True, help_text="Why it failed. Empty if it did not.")
    status = models.IntegerField(null=True)

    def __str__(self) -> str:
        return self.service


class AlertQuerySet(models.QuerySet["Alert"]):
    def queued(self) -> Self:
        return self.filter(sent_at=None, dropped="")

    def unresolved(self) -> Self:
        """Returns the alerts that opened an incident, or tried to, that is not yet resolved."""
        return self.filter(action=Alert.Action.OPEN, is_resolved=False)


class Alert(models.Model):
    """A row of the outbox: one notice for one channel."""

    class Action(models.TextChoices):
        OPEN = "open"
        UPDATE = "update"
        RESOLVE = "resolve"

    class Dropped(models.TextChoices):
        REFUSED = "refused", _("The channel would not take this alert, though it took later ones.")
        OUTDATED = "outdated", _("It was over before the channel took this alert.")
        NOTHING_OPEN = "nothing_open", _("Waybill knows of no incident to close on this channel.")

    notice = models.ForeignKey(Notice, models.CASCADE, related_name="alerts", db_index=False)
    channel = models.ForeignKey(
        Channel, models.PROTECT, related_name="alerts", null=True, db_index=False
    )
    position = models.IntegerField(
        null=True, help_text="Its place in ALERT_URLS, if 1.0.0 queued it and it has no channel."
    )
    resolves = models.BooleanField(default=False)
    tries = models.IntegerField(default=0)
    overtaken = models.IntegerField(default=0, help_text="Later alerts that went while it failed.")
    next_try_at = models.DateTimeField()
    sent_at = models.DateTimeField(null=True)
    dropped = models.CharField(choices=Dropped, blank=True)

    # What the last try sent.
    action = models.CharField(choices=Action, blank=True)
    incident_key = models.CharField(blank=True)
    title = models.TextField(blank=True)
    # Used only on an alert that opened an incident.
    store = models.JSONField(default=dict, help_text="The ids by which Apprise finds it again.")
    is_resolved = models.BooleanField(default=False)

    objects = AlertQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["notice", "channel", "resolves"], name="alert_once")
        ]
        indexes = [
            models.Index(
                fields=["channel", "id"], condition=models.Q(sent_at=None), name="alert_unsent"
            )
        ]

    def __str__(self) -> str:
        return f"{self.notice} to channel {self.channel_id}"


class HeldForm(models.Model):
    """A submitted form, stored redacted while its sender signs in or steps up."""

    key = models.CharField(unique=True)
    browser = models.CharField(help_text="From a cookie. No other browser is given the form.")
    person = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        related_name="+",
        null=True,
        help_text="Unknown if their session had ended.",
    )
    path = models.TextField()
    data = models.JSONField(help_text="Each field's list of values.")
    was_redacted = models.BooleanField()
    held_at = models.DateTimeField()
    interruption = models.TextField(
        blank=True, help_text="Why it was not carried out. Empty while a step-up is under way."
    )
    result_url = models.TextField(blank=True, help_text="Set once it has been carried out.")

    def __str__(self) -> str:
        return f"form for {self.path}"
