import hashlib
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from deliveries.models.commands import Command
from deliveries.models.mirror import Endpoint
from deliveries.periods import Window
from gateway.schemas import canonical

APPROVAL_TIMEOUT = timedelta(hours=24)


class DuplicateTestResults(NamedTuple):
    """What an endpoint's duplicate tests say of its handler."""

    last_pass: "DuplicateTest | None"
    is_failing: bool


class DuplicateTestQuerySet(models.QuerySet["DuplicateTest"]):
    def of_endpoint(self, endpoint_id: str) -> "DuplicateTestQuerySet":
        """Returns an endpoint's tests, the latest first."""
        return self.filter(command__endpoint=endpoint_id).select_related("command").order_by("-pk")

    def results_of(self, endpoint_id: str) -> DuplicateTestResults:
        """Sums up the tests. A failure stands until a test sent after its report passes."""
        tests = list(self.of_endpoint(endpoint_id))
        failures = [test for test in tests if test.balance_moved]
        for test in tests:
            if test.balance_moved is False and all(map(test.was_sent_after, failures)):
                return DuplicateTestResults(test, is_failing=False)
        return DuplicateTestResults(None, is_failing=bool(failures))


class DuplicateTest(models.Model):
    """A credited event is resent, and a person says whether it was credited again."""

    command = models.OneToOneField(Command, models.PROTECT, related_name="test")
    balance_moved = models.BooleanField(null=True)
    attested_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", null=True
    )
    attested_at = models.DateTimeField(null=True)

    objects = DuplicateTestQuerySet.as_manager()

    def __str__(self) -> str:
        return f"test:{self.pk}"

    def was_sent_after(self, attested: "DuplicateTest") -> bool:
        sent_at = self.command.created_at
        return self.pk > attested.pk and sent_at >= (attested.attested_at or sent_at)


class Replay(models.Model):
    """A request to send again the events of some windows, and its approval and progress."""

    class State(models.TextChoices):
        REQUESTED = "requested", _("Waiting for a lead")
        RUNNING = "running", _("Running")
        PAUSED = "paused", _("Paused")
        FINISHED = "finished", _("Finished")
        STOPPED = "stopped", _("Stopped")
        REJECTED = "rejected", _("Rejected")
        WITHDRAWN = "withdrawn", _("Withdrawn")
        EXPIRED = "expired", _("Expired")

    class Pause(models.TextChoices):
        STEP_UP = "step_up", _("The step-up ran out.")
        FAILING = "failing", _("Over 10% of the last slice failed or never arrived.")
        CHECKS = "checks", _("A check no longer passes.")
        NOT_SENT = "not_sent", _("The gateway refused a slice, or it could not be sent.")
        UNKNOWN = "unknown", _("We don't know whether the gateway took the last slice.")
        TOO_DENSE = "too_dense", _("A slice was full, and is too short to split. Ask the gateway.")

    UNDER_WAY = (State.RUNNING, State.PAUSED)

    endpoint = models.ForeignKey(Endpoint, models.PROTECT, related_name="replays")
    scope = models.JSONField(help_text="The windows asked for, each with its only_failed.")
    event_types = models.JSONField(default=list, help_text="Empty for all types.")
    seal = models.CharField(help_text="The fingerprint at the time of asking.")
    is_recovery = models.BooleanField()
    reason = models.TextField()
    requested_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    requested_at = models.DateTimeField()
    submission = models.UUIDField(unique=True, help_text="The form's, so that two taps are one.")

    state = models.CharField(choices=State, default=State.REQUESTED, db_index=True)
    pause = models.CharField(choices=Pause, blank=True)
    approved_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", null=True
    )
    approved_at = models.DateTimeField(null=True)
    test = models.ForeignKey(DuplicateTest, models.PROTECT, related_name="replays", null=True)
    sender = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.PROTECT,
        related_name="+",
        null=True,
        help_text="Whose step-up sends the slices: the approver's, or that of who last resumed it.",
    )
    ended_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", null=True
    )
    ended_at = models.DateTimeField(null=True)
    end_reason = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["endpoint"],
                condition=models.Q(state__in=["running", "paused"]),
                name="one_replay_under_way",
            ),
            models.CheckConstraint(
                condition=~models.Q(approved_by=models.F("requested_by"))
                & ~models.Q(sender=models.F("requested_by")),
                name="replay_takes_two",
            ),
        ]

    def __str__(self) -> str:
        return f"replay:{self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("replay", args=[self.pk])

    @property
    def windows(self) -> list[Window]:
        return msgspec.convert(self.scope, list[Window])

    @property
    def fingerprint(self) -> str:
        """A hash of what would be sent. It must still equal `seal` at every slice."""
        frozen = [self.endpoint_id, self.scope, self.event_types or settings.GATEWAY_EVENT_TYPES]
        return hashlib.sha256(canonical(frozen).encode()).hexdigest()

    @property
    def expires_at(self) -> datetime:
        return self.requested_at + APPROVAL_TIMEOUT

    @property
    def is_under_way(self) -> bool:
        return self.state in self.UNDER_WAY


class SliceQuerySet(models.QuerySet["Slice"]):
    def unfinished(self) -> "SliceQuerySet":
        return self.filter(state__in=[Slice.State.UNSENT, Slice.State.SENT])


class Slice(models.Model):
    """A part of a replay's window that is small enough for one command."""

    class State(models.TextChoices):
        UNSENT = "waiting", _("Not sent")
        SENT = "sent", _("Under way")
        DONE = "done", _("Done")
        SPLIT = "split", _("Split in two")
        EXPIRED = "expired", _("Too old to send")

    replay = models.ForeignKey(Replay, models.PROTECT, related_name="slices")
    after = models.DateTimeField()
    before = models.DateTimeField()
    only_failed = models.BooleanField()
    is_blind = models.BooleanField(help_text="It takes in time when the endpoint was disabled.")
    known_events = models.IntegerField()
    refusals = models.IntegerField(default=0, help_text="Of the slices that it was split from.")

    state = models.CharField(choices=State, default=State.UNSENT)
    arrived = models.IntegerField(default=0)
    failing = models.IntegerField(default=0)
    unreached = models.IntegerField(default=0, help_text="Known, undelivered, and never arrived.")
    found = models.IntegerField(default=0, help_text="Arrived, and had no delivery before.")
    is_confirmed_empty = models.BooleanField(default=False, help_text="By a person.")
    settled_at = models.DateTimeField(null=True)

    objects = SliceQuerySet.as_manager()

    class Meta:
        ordering = ["after", "pk"]

    def __str__(self) -> str:
        return f"slice:{self.pk}"

    @property
    def window(self) -> Window:
        return Window(self.after, self.before, self.only_failed, self.is_blind)

    @property
    def command(self) -> Command | None:
        """The slice's latest command. Any earlier one was certainly not carried out."""
        return max(self.commands.all(), key=lambda command: command.pk, default=None)


class ReplayEvent(models.Model):
    """An event that a replay's closing report must account for."""

    replay = models.ForeignKey(Replay, models.CASCADE, related_name="events", db_index=False)
    event_id = models.CharField()
    found_by = models.ForeignKey(
        Slice, models.CASCADE, related_name="finds", null=True, help_text="If it had no original."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["replay", "event_id"], name="replayed_once")]

    def __str__(self) -> str:
        return self.event_id
