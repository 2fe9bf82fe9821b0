from datetime import datetime

from django.conf import settings
from django.db import models

from deliveries.models.mirror import Delivery, Endpoint, Status
from deliveries.schedule import RESEND_WINDOW


class UndeliveredQuerySet(models.QuerySet["WaitingEvent"]):
    def unhandled(self) -> "UndeliveredQuerySet":
        """Leaves out the events that were credited by hand."""
        marks = HandledMark.objects.filter(
            endpoint=models.OuterRef("endpoint"), event_id=models.OuterRef("event_id")
        )
        return self.exclude(models.Exists(marks))

    def backlog(self, now: datetime) -> "UndeliveredQuerySet":
        """Leaves out the events that were credited by hand or are too old to resend."""
        return self.unhandled().unexpired(now)

    def unexpired(self, now: datetime) -> "UndeliveredQuerySet":
        return self.filter(since__gt=now - RESEND_WINDOW)

    def stopped(self) -> "UndeliveredQuerySet":
        """Keeps the events that the gateway will not retry."""
        return self.filter(status__in=[Status.FAILED, Status.CANCELED])


class WaitingEvent(models.Model):
    """An undelivered event: one that is retrying or needs action. Deleted once it is accepted.

    The class keeps this name because `dumpdata` backups hold it.
    """

    endpoint = models.ForeignKey(
        Endpoint, models.CASCADE, related_name="undelivered", db_index=False
    )
    event_id = models.CharField()
    event_type = models.CharField(blank=True)
    since = models.DateTimeField(help_text="When its earliest delivery was made.")
    is_dated = models.BooleanField(help_text="That one is the original, not a resend.")
    delivery = models.ForeignKey(
        Delivery, models.CASCADE, related_name="+", help_text="One that is retrying, or the latest."
    )
    status = models.CharField(choices=Status, help_text="Of that delivery.")

    objects = UndeliveredQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["event_id", "endpoint"], name="waiting_once")
        ]
        indexes = [
            models.Index(fields=["endpoint", "since"], name="waiting_endpoint"),
            models.Index(fields=["since", "id"], name="waiting_time"),
        ]

    def __str__(self) -> str:
        return self.event_id


class HandledMark(models.Model):
    """A person's word that an event was credited by hand, so that the inbox lacks its id."""

    endpoint = models.ForeignKey(Endpoint, models.PROTECT, related_name="marks")
    event_id = models.CharField()
    reason = models.TextField(blank=True)
    marked_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    marked_at = models.DateTimeField()
    in_inbox_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", null=True
    )
    in_inbox_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["event_id", "endpoint", "marked_by"], name="mark_once_each"
            )
        ]

    def __str__(self) -> str:
        return self.event_id

    @property
    def others(self) -> "models.QuerySet[HandledMark]":
        """Other people's marks of the same event on the same endpoint, oldest first."""
        same = HandledMark.objects.filter(endpoint=self.endpoint_id, event_id=self.event_id)
        return same.exclude(pk=self.pk).order_by("pk")

    def blocks(self, endpoint_id: str) -> bool:
        """Returns whether sending the event to that endpoint is known to credit it again."""
        return self.endpoint_id == endpoint_id and self.in_inbox_at is None


class Note(models.Model):
    event_id = models.CharField(db_index=True)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    text = models.TextField()
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"note on {self.event_id}"
