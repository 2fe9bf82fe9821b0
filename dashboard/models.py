from datetime import datetime, timedelta

from django.conf import settings
from django.db import models

from deliveries.models import Notice


class Heartbeat(models.Model):
    """When a tick last went from beat, through the broker, to a worker of one queue."""

    SILENT_AFTER = timedelta(minutes=2)
    # Someone may be waiting for a resend, so pages tell of that queue sooner.
    SENDING_STOPPED_AFTER = timedelta(seconds=40)

    queue = models.CharField(primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.queue} at {self.at}"

    @classmethod
    def silent_queues(cls, now: datetime) -> list[str]:
        heard = cls.objects.filter(at__gte=now - cls.SILENT_AFTER).values_list("queue", flat=True)
        return [queue for queue in settings.TASK_QUEUES if queue not in heard]


class Alert(models.Model):
    """The outbox: one notice, on its way to one channel."""

    notice = models.ForeignKey(Notice, models.CASCADE, related_name="alerts", db_index=False)
    channel = models.IntegerField(
        help_text="Its place in ALERT_URLS, so a mended URL keeps its queue."
    )
    tries = models.IntegerField(default=0)
    next_try_at = models.DateTimeField(help_text="While it is being sent, the end of the lease.")
    sent_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["notice", "channel"], name="alert_once")]
        indexes = [
            models.Index(
                fields=["channel", "id"], condition=models.Q(sent_at=None), name="alert_unsent"
            )
        ]

    def __str__(self) -> str:
        return f"{self.notice} to channel {self.channel}"


class HeldForm(models.Model):
    """A submitted form, kept redacted while its sender signs in or steps up."""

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
