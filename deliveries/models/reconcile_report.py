"""The findings of a reconciliation, which hold only ids, sequences, times and column names."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from enum import StrEnum, auto
from itertools import chain
from typing import TypeVar

import msgspec
from django.db import models
from django.utils.translation import gettext_lazy as _

K = TypeVar("K")

PAGE_SIZE = 1000


class Verdict(models.TextChoices):
    LOST = "lost", _("Lost")
    STOPPED = "stopped", _("Stopped")
    UNDELIVERED = "undelivered", _("Undelivered")
    UNKNOWN = "unknown", _("Unknown")
    EXPIRED = "expired", _("Expired")
    RETRYING = "retrying", _("Retrying")


class Reason(StrEnum):
    """Why something is missing. Each reason has one next step. Most pressing first."""

    LOST = auto()
    STOPPED = auto()
    PARTLY_STOPPED = auto()
    DISABLED = auto()
    NO_DELIVERY = auto()
    STALE = auto()
    ACCEPTED = auto()
    MAYBE_DISABLED = auto()
    UNMATCHED = auto()
    UNLISTED = auto()
    NOT_YET_LOST = auto()
    NOT_YET_MIRRORED = auto()
    ACCEPTED_LATER = auto()
    ACCEPTED_EARLIER = auto()
    EXPIRED = auto()
    RETRYING = auto()
    HANDLED = auto()
    OTHER_TYPE = auto()
    DISABLE_NOTICE = auto()

    @property
    def verdict(self) -> Verdict:
        return _VERDICTS.get(self, Verdict.UNKNOWN)


_VERDICTS = {
    Reason.LOST: Verdict.LOST,
    Reason.STOPPED: Verdict.STOPPED,
    Reason.PARTLY_STOPPED: Verdict.STOPPED,
    Reason.HANDLED: Verdict.STOPPED,
    Reason.DISABLED: Verdict.UNDELIVERED,
    Reason.NO_DELIVERY: Verdict.UNDELIVERED,
    Reason.OTHER_TYPE: Verdict.UNDELIVERED,
    Reason.DISABLE_NOTICE: Verdict.UNDELIVERED,
    Reason.EXPIRED: Verdict.EXPIRED,
    Reason.RETRYING: Verdict.RETRYING,
}


class Disagreement(models.TextChoices):
    ABSENT = "delivered_not_in_inbox", _("Delivered, but not in the inbox")
    PRESENT = "failed_but_in_inbox", _("Failed, but in the inbox")


class Doubt(StrEnum):
    """Something that could not be checked. Any doubt rules out an all-clear."""

    STALE_MIRROR = auto()
    UNREAD_RECORDS = auto()
    DISABLED_PERIOD = auto()
    UNREAD_LINES = auto()
    NO_SEQUENCE = auto()
    NOT_MIRRORED = auto()
    GAPS_ONLY = auto()  # 1.0.0 looked no further than the file's first and last sequence


class Gap(msgspec.Struct, frozen=True, gc=False):
    """One missing sequence with its event, or a run of them whose events are not known."""

    first: int
    last: int
    reason: Reason
    at: datetime | None = None  # about when the gap begins
    event_ids: tuple[str, ...] = ()  # 1.0.0 stored whole runs, with up to three ids
    is_by_time: bool = False  # the ids were matched by time, and not by the gateway's events

    @property
    def size(self) -> int:
        return self.last - self.first + 1

    @property
    def kind(self) -> Reason:
        return self.reason


class MissingEvent(msgspec.Struct, frozen=True, gc=False):
    """An event that the mirror has and the inbox lacks, and whose sequence is not known."""

    event_id: str
    kind: Reason
    at: datetime | None
    may_be_in_gap: bool  # if so, the event is counted with that gap only


class Mismatch(msgspec.Struct, gc=False):
    event_id: str
    kind: Disagreement
    at: datetime | None


Kind = Reason | Disagreement
Row = Gap | MissingEvent | Mismatch


class Remark(msgspec.Struct):
    """A note about the files, for the person who sent them."""

    class Kind(StrEnum):
        SKIPPED_LINES = auto()
        UNREAD_LINES = auto()
        NO_SEQUENCE = auto()
        UNREAD_TIMES = auto()
        UNREAD_REFERENCES = auto()
        SECRET_REFERENCES = auto()
        NOT_MIRRORED = auto()
        EXPIRED_EARLIER = auto()
        WAITING_LATER = auto()  # only in results of 1.0.0

    kind: Kind
    count: int
    line: int = 0  # the first line that the remark is about


class Columns(msgspec.Struct):
    """The names of the export's columns, by what each was read as."""

    event_id: str
    sequence: str
    received: str
    zone: str  # of received times that name none themselves
    references: list[str]
    unused: list[str]


class Summary(msgspec.Struct, kw_only=True):
    """A report's counts and scope. 1.0.0 did not store the fields that have defaults."""

    rows: int
    first: int
    last: int
    start: datetime | None
    end: datetime | None
    events_given: int | None
    is_mirror_reliable: bool
    remarks: list[Remark]
    gaps: dict[Reason, int]  # how many rows each reason has, missing events included
    sequences: dict[Reason, int]
    mismatches: dict[Disagreement, int]
    events: dict[Reason, int] = {}  # missing besides the sequences
    doubts: list[Doubt] = msgspec.field(default_factory=lambda: [Doubt.GAPS_ONLY])
    is_disabled: bool = False  # a disabled period has no sign of an end
    columns: Columns | None = None

    @property
    def missing(self) -> int:
        return sum(self.sequences.values()) + sum(self.events.values())

    @property
    def verdicts(self) -> dict[Verdict, int]:
        """Returns how many missing events have each verdict, the gravest verdict first."""
        every = chain(self.sequences.items(), self.events.items())
        counts = total((reason.verdict, count) for reason, count in every)
        return {verdict: counts[verdict] for verdict in Verdict if verdict in counts}

    @property
    def is_all_clear(self) -> bool:
        return not (self.gaps or self.mismatches or self.doubts)

    def count(self, kind: Kind) -> int:
        """Returns the number of findings of one kind."""
        if isinstance(kind, Reason):
            return self.gaps.get(kind, 0)
        return self.mismatches.get(kind, 0)


class Findings(msgspec.Struct, kw_only=True):
    gaps: Collection[Gap]
    events: Collection[MissingEvent] = ()
    mismatches: Collection[Mismatch]

    @staticmethod
    def from_rows(rows: list[Row]) -> "Findings":
        return Findings(
            gaps=[row for row in rows if isinstance(row, Gap)],
            events=[row for row in rows if isinstance(row, MissingEvent)],
            mismatches=[row for row in rows if isinstance(row, Mismatch)],
        )

    def rows(self) -> Iterator[Row]:
        return chain(self.gaps, self.events, self.mismatches)

    def rows_of(self, kind: Kind) -> Iterator[Row]:
        return (row for row in self.rows() if row.kind is kind)

    def gaps_of(self, reason: Reason) -> Iterator[Gap]:
        return (gap for gap in self.gaps if gap.reason is reason)

    def pages(self) -> Iterator[tuple[Kind, int, list[Row]]]:
        """Yields every row, in numbered pages that each hold one kind."""
        filling: defaultdict[Kind, list[Row]] = defaultdict(list)
        full: Counter[Kind] = Counter()
        for row in self.rows():
            filling[row.kind].append(row)
            if len(filling[row.kind]) == PAGE_SIZE:
                full[row.kind] += 1
                yield row.kind, full[row.kind], filling.pop(row.kind)
        for kind, rows in filling.items():
            yield kind, full[kind] + 1, rows


class Report(Findings):
    summary: Summary


def total(counts: Iterable[tuple[K, int]]) -> dict[K, int]:
    totals: Counter[K] = Counter()
    for key, count in counts:
        totals[key] += count
    return dict(totals)
