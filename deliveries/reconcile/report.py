"""What a reconciliation finds. It holds ids, sequences and times, and nothing else."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime
from enum import StrEnum, auto
from typing import TypeVar

import msgspec
from django.db import models
from django.utils.translation import gettext_lazy as _

K = TypeVar("K")

KEPT_OF_EACH_KIND = 1000
EVENTS_NAMED = 3


class Verdict(models.TextChoices):
    LOST = "lost", _("Lost")
    STOPPED = "stopped", _("Stopped")
    UNDELIVERED = "undelivered", _("Undelivered")
    UNKNOWN = "unknown", _("Unknown")
    EXPIRED = "expired", _("Expired")
    RETRYING = "retrying", _("Retrying")


class Reason(StrEnum):
    """Why a gap has its verdict. Each leads to one next step. The most pressing come first."""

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
    Reason.EXPIRED: Verdict.EXPIRED,
    Reason.RETRYING: Verdict.RETRYING,
}


class Disagreement(models.TextChoices):
    ABSENT = "delivered_not_in_inbox", _("Delivered, but not in the inbox")
    PRESENT = "failed_but_in_inbox", _("Failed, but in the inbox")


class Gap(msgspec.Struct, frozen=True, gc=False):
    first: int
    last: int
    reason: Reason
    at: datetime | None = None  # about when it begins
    event_ids: tuple[str, ...] = ()  # the first few
    is_by_time: bool = False  # those were matched by time, and not by the gateway's events

    @property
    def size(self) -> int:
        return self.last - self.first + 1


class Mismatch(msgspec.Struct, gc=False):
    event_id: str
    kind: Disagreement
    at: datetime | None


class Remark(msgspec.Struct):
    """Something about the input that its sender should know."""

    class Kind(StrEnum):
        SKIPPED_LINES = auto()
        NO_SEQUENCE = auto()
        UNREAD_TIMES = auto()
        UNREAD_REFERENCES = auto()
        NOT_MIRRORED = auto()
        WAITING_LATER = auto()

    kind: Kind
    count: int
    line: int = 0  # the first


class Summary(msgspec.Struct, kw_only=True):
    rows: int
    first: int
    last: int
    start: datetime | None
    end: datetime | None
    events_given: int | None
    is_mirror_reliable: bool
    remarks: list[Remark]
    gaps: dict[Reason, int]
    sequences: dict[Reason, int]
    mismatches: dict[Disagreement, int]

    @property
    def missing(self) -> int:
        return sum(self.sequences.values())

    @property
    def verdicts(self) -> dict[Verdict, int]:
        """How many sequences have each, the gravest first."""
        counts = total((reason.verdict, count) for reason, count in self.sequences.items())
        return {verdict: counts[verdict] for verdict in Verdict if verdict in counts}


class Report(msgspec.Struct):
    summary: Summary
    gaps: Collection[Gap]
    mismatches: Collection[Mismatch]

    def abridged(self) -> "Report":
        """An endpoint that takes only some types can have as many gaps as events."""
        seen: Counter[str] = Counter()

        def has_room(kind: str) -> bool:
            seen[kind] += 1
            return seen[kind] <= KEPT_OF_EACH_KIND

        return Report(
            self.summary,
            [gap for gap in self.gaps if has_room(gap.reason)],
            [mismatch for mismatch in self.mismatches if has_room(mismatch.kind)],
        )

    def gaps_of(self, reason: Reason) -> Iterator[Gap]:
        return (gap for gap in self.gaps if gap.reason is reason)

    def mismatches_of(self, kind: Disagreement) -> Iterator[Mismatch]:
        return (mismatch for mismatch in self.mismatches if mismatch.kind is kind)


def joined(gaps: Iterable[Gap], key: Callable[[Gap], object]) -> Iterator[Gap]:
    """Given in order. Neighbours that have the same key become one gap."""
    run = None
    for gap in gaps:
        if run and run.last + 1 == gap.first and key(run) == key(gap):
            ids = (run.event_ids + gap.event_ids)[:EVENTS_NAMED]
            run = Gap(
                run.first, gap.last, run.reason, run.at, ids, run.is_by_time or gap.is_by_time
            )
            continue
        if run:
            yield run
        run = gap
    if run:
        yield run


def total(counts: Iterable[tuple[K, int]]) -> dict[K, int]:
    totals: Counter[K] = Counter()
    for key, count in counts:
        totals[key] += count
    return dict(totals)
