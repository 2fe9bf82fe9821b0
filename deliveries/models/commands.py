import uuid
from dataclasses import replace
from datetime import datetime, timedelta

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils.translation import gettext, gettext_noop
from django.utils.translation import gettext_lazy as _

from deliveries.models.mirror import Delivery, Endpoint
from gateway import clock
from gateway.client import replay_path, resend_path
from gateway.errors import Failure

SEND_TIMEOUT = timedelta(hours=1)
# The gateway remembers a key for 7 days. After that, a retry could act a second time.
MAX_KEY_AGE = timedelta(days=6)
# The sweep runs every 2 seconds. A longer silence than this could hide a restore from a backup.
MAX_UNWATCHED = timedelta(seconds=30)

WITHDRAWN = Failure(code="withdrawn", message=gettext_noop("It was withdrawn before sending."))
EXPIRED = Failure(code="expired", message=gettext_noop("It was not sent within an hour."))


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

    watched_at = models.DateTimeField(null=True, help_text="When it was last seen unanswered.")
    unwatched_until = models.DateTimeField(
        null=True, db_index=True, help_text="A restore may have hidden a try made before this."
    )
    is_unchecked = models.BooleanField(
        default=False, db_default=False, help_text="In doubt only until the mirror has caught up."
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

    def get_state_display(self) -> str:  # type: ignore[no-redef]
        """Returns a label that is true of the command's whole history, not just its last step."""
        if self.in_doubt and self.state != self.State.SENDING:
            return str(self.State.UNKNOWN.label)
        if self.state == self.State.ACCEPTED and self.settled_by_id:
            return gettext("Settled as carried out")
        if self.state in (self.State.EXPIRED, self.State.WITHDRAWN) and self.may_have_left:
            return gettext("Not carried out")
        return str(self.State(self.state).label)

    @property
    def path(self) -> str:
        if self.delivery_id:
            return resend_path(self.endpoint_id, self.delivery_id)
        return replay_path(self.endpoint_id)

    @property
    def target(self) -> str:
        """The target of the command's audit entries."""
        return self.delivery_id or str(self.slice and self.slice.replay)

    @property
    def subjects(self) -> list[str]:
        """The ids that the gateway's record of this command could have as its target."""
        if self.delivery_id is None:
            return [self.endpoint_id]
        return list(filter(None, [self.delivery_id, self.new_delivery_id, self.event_id]))

    @property
    def may_have_left(self) -> bool:
        """Whether a request may have been sent. Only if not may the command be called unsent."""
        return bool(self.in_doubt or self.first_sent_at or self.settled_by_id)

    @property
    def may_have_acted(self) -> bool:
        """Whether the gateway carried out the command, or may have."""
        return self.in_doubt or self.state == self.State.ACCEPTED

    @property
    def failure(self) -> Failure | None:
        if not self.error:
            return None
        failure = Failure(**self.error)
        if failure in (WITHDRAWN, EXPIRED) and self.may_have_left:
            message = gettext_noop("Waybill has stopped trying.")
            return replace(failure, code="given_up", message=message)
        return failure

    @property
    def is_unanswered(self) -> bool:
        return self.state in self.UNANSWERED

    def unwatched_as_of(self, now: datetime) -> datetime | None:
        """Returns `unwatched_until`, or `now` if the command is unwatched at this moment."""
        is_silent = abs(now - (self.watched_at or self.created_at)) > MAX_UNWATCHED
        return now if self.is_unanswered and is_silent else self.unwatched_until

    def watch(self, now: datetime) -> None:
        """Records that this database still holds the command. See `commands.restores`."""
        changes = {"watched_at": now}
        if (until := self.unwatched_as_of(now)) and until != self.unwatched_until:
            self.unwatched_until = changes["unwatched_until"] = until
        if clock.is_ahead(self.watched_at or self.created_at, now):
            # The clock was put back, which voids the command's wait or its lease.
            self.next_try_at = changes["next_try_at"] = now
        self.watched_at = now
        Command.objects.filter(pk=self.pk).update(**changes)

    def new_delivery(self) -> Delivery | None:
        """Returns the delivery that an accepted resend made, once it is mirrored."""
        if self.state != self.State.ACCEPTED or not self.first_sent_at or not self.delivery_id:
            return None
        resends = self.endpoint.deliveries.filter(event_id=self.event_id, resend=True)
        if self.new_delivery_id:
            return resends.filter(pk=self.new_delivery_id).first()
        return resends.arrived_since(self.first_sent_at).order_by("created_at").first()


class QuotaUse(models.Model):
    """One try at a resend, which counts against its endpoint's quota for a while."""

    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="quota_uses")
    until = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.endpoint_id} until {self.until}"
