"""The verdict on each missing sequence. Nothing here reads the database.

A delivery does not carry its sequence. The gateway's events tie the two together; without them, a
gap is tied to the deliveries that were made between its neighbours' and are not in the inbox.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto
from itertools import pairwise

import msgspec

from deliveries.reconcile.fetched import Event, Fetched, holes
from deliveries.reconcile.report import Gap, Reason
from deliveries.replays import planning
from deliveries.schedule import EVENT_LEAD, RESEND_WINDOW
from gateway.catch_up import OVERLAP

# The gateway takes a report of a loss only once the gap is this old.
LOST_AFTER = timedelta(days=4)
# A received time may have been written in any time zone.
ZONE_DOUBT = timedelta(days=1)
EVENTS_NAMED = 3

Hole = tuple[int, int]


class Fate(Enum):
    ACCEPTED = auto()
    RETRYING = auto()
    UNLISTED = auto()  # it vanished while pending, or its record could not be read
    STOPPED = auto()


class Trace(msgspec.Struct, gc=False):
    """What the mirror knows of one event on one endpoint."""

    event_id: str
    fate: Fate
    since: datetime | None = None  # when its original delivery was made
    accepted_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Evidence:
    sequences: list[int]  # the inbox's, sorted
    received: Mapping[int, datetime] = field(default_factory=dict)
    fetched: Fetched = field(default_factory=Fetched)
    dated: Mapping[int, datetime] = field(default_factory=dict)  # by their original deliveries
    traces: Mapping[str, Trace] = field(default_factory=dict)  # of events not in the inbox
    handled: Collection[str] = ()
    opened_at: datetime | None = None  # when the first and last of the inbox's events came in
    closed_at: datetime | None = None
    blind: Sequence[planning.Gap] = ()
    usual_types: Collection[str] = ()
    fresh_at: datetime | None = None  # None unless the mirror is complete and fresh


def judge(evidence: Evidence, now: datetime) -> list[Gap]:
    """Every sequence between the inbox's first and last that it lacks, each in exactly one gap."""
    gaps: list[Gap] = []
    for gap in sorted(_Judge(evidence, now).gaps(), key=lambda gap: gap.first):
        last = gaps[-1] if gaps else None
        if last and (last.last + 1, last.reason) == (gap.first, gap.reason):
            last.last, last.is_by_time = gap.last, last.is_by_time or gap.is_by_time
            last.event_ids = (last.event_ids + gap.event_ids)[:EVENTS_NAMED]
        else:
            gaps.append(gap)
    return gaps


class _Judge:
    def __init__(self, evidence: Evidence, now: datetime) -> None:
        self.evidence = evidence
        self.now = now
        self.dated = sorted(evidence.dated)
        named = {event.id for event in evidence.fetched.events.values()}
        # A stray has a delivery, and no known sequence.
        self.strays = sorted(
            (trace.since, trace.event_id)
            for trace in evidence.traces.values()
            if trace.since and trace.event_id not in named
        )
        self.stray_times = [time for time, _ in self.strays]

    def gaps(self) -> Iterator[Gap]:
        inbox, events = self.evidence.sequences, self.evidence.fetched.events
        named = sorted({each for each in events if inbox[0] < each < inbox[-1]}.difference(inbox))
        for sequence in named:
            event = events[sequence]
            at = event.created_at or self.evidence.dated.get(sequence)
            yield Gap(sequence, sequence, self._of_event(event), at, (event.id,))
        for group, strays in self._groups(holes(sorted(inbox + named))):
            yield from self._of_group(group, [self.strays[place] for place in strays])

    def _of_event(self, event: Event) -> Reason:
        evidence, (before, after) = self.evidence, self._span((event.sequence, event.sequence))
        if trace := evidence.traces.get(event.id):
            return self._of_trace(trace, event.created_at or trace.since or after)
        if evidence.fresh_at is None:
            return Reason.STALE
        made_by = event.created_at or after
        # A later event's delivery shows that the mirror would have had this one's.
        if not after and not (made_by and made_by + OVERLAP < evidence.fresh_at):
            return Reason.NOT_YET_MIRRORED
        if self._is_expired(made_by):
            return Reason.EXPIRED
        if event.id in evidence.handled:
            return Reason.HANDLED
        if self._was_disabled(event.created_at or before, made_by):
            return Reason.DISABLED
        is_usual = not event.type or event.type in evidence.usual_types
        return Reason.NO_DELIVERY if is_usual else Reason.OTHER_TYPE

    def _of_trace(self, trace: Trace, made_at: datetime | None) -> Reason:
        evidence = self.evidence
        if trace.accepted_at:
            if evidence.opened_at and trace.accepted_at < evidence.opened_at:
                return Reason.ACCEPTED_EARLIER
            is_later = evidence.closed_at and trace.accepted_at > evidence.closed_at
            return Reason.ACCEPTED_LATER if is_later else Reason.ACCEPTED
        if evidence.fresh_at is None:
            return Reason.STALE
        if trace.fate is not Fate.STOPPED:
            return Reason.RETRYING if trace.fate is Fate.RETRYING else Reason.UNLISTED
        if self._is_expired(made_at):
            return Reason.EXPIRED
        return Reason.HANDLED if trace.event_id in evidence.handled else Reason.STOPPED

    def _groups(self, every: Iterator[Hole]) -> Iterator[tuple[list[Hole], range]]:
        """Holes, with the places of their strays. Two that could claim one stray go together."""
        group: list[Hole] = []
        strays = range(0)
        for hole in every:
            before, after = self._span(hole)
            own = range(0)
            if before and after:
                times = self.stray_times
                own = range(bisect_left(times, before), bisect_right(times, after))
            if own and strays and own.start < strays.stop:
                group.append(hole)
                strays = range(min(strays.start, own.start), max(strays.stop, own.stop))
                continue
            if group:
                yield group, strays
            group, strays = [hole], own
        if group:
            yield group, strays

    def _of_group(self, group: list[Hole], strays: list[tuple[datetime, str]]) -> Iterator[Gap]:
        reasons = [self._of_trace(self.evidence.traces[pk], time) for time, pk in strays]
        is_one_each = len(strays) == sum(last - first + 1 for first, last in group)
        is_in_order = all(
            earlier[0] < later[0] or one is other
            for (earlier, one), (later, other) in pairwise(zip(strays, reasons, strict=True))
        )
        if is_one_each and is_in_order and self.evidence.fresh_at:
            sequences = (each for first, last in group for each in range(first, last + 1))
            for sequence, (time, pk), reason in zip(sequences, strays, reasons, strict=True):
                yield Gap(sequence, sequence, reason, time, (pk,), is_by_time=True)
            return
        stopped = [
            pk for (_, pk), why in zip(strays, reasons, strict=True) if why is Reason.STOPPED
        ]
        for hole in group:
            # That one of them needs a resend is certain only if they can belong nowhere else.
            if stopped and len(group) == 1 and len(strays) <= hole[1] - hole[0] + 1:
                reason, named = Reason.PARTLY_STOPPED, stopped
            else:
                reason, named = (
                    self._of_hole(hole, reasons),
                    [pk for _, pk in strays[:EVENTS_NAMED]],
                )
            at = self._span(hole)[0] or self.evidence.received.get(hole[0] - 1)
            yield Gap(*hole, reason, at, tuple(named[:EVENTS_NAMED]), is_by_time=bool(named))

    def _of_hole(self, hole: Hole, strays: Sequence[Reason]) -> Reason:
        """For sequences that can't be tied to deliveries one by one."""
        if self.evidence.fresh_at is None:
            return Reason.STALE
        made_by = self._made_by(hole)
        if self._is_expired(made_by) and all(reason is Reason.EXPIRED for reason in strays):
            return Reason.EXPIRED
        if hole in self.evidence.fetched.skipped and not strays:
            is_old = made_by and self.now - made_by > LOST_AFTER
            return Reason.LOST if is_old else Reason.NOT_YET_LOST
        return Reason.MAYBE_DISABLED if self._was_disabled(*self._span(hole)) else Reason.UNMATCHED

    def _span(self, hole: Hole) -> tuple[datetime | None, datetime | None]:
        """When the nearest deliveries on either side were made."""
        before, after = bisect_left(self.dated, hole[0]), bisect_right(self.dated, hole[1])
        return (
            self.evidence.dated[self.dated[before - 1]] if before else None,
            self.evidence.dated[self.dated[after]] if after < len(self.dated) else None,
        )

    def _made_by(self, hole: Hole) -> datetime | None:
        """No event in it is newer than the one that follows it."""
        following = self.evidence.fetched.events.get(hole[1] + 1)
        received = self.evidence.received.get(hole[1] + 1)
        bounds = [following.created_at if following else None, received and received + ZONE_DOUBT]
        return min(filter(None, [self._span(hole)[1], *bounds]), default=None)

    def _is_expired(self, made_by: datetime | None) -> bool:
        return made_by is not None and made_by + RESEND_WINDOW <= self.now

    def _was_disabled(self, start: datetime | None, end: datetime | None) -> bool:
        return start is not None and any(
            blind.start - EVENT_LEAD <= (end or self.now) and (not blind.end or start < blind.end)
            for blind in self.evidence.blind
        )
