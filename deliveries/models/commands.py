import uuid

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from deliveries.models.mirror import Delivery, Endpoint
from gateway.client import replay_path, resend_path
from gateway.errors import Failure


def new_key() -> str:
    return str(uuid.uuid4())


class CommandQuerySet(models.QuerySet["Command"]):
    def unanswered(self) -> "CommandQuerySet":
        return self.filter(state__in=Command.UNANSWERED)

    def resends(self) -> "CommandQuerySet":
        return self.filter(delivery__isnull=False)


class Command(models.Model):
    """A resend, or one slice of a replay. Its body and key never change once it is committed."""

    class State(models.TextChoices):
        QUEUED = "queued", _("Queued")
        SENDING = "sending", _("Sending")
        PARKED = "parked", _("Waiting for a step-up")
        UNKNOWN = "unknown", _("Outcome unknown")
        ACCEPTED = "accepted", _("Accepted by the gateway")
        REFUSED = "refused", _("Refused by the gateway")
        EXPIRED = "expired", _("Expired unsent")
        WITHDRAWN = "withdrawn", _("Not sent")

    UNANSWERED = (State.QUEUED, State.SENDING, State.PARKED, State.UNKNOWN)

    endpoint = models.ForeignKey(Endpoint, models.PROTECT, related_name="commands")
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="commands")
    key = models.CharField(unique=True, default=new_key)
    created_at = models.DateTimeField()

    delivery = models.ForeignKey(Delivery, models.PROTECT, related_name="commands", null=True)
    event_id = models.CharField(blank=True, db_index=True)
    ticket = models.CharField(blank=True)
    submission = models.UUIDField(null=True, help_text="The form's, so that two taps are one.")

    slice = models.ForeignKey("Slice", models.PROTECT, related_name="commands", null=True)
    body = models.JSONField(null=True)

    state = models.CharField(choices=State, default=State.QUEUED, db_index=True)
    in_doubt = models.BooleanField(default=False, help_text="The gateway may have carried it out.")
    tries = models.IntegerField(default=0)
    next_try_at = models.DateTimeField(help_text="While it is being sent, the end of the lease.")
    lease = models.UUIDField(null=True)
    first_sent_at = models.DateTimeField(null=True)
    answered_at = models.DateTimeField(null=True)
    request_id = models.CharField(blank=True)
    new_delivery_id = models.CharField(blank=True)
    error = models.JSONField(null=True)
    settled_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", null=True
    )

    objects = CommandQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(delivery__isnull=True) ^ models.Q(slice__isnull=True),
                name="resend_or_slice",
            ),
            models.UniqueConstraint(fields=["submission", "delivery"], name="submitted_once"),
        ]

    def __str__(self) -> str:
        return self.key

    def get_absolute_url(self) -> str:
        return reverse("command", args=[self.pk])

    @property
    def path(self) -> str:
        if self.delivery_id:
            return resend_path(self.endpoint_id, self.delivery_id)
        return replay_path(self.endpoint_id)

    @property
    def target(self) -> str:
        """What its audit entries are filed under."""
        return self.delivery_id or str(self.slice and self.slice.replay)

    @property
    def failure(self) -> Failure | None:
        return Failure(**self.error) if self.error else None

    @property
    def is_unanswered(self) -> bool:
        return self.state in self.UNANSWERED

    def new_delivery(self) -> Delivery | None:
        """The row that an accepted resend made, once it is mirrored."""
        if self.state != self.State.ACCEPTED or not self.first_sent_at or not self.delivery_id:
            return None
        resends = self.endpoint.deliveries.filter(event_id=self.event_id, resend=True)
        if self.new_delivery_id:
            return resends.filter(pk=self.new_delivery_id).first()
        return resends.arrived_since(self.first_sent_at).order_by("created_at").first()


class QuotaUse(models.Model):
    """One try at a resend, which counts against its endpoint's quota until this time."""

    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="quota_uses")
    until = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.endpoint_id} until {self.until}"
