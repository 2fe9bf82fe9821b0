"""The files in a bundle, and the fields of its signed manifest."""

from datetime import datetime

import msgspec

from auditlog.trail.signing import Checkpoint

FORMAT = "waybill-evidence-1"

MANIFEST = "manifest.json"
SIGNATURE = "manifest.sig"
ENTRIES = "entries.jsonl"
# A line for every entry up to the checkpoint: its number, its leaf, and whether it is enclosed.
CHAIN = "chain.txt"
ENCLOSED, LEFT_OUT = "+", "-"


class UnreadPeriod(msgspec.Struct):
    """An unread period of the gateway's action log. `end` is None while it lasts."""

    start: datetime
    end: datetime | None


class Coverage(msgspec.Struct):
    """How much of a period was mirrored."""

    start: datetime | None
    end: datetime | None
    mirrored_since: datetime | None
    oldest_record: datetime | None
    last_complete_walk: datetime | None
    last_read: datetime | None
    unread_periods: list[UnreadPeriod] = msgspec.field(name="blind_spells")
    unreadable_records: int
    as_of: datetime | None = None

    @property
    def begins_before_mirror(self) -> bool:
        return bool(self.start and self.mirrored_since and self.start < self.mirrored_since)

    @property
    def ends_before_mirror(self) -> bool:
        return bool(self.end and self.mirrored_since and self.end <= self.mirrored_since)

    @property
    def has_not_begun(self) -> bool:
        return bool(self.start and self.as_of and self.start > self.as_of)

    @property
    def has_not_ended(self) -> bool:
        return self.has_not_begun or bool(self.end and self.as_of and self.end > self.as_of)

    @property
    def is_read_through(self) -> bool:
        """Whether the log was read to the period's end, or past its start if it has no end."""
        needed = self.end or self.start
        return self.last_read is not None and (needed is None or self.last_read >= needed)

    @property
    def is_whole(self) -> bool:
        is_outside = self.begins_before_mirror or self.ends_before_mirror or self.has_not_ended
        has_holes = is_outside or self.unread_periods or self.unreadable_records
        return self.last_complete_walk is not None and self.is_read_through and not has_holes


class Check(msgspec.Struct):
    """The last verification of the whole trail, which may cover more than the bundle does."""

    at: datetime
    has_passed: bool
    finding: str


class File(msgspec.Struct):
    size: int
    sha256: str


class Manifest(msgspec.Struct, kw_only=True):
    format: str = FORMAT
    made_at: datetime
    made_by: str
    filter: dict[str, str]
    count: int  # entries that match the filter, not counting their enclosed scrub records
    coverage: Coverage
    checkpoint: Checkpoint
    first: int
    previous: str  # the hash of the entry before `first`
    broken_at: int | None  # the entry at which the trail was already broken, if any
    files: dict[str, File]
    last_check: Check | None = None
