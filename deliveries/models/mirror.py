from collections.abc import Iterable
from datetime import datetime
from functools import cached_property

import msgspec
from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from deliveries.causes import Cause
from deliveries.models.health import Facts
from gateway.feeds.catch_up import OVERLAP


class Status(models.TextChoices):
    PENDING = "pending", _("Pending")
    DELIVERED = "delivered", _("Delivered")
    FAILED = "failed", _("Failed")
    CANCELED = "canceled", _("Canceled")


UNDELIVERED = [Status.PENDING, Status.FAILED, Status.CANCELED]


class EndpointQuerySet(models.QuerySet["Endpoint"]):
    def configured(self) -> list["Endpoint"]:
        return Endpoint.configured_among(self.all())

    def lock(self, pk: str) -> "Endpoint":
        """Locks the endpoint, and so its commands, replays and incidents, until commit."""
        return self.select_for_update(no_key=True).get_or_create(pk=pk)[0]


class Endpoint(models.Model):
    id = models.CharField(primary_key=True)
    gathered = models.JSONField(default=dict, help_text="The facts from which health is assessed.")
    damage = models.JSONField(default=dict, help_text="Its undelivered events, as last counted.")

    objects = EndpointQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name_of(self.pk)

    def get_absolute_url(self) -> str:
        return reverse("endpoint", args=[self.pk])

    @classmethod
    def configured_among(cls, saved: Iterable["Endpoint"]) -> list["Endpoint"]:
        """Returns an Endpoint for each of GATEWAY_ENDPOINTS. One not yet read is unsaved."""
        by_id = {endpoint.pk: endpoint for endpoint in saved}
        return [by_id.get(pk) or cls(pk=pk) for pk in settings.GATEWAY_ENDPOINTS]

    @staticmethod
    def name_of(pk: str) -> str:
        return settings.GATEWAY_ENDPOINTS.get(pk) or pk

    @staticmethod
    def feed_key_of(pk: str) -> str:
        return f"deliveries:{pk}"

    @property
    def feed_key(self) -> str:
        return self.feed_key_of(self.pk)

    @cached_property
    def facts(self) -> Facts:
        return msgspec.convert(self.gathered, Facts)

    @property
    def well_dated(self) -> "DeliveryQuerySet":
        """The endpoint's deliveries, without those known to have a wrong date."""
        return self.deliveries.exclude(pk__in=list(self.facts.misdated))

    def keep(self, facts: Facts) -> None:
        self.facts, self.gathered = facts, msgspec.to_builtins(facts)
        self.save(update_fields=["gathered"])


class DeliveryQuerySet(models.QuerySet["Delivery"]):
    def originals(self) -> "DeliveryQuerySet":
        return self.filter(resend=False)

    def undelivered(self) -> "DeliveryQuerySet":
        return self.filter(status__in=UNDELIVERED)

    def arrived_since(self, time: datetime) -> "DeliveryQuerySet":
        """Filters by when the mirror first saw a row. `created_at` only rules out a backfill."""
        return self.filter(first_seen_at__gte=time, created_at__gte=time - OVERLAP)

    def bound(self, field: str, *, latest: bool) -> datetime | None:
        """Returns the earliest or latest value of a time field, by one index lookup."""
        known = self.filter(**{f"{field}__isnull": False}).order_by(
            f"-{field}" if latest else field
        )
        return known.values_list(field, flat=True).first()


class Delivery(models.Model):
    """The gateway's row, under its own field names, and what we have worked out about it."""

    id = models.CharField(primary_key=True)
    endpoint = models.ForeignKey(
        Endpoint, models.PROTECT, related_name="deliveries", db_index=False
    )
    event_id = models.CharField()
    event_type = models.CharField(blank=True)
    status = models.CharField(choices=Status)
    attempt = models.IntegerField(null=True)
    resend = models.BooleanField()
    created_at = models.DateTimeField()
    last_attempt_at = models.DateTimeField(null=True)
    next_retry_at = models.DateTimeField(null=True)
    response_status = models.IntegerField(null=True)
    response_body_excerpt = models.TextField(blank=True)
    duration_ms = models.IntegerField(null=True)
    error = models.CharField(blank=True)

    cause = models.CharField(choices=Cause, blank=True, help_text="Of the last attempt's failure.")
    first_seen_at = models.DateTimeField()
    # A canceled row does not say when it was canceled. It was between these two times.
    canceled_after = models.DateTimeField(null=True)
    canceled_before = models.DateTimeField(null=True)
    is_unlisted = models.BooleanField(default=False, help_text="It vanished while pending.")

    objects = DeliveryQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["created_at", "id"], name="delivery_time"),
            models.Index(fields=["status", "created_at", "id"], name="delivery_status"),
            models.Index(fields=["endpoint", "created_at", "id"], name="delivery_endpoint"),
            models.Index(fields=["event_type", "created_at", "id"], name="delivery_type"),
            models.Index(fields=["event_id", "endpoint", "status"], name="delivery_event"),
            models.Index(fields=["endpoint", "status", "last_attempt_at"], name="delivery_attempt"),
            models.Index(
                fields=["cause", "created_at", "id", "status", "endpoint", "event_type"],
                condition=~Q(cause=""),
                name="delivery_cause",
            ),
            models.Index(
                fields=["response_status", "created_at", "id", "status", "endpoint", "event_type"],
                condition=~Q(response_status=200),
                name="delivery_answer",
            ),
            models.Index(
                fields=["endpoint", "created_at"],
                condition=Q(status="pending"),
                name="delivery_pending",
            ),
            models.Index(
                fields=["endpoint", "canceled_after"],
                condition=Q(canceled_after__isnull=False),
                name="delivery_canceled_after",
            ),
            models.Index(
                fields=["endpoint", "canceled_before"],
                condition=Q(canceled_before__isnull=False),
                name="delivery_canceled_before",
            ),
        ]

    def __str__(self) -> str:
        return self.id

    def get_absolute_url(self) -> str:
        return reverse("delivery", args=[self.pk])

    @property
    def attempts_made(self) -> int:
        return attempts_made(self.status, self.attempt, self.last_attempt_at)


def attempts_made(status: str, attempt: int | None, last_attempt_at: datetime | None) -> int:
    """Returns the number of attempts so far. A pending row's `attempt` may mean the next one."""
    if not last_attempt_at:
        return 0
    is_next = status == Status.PENDING and settings.GATEWAY_ATTEMPT_MEANS == "next"
    return max((attempt or 0) - is_next, 1)


class FailedAttempt(models.Model):
    """A failed attempt that the mirror saw. The gateway itself shows only the last attempt."""

    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="failures", db_index=False)
    endpoint = models.ForeignKey(Endpoint, models.PROTECT, related_name="failures", db_index=False)
    number = models.IntegerField()
    at = models.DateTimeField()
    cause = models.CharField(choices=Cause)
    response_status = models.IntegerField(null=True)
    response_body_excerpt = models.TextField(blank=True)
    duration_ms = models.IntegerField(null=True)
    error = models.CharField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["delivery", "at"], name="attempt_once")]
        indexes = [
            models.Index(fields=["endpoint", "at"], name="attempt_time"),
            models.Index(fields=["endpoint", "cause", "at"], name="attempt_cause"),
        ]

    def __str__(self) -> str:
        return f"{self.delivery_id} attempt {self.number}"


class Tally(models.Model):
    """How many deliveries there are of each kind, so that no page has to count them."""

    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="tallies", db_index=False)
    event_type = models.CharField(blank=True)
    status = models.CharField(choices=Status)
    deliveries = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["endpoint", "event_type", "status"], name="tally_once")
        ]

    def __str__(self) -> str:
        return f"{self.deliveries} {self.status} {self.event_type}"


class Hour(models.Model):
    """An endpoint's new events in one hour, and the attempts that we can date to it."""

    SUMS = ["events", "succeeded", "failed", "timed", "total_ms"]

    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="hours", db_index=False)
    start = models.DateTimeField()
    events = models.BigIntegerField(default=0)
    succeeded = models.BigIntegerField(default=0)
    failed = models.BigIntegerField(default=0)
    timed = models.BigIntegerField(default=0, help_text="Attempts that came with a duration.")
    total_ms = models.BigIntegerField(default=0)
    slowest_ms = models.IntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["endpoint", "start"], name="hour_once")]

    def __str__(self) -> str:
        return f"{self.endpoint_id} at {self.start}"
