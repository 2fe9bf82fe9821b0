import json
from functools import cached_property
from typing import Any

from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from auditlog.trail import chain
from auditlog.trail.signing import PublicKeys
from gateway import redaction

VANISHED = "record.vanished"
RETURNED = "record.returned"
MAX_NAMED_ENTRIES = 50


class Source(models.TextChoices):
    GATEWAY = "gateway", _("Gateway")
    WAYBILL = "waybill", _("Waybill")


def read_body(body: str) -> Any:
    """Parses an entry's body. A tampered body may not be JSON, and is then returned as text."""
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return body


def read_facts(body: str) -> dict[str, Any]:
    data = read_body(body)
    return data if isinstance(data, dict) else {}


class EntryQuerySet(models.QuerySet["Entry"]):
    # These use `exclude`, or SQLite would choose the index on source over far narrower ones.
    def ours(self) -> "EntryQuerySet":
        return self.exclude(source=Source.GATEWAY)

    def theirs(self) -> "EntryQuerySet":
        return self.exclude(source=Source.WAYBILL)

    def scrubs(self) -> "EntryQuerySet":
        """Returns the scrub records. `is_reread` marks those made by a newer redaction."""
        return self.ours().filter(action=chain.SCRUBBED)

    def scrubbed_digests(self) -> dict[int, str]:
        """Maps each entry that these entries record as scrubbed to its body's new digest."""
        bodies = self.scrubs().order_by("number").values_list("body", flat=True)
        return chain.scrubbed_digests(bodies, PublicKeys.ours())

    def current(self) -> "EntryQuerySet":
        """Excludes entries superseded by a re-read under corrected field settings."""
        return self.exclude(_IS_READ_AGAIN)

    def with_follow_ups(self) -> "EntryQuerySet":
        """Annotates `has_follow_ups`: whether a later entry revises each one."""
        later = Entry.objects.filter(revises=models.OuterRef("pk"))
        return self.annotate(has_follow_ups=models.Exists(later))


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
    revises = models.BigIntegerField(null=True, help_text="The earlier entry that it follows up.")
    is_reread = models.BooleanField(default=False, help_text="Only our reading of it differs.")
    is_send = models.BooleanField(default=False, help_text="A resend or replay at the gateway.")
    body = models.TextField(help_text="Canonical JSON, redacted.")
    digest = models.CharField(help_text="SHA-256 of the body, as it was first stored.")
    previous = models.CharField(help_text="The hash of the entry before.")
    hash = models.CharField()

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
            models.Index(
                fields=["occurred_at"], condition=models.Q(is_send=True), name="entry_send"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.number}: {self.action}"

    def get_absolute_url(self) -> str:
        return reverse("entry", args=[self.pk])

    @cached_property
    def data(self) -> Any:
        return read_body(self.body)

    @cached_property
    def facts(self) -> dict[str, Any]:
        return read_facts(self.body)

    @property
    def link(self) -> chain.Link:
        return chain.Link(*(getattr(self, column) for column in chain.COLUMNS))


_IS_READ_AGAIN = models.Exists(
    Entry.objects.exclude(gateway_id="").filter(
        revises=models.OuterRef("pk"), gateway_id=models.OuterRef("gateway_id"), is_reread=True
    )
)


class Head(models.Model):
    """A single row that points to the trail's last entry. Locking it serializes appends."""

    number = models.BigIntegerField(default=0)
    hash = models.CharField(default=chain.ORIGIN)
    scrubbing = models.BigIntegerField(null=True, help_text="The entry whose body may change now.")

    def __str__(self) -> str:
        return f"at entry {self.number}"


class CheckpointCopy(models.Model):
    """A signed checkpoint, exactly as it is in the checkpoint folder."""

    line = models.TextField()

    def __str__(self) -> str:
        return self.line


class Verification(models.Model):
    """One check of the whole trail."""

    asked_by = models.CharField()
    started_at = models.DateTimeField()
    is_waiting = models.BooleanField(default=False, help_text="For a worker to take it.")
    finished_at = models.DateTimeField(null=True)
    report = models.JSONField(null=True)

    def __str__(self) -> str:
        return f"verification at {self.started_at}"


class Watch(models.Model):
    """A single row with the action log's count of full walks and the time of its last read."""

    walks_ended = models.BigIntegerField(default=0)
    read_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"read at {self.read_at}"

    @classmethod
    def get(cls) -> "Watch":
        return cls.objects.get_or_create(pk=1)[0]


class Sighting(models.Model):
    """The last time that the gateway listed a record, used to detect vanished records."""

    gateway_id = models.CharField(primary_key=True)
    entry = models.BigIntegerField(help_text="Its latest version.")
    occurred_at = models.DateTimeField()
    walk = models.BigIntegerField(help_text="The last full walk that met it.")
    is_missing = models.BooleanField(default=False)
    digest = models.CharField(blank=True, default="", help_text="Of the record as last read.")
    redaction = models.IntegerField(default=0, help_text="The version that it was read with.")

    def __str__(self) -> str:
        return self.gateway_id


class RedactionRun(models.Model):
    """The progress of redacting stored text again, for one redaction version."""

    version = models.IntegerField(primary_key=True)
    place = models.CharField(blank=True)
    after = models.CharField(blank=True, help_text="The key of the last row done in that place.")
    rows = models.BigIntegerField(default=0, help_text="Changed outside the trail.")
    entries = models.BigIntegerField(default=0, help_text="Scrubbed in the trail.")
    left = models.JSONField(
        default=dict, help_text="The entries that it could not scrub, by cause."
    )
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"redaction {self.version}"

    @classmethod
    def current(cls) -> "RedactionRun":
        """Returns the current version's run, unsaved if it has not begun."""
        return cls.objects.filter(pk=redaction.VERSION).first() or cls(redaction.VERSION)

    @property
    def has_removed_any(self) -> bool:
        return bool(self.rows or self.entries)

    def note_left(self, cause: str, numbers: list[int]) -> None:
        if numbers:
            left = self.left.setdefault(cause, {"count": 0, "first": []})
            left["count"] += len(numbers)
            left["first"] = (left["first"] + numbers)[:MAX_NAMED_ENTRIES]


class BlindSpell(models.Model):
    """An unread period of the gateway's action log. The class keeps its table's stored name."""

    start = models.DateTimeField()
    end = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"{self.start} to {self.end}"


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
            models.Index(
                fields=["is_routine", "created_at", "id"],
                condition=models.Q(source="waybill"),
                name="request_ours",
            ),
            models.Index(fields=["status", "created_at", "id"], name="request_status"),
            models.Index(fields=["error_code", "created_at", "id"], name="request_error"),
        ]

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @cached_property
    def data(self) -> Any:
        return json.loads(self.body)
