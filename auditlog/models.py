import json
from functools import cached_property
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _


class Source(models.TextChoices):
    GATEWAY = "gateway", _("Gateway")
    WAYBILL = "waybill", _("Waybill")


class EntryQuerySet(models.QuerySet["Entry"]):
    def current(self) -> "EntryQuerySet":
        """Without the entries that were read again, unchanged, under corrected field settings."""
        rereads = Entry.objects.filter(revises=models.OuterRef("pk"), is_reread=True)
        return self.exclude(models.Exists(rereads))


class Entry(models.Model):
    """One line of the audit trail: an action at the gateway, or one of our own."""

    number = models.BigIntegerField(primary_key=True)
    source = models.CharField(choices=Source)
    occurred_at = models.DateTimeField()
    recorded_at = models.DateTimeField()
    actor_id = models.CharField(blank=True)
    actor_name = models.CharField(blank=True, help_text="As it was at the time.")
    action = models.CharField(blank=True)
    target = models.CharField(blank=True)
    request_id = models.CharField(blank=True)
    gateway_id = models.CharField(blank=True, help_text="The id of the gateway's record.")
    revises = models.BigIntegerField(null=True, help_text="An earlier version of that record.")
    is_reread = models.BooleanField(default=False, help_text="Only our reading of it differs.")
    body = models.TextField(help_text="Canonical JSON, redacted.")
    digest = models.CharField(help_text="SHA-256 of the body.")

    objects = EntryQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["occurred_at", "number"], name="entry_time"),
            models.Index(fields=["source", "occurred_at", "number"], name="entry_source"),
            models.Index(fields=["actor_id", "occurred_at", "number"], name="entry_actor"),
            models.Index(fields=["action", "occurred_at", "number"], name="entry_action"),
            models.Index(fields=["target"], name="entry_target"),
            models.Index(fields=["request_id"], name="entry_request"),
            models.Index(fields=["gateway_id"], name="entry_gateway_id"),
            models.Index(
                fields=["revises"], condition=models.Q(revises__isnull=False), name="entry_revises"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.number}: {self.action}"

    @cached_property
    def data(self) -> Any:
        return json.loads(self.body)


class Head(models.Model):
    """The single row whose lock puts appends in a line."""

    number = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"at entry {self.number}"


class Request(models.Model):
    """A call to the gateway: one from its own log, or one that Waybill made."""

    source = models.CharField(choices=Source)
    request_id = models.CharField(blank=True)
    created_at = models.DateTimeField()
    method = models.CharField(blank=True)
    path = models.CharField(blank=True)
    status = models.IntegerField(null=True)
    error_code = models.CharField(blank=True)
    is_routine = models.BooleanField(default=False, help_text="A read of ours that went well.")
    body = models.TextField(help_text="Canonical JSON, redacted.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["request_id"], condition=models.Q(source="gateway"), name="request_once"
            )
        ]
        indexes = [
            models.Index(fields=["request_id"], name="request_id"),
            models.Index(fields=["is_routine", "created_at", "id"], name="request_time"),
            models.Index(fields=["status", "created_at", "id"], name="request_status"),
            models.Index(fields=["error_code", "created_at", "id"], name="request_error"),
        ]

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @cached_property
    def data(self) -> Any:
        return json.loads(self.body)
