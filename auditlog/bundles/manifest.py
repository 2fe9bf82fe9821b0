"""What a bundle holds, and what its signed manifest says of it."""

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


class Spell(msgspec.Struct):
    start: datetime
    end: datetime | None


class Coverage(msgspec.Struct):
    start: datetime | None
    end: datetime | None
    mirrored_since: datetime | None
    oldest_record: datetime | None
    last_complete_walk: datetime | None
    last_read: datetime | None
    blind_spells: list[Spell]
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
        """A period with no end runs until the last read, so that read must fall inside it."""
        needed = self.end or self.start
        return self.last_read is not None and (needed is None or self.last_read >= needed)

    @property
    def is_whole(self) -> bool:
        is_outside = self.begins_before_mirror or self.ends_before_mirror or self.has_not_ended
        has_holes = is_outside or self.blind_spells or self.unreadable_records
        return self.last_complete_walk is not None and self.is_read_through and not has_holes


class Check(msgspec.Struct):
    """The last check of the whole trail, which reaches further back than a bundle may."""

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
    count: int
    """Of the entries that the filter chose. Records of scrubs to them are enclosed as well."""
    coverage: Coverage
    checkpoint: Checkpoint
    first: int
    previous: str
    """The hash of the entry before the `first` in the chain file."""
    broken_at: int | None
    """Where the trail itself did not hold when the bundle was made."""
    files: dict[str, File]
    last_check: Check | None = None
