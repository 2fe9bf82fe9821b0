from datetime import datetime, timedelta

import msgspec
from django.db import models

from gateway import clock
from gateway.errors import Failure
from gateway.feeds.order import Order, leading
from gateway.feeds.rounds import Round

LEASE_TIMEOUT = timedelta(seconds=60)
MIN_STALE_AFTER = timedelta(minutes=2)


class Feed(models.Model):
    """How far one of the gateway's paged lists has been mirrored."""

    key = models.CharField(primary_key=True)
    reading = models.CharField(blank=True, help_text="The settings by which records were read.")
    orders = models.JSONField(default=list, help_text="The orders that no page has ruled out.")
    rows_seen = models.BigIntegerField(default=0, help_text="By the longest walk.")
    revision = models.BigIntegerField(default=0, help_text="Counts pages that brought news.")

    lease = models.UUIDField(null=True)
    lease_until = models.DateTimeField(null=True)
    next_pass_at = models.DateTimeField(null=True)
    rest = models.DurationField(default=timedelta, help_text="The delay chosen for `next_pass_at`.")
    stored_at = models.DateTimeField(null=True, help_text="When a page was last stored.")
    clock_skew = models.DurationField(
        default=timedelta, help_text="How far the gateway's clock was ahead, in its last reply."
    )
    confirmed_at = models.DateTimeField(null=True, help_text="As this database's account.")

    watched_since = models.DateTimeField(null=True)
    head_read_at = models.DateTimeField(null=True, help_text="When the new end was last read.")
    overlap_read_at = models.DateTimeField(null=True, help_text="The same, with the overlap.")
    overlap_due_at = models.DateTimeField(null=True)
    fresh_at = models.DateTimeField(null=True, help_text="Every change before this is mirrored.")
    pass_time = models.DurationField(default=timedelta, help_text="From one pass to the next.")
    pass_requests = models.IntegerField(default=0)
    must_reread_open = models.BooleanField(default=False)
    catch_up = models.JSONField(null=True, help_text="The round that a pass left unfinished.")
    set_aside_at = models.DateTimeField(null=True, help_text="Of the latest that still is.")
    cursor_refused_at = models.DateTimeField(null=True)

    complete_since = models.DateTimeField(null=True)
    read_back_to = models.DateTimeField(null=True, help_text="The oldest row that a walk reached.")
    walked_at = models.DateTimeField(null=True, help_text="When the last full walk ended.")
    walk_started_at = models.DateTimeField(null=True, help_text="Set while a walk is under way.")
    walk_cursor = models.TextField(blank=True)
    walk_orders = models.JSONField(default=list)
    walk_rows = models.BigIntegerField(default=0)
    walk_pages = models.BigIntegerField(default=0)
    walk_landmark = models.CharField(blank=True)
    walk_empty_pages = models.IntegerField(default=0, help_text="In a row.")
    is_walk_asked = models.BooleanField(default=False, help_text="By `waybill sync --full`.")
    is_walk_owed = models.BooleanField(default=False, help_text="Rate-limited, so it goes first.")

    error = models.JSONField(null=True, help_text="The last one, kept after it has passed.")
    error_at = models.DateTimeField(null=True)
    is_failing = models.BooleanField(default=False)
    failing_since = models.DateTimeField(null=True, help_text="No pass has finished since.")
    failures = models.IntegerField(default=0, help_text="Passes in a row that got nowhere.")

    def __str__(self) -> str:
        return self.key

    @property
    def order(self) -> Order | None:
        return leading(self.orders, self.rows_seen)

    @property
    def order_label(self) -> str:
        """Names the possible orders. Two may fit until a retried delivery has been seen."""
        return " / ".join(str(Order(each).label) for each in self.orders) if self.order else ""

    @property
    def has_no_order(self) -> bool:
        """Whether pages have ruled out every order, so that each pass is a full walk."""
        return not self.orders and self.rows_seen > 0

    @property
    def round(self) -> Round | None:
        return msgspec.convert(self.catch_up, Round) if self.catch_up else None

    @property
    def failure(self) -> Failure | None:
        return Failure(**self.error) if self.error else None

    @property
    def stale_after(self) -> timedelta:
        return max(3 * self.pass_time, MIN_STALE_AFTER)

    def is_held(self, now: datetime) -> bool:
        return clock.is_in_force(self.lease_until, now, longest=LEASE_TIMEOUT)

    def is_resting(self, now: datetime) -> bool:
        return clock.is_in_force(self.next_pass_at, now, longest=self.rest)

    def is_due(self, now: datetime) -> bool:
        return not self.is_resting(now) and not self.is_held(now)

    def is_stale(self, now: datetime) -> bool:
        fresh_at = clock.trusted(self.fresh_at, now)
        return fresh_at is None or now - fresh_at > self.stale_after

    def earliest(self, time: datetime) -> datetime:
        """Converts a time of ours to whichever clock is behind, ours or the gateway's."""
        return min(time, time + self.clock_skew)

    def latest(self, time: datetime) -> datetime:
        """Converts a time of ours to whichever clock is ahead, ours or the gateway's."""
        return max(time, time + self.clock_skew)


class Bookmark(models.Model):
    """A saved cursor, with the position of the row after which it resumes."""

    feed = models.ForeignKey(Feed, models.CASCADE, related_name="bookmarks", db_index=False)
    row_id = models.CharField()
    created_at = models.DateTimeField()
    attempted_at = models.DateTimeField()
    cursor = models.TextField()
    saved_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["feed", "row_id"], name="bookmark_once")]
        indexes = [
            models.Index(fields=["feed", "created_at"], name="bookmark_created"),
            models.Index(fields=["feed", "attempted_at"], name="bookmark_attempted"),
        ]

    def __str__(self) -> str:
        return f"{self.feed_id} after {self.row_id}"


class SetAside(models.Model):
    """A record that could not be read, redacted."""

    feed = models.ForeignKey(Feed, models.CASCADE, related_name="set_aside", db_index=False)
    digest = models.CharField()
    record_id = models.CharField(blank=True)
    reason = models.TextField()
    body = models.TextField()
    first_seen_at = models.DateTimeField()
    seen_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["feed", "digest"], name="set_aside_once")]

    def __str__(self) -> str:
        return f"{self.feed_id}: {self.reason}"


class Pace(models.Model):
    """A single row that holds the time of the next permitted read, for all processes."""

    next_turn = models.FloatField(default=0, help_text="Seconds since the epoch.")

    def __str__(self) -> str:
        return f"next read at {self.next_turn}"
