"""What a bundle holds, and what its signed manifest says of it."""

from datetime import datetime

import msgspec

from auditlog.signing import Checkpoint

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

    @property
    def begins_before_mirror(self) -> bool:
        return bool(self.start and self.mirrored_since and self.start < self.mirrored_since)

    @property
    def is_whole(self) -> bool:
        has_holes = self.begins_before_mirror or self.blind_spells or self.unreadable_records
        return self.last_complete_walk is not None and not has_holes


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
