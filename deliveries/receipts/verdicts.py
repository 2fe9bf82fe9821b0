"""The verdict on each missing sequence and event. Nothing here reads the database.

A delivery does not carry its sequence. The gateway's events tie the two together; without them, a
gap is tied to the deliveries that were made between its neighbours' and are not in the inbox. Any
event that can't be tied to a sequence gets a verdict of its own.
"""

import heapq
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum
from itertools import pairwise
from operator import attrgetter

from deliveries.models.reconcile_report import Gap, MissingEvent, Reason
from deliveries.periods import DisabledPeriod
from deliveries.receipts.compact import Packed, Timeline
from deliveries.receipts.fetched import Event, Fetched, Hole, holes
from deliveries.receipts.traces import Fate, Trace
from deliveries.schedule import EVENT_LEAD, RESEND_WINDOW
from gateway.feeds.catch_up import OVERLAP
from gateway.schemas import DISABLE_NOTICE

# The gateway takes a report of a loss only once the gap is this old.
LOST_AFTER = timedelta(days=4)
# A received time may have been written in any time zone.
ZONE_DOUBT = timedelta(days=1)

# An event that the inbox lacks, with what the mirror knows of it.
Named = tuple[Event, Trace | None]


class Strays:
    """Events that the mirror has and neither file does, in the order they were made."""

    def __init__(self, traces: Iterable[Trace]) -> None:
        self._traces = Packed[Trace](Trace)
        self.undated = Packed[Trace](Trace)  # known only by a resend, or an unreadable record
        for trace in traces:
            (self._traces if trace.since else self.undated).append(trace)
        self._traces.sort(key=attrgetter("since", "event_id"))
        self._times = array("d", (trace.since.timestamp() for trace in self._traces if trace.since))

    def __len__(self) -> int:
        return len(self._traces)

    def made_between(self, start: datetime | None, end: datetime | None) -> range:
        if not (start and end and self._times):
            return range(0)
        first = bisect_left(self._times, start.timestamp())
        return range(first, bisect_right(self._times, end.timestamp()))

    def at(self, places: range) -> Iterator[Trace]:
        return map(self._traces.__getitem__, places)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    received: Timeline  # every sequence of the inbox
    fetched: Fetched
    dated: Timeline  # by their original deliveries. Only those nearest to a gap need be here
    named: Collection[Named]  # by sequence
    strays: Strays
    handled: Collection[str] = ()
    begins_at: datetime | None = None  # when the first of the inbox's events was made
    opened_at: datetime | None = None  # when the first and last of them came in
    closed_at: datetime | None = None
    blind: Sequence[DisabledPeriod] = ()
    usual_types: Collection[str] = ()
    fresh_at: datetime | None = None  # None unless the mirror is complete and fresh


def judge(evidence: Evidence, now: datetime) -> tuple[Packed[Gap], Packed[MissingEvent]]:
    """Each sequence that the inbox lacks is in exactly one gap, from its first to the last known.

    An export may be pruned, so before its first only what the handler can't have had is missing.
    """
    verdicts = _Judge(evidence, now)
    gaps = Packed(Gap, verdicts.gaps())
    return gaps, Packed(MissingEvent, verdicts.missing_events())


class _Tie(IntEnum):
    """How a stray stands to the gaps."""

    NONE = 0
    POSSIBLE = 1
    MATCHED = 2


class _Judge:
    def __init__(self, evidence: Evidence, now: datetime) -> None:
        self.evidence = evidence
        self.now = now
        self.first = next(iter(evidence.received))
        self.ties = bytearray(len(evidence.strays))  # by place. Filled in as the gaps are judged
        self.untied_sequences = 0

    def gaps(self) -> Iterator[Gap]:
        return heapq.merge(self._named_gaps(), self._unnamed_gaps(), key=attrgetter("first"))

    def missing_events(self) -> Iterator[MissingEvent]:
        """The strays that no gap names. Call it after the gaps have been judged."""
        strays = self.evidence.strays
        for trace, tie in zip(strays.at(range(len(strays))), self.ties, strict=True):
            if tie != _Tie.MATCHED and (reason := self._of_stray(trace)):
                yield MissingEvent(trace.event_id, reason, trace.since, tie == _Tie.POSSIBLE)
        for number, trace in enumerate(strays.undated):
            if reason := self._of_stray(trace):
                yield MissingEvent(trace.event_id, reason, None, number < self.untied_sequences)

    def _named_gaps(self) -> Iterator[Gap]:
        for event, trace in self.evidence.named:
            reason = self._of_event(event, trace)
            if event.sequence < self.first and _may_be_pruned(reason, trace):
                continue
            at = event.created_at or self.evidence.dated.get(event.sequence)
            yield Gap(event.sequence, event.sequence, reason, at, (event.id,))

    def _unnamed_gaps(self) -> Iterator[Gap]:
        named = (event.sequence for event, _ in self.evidence.named if event.sequence > self.first)
        for group, strays in self._groups(holes(heapq.merge(self.evidence.received, named))):
            yield from self._of_group(group, strays)

    def _of_stray(self, trace: Trace) -> Reason | None:
        """None if it is listed as a disagreement instead, or belongs before the export."""
        reason, begins_at = self._of_trace(trace, trace.since), self.evidence.begins_at
        is_inside = trace.since and begins_at and trace.since > begins_at
        if reason is Reason.ACCEPTED or (reason is Reason.ACCEPTED_EARLIER and not is_inside):
            return None
        return reason

    def _of_event(self, event: Event, trace: Trace | None) -> Reason:
        before, after = self.evidence.dated.around(event.sequence, event.sequence)
        if trace:
            return self._of_trace(trace, event.created_at or trace.since or after)
        made = (event.created_at or before, event.created_at or after)
        return self._of_unsent(event.id, event.type, *made, is_overtaken=after is not None)

    def _of_unsent(
        self,
        event_id: str,
        event_type: str,
        made_from: datetime | None,
        made_by: datetime | None,
        *,
        is_overtaken: bool = False,
    ) -> Reason:
        """For an event with no delivery to this endpoint."""
        evidence = self.evidence
        if evidence.fresh_at is None:
            return Reason.STALE
        # A later event's delivery shows that the mirror would have had this one's.
        if not is_overtaken and not (made_by and made_by + OVERLAP < evidence.fresh_at):
            return Reason.NOT_YET_MIRRORED
        if self._is_expired(made_by):
            return Reason.EXPIRED
        if event_id in evidence.handled:
            return Reason.HANDLED
        if self._was_disabled(made_from, made_by):
            return Reason.DISABLE_NOTICE if event_type == DISABLE_NOTICE else Reason.DISABLED
        is_usual = not event_type or event_type in evidence.usual_types
        return Reason.NO_DELIVERY if is_usual else Reason.OTHER_TYPE

    def _of_trace(self, trace: Trace, made_at: datetime | None) -> Reason:
        evidence = self.evidence
        if trace.fate is Fate.UNSENT:
            return self._of_unsent(trace.event_id, trace.event_type, made_at, made_at)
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

    def _groups(self, every: Iterator[Hole]) -> Iterator[tuple[Packed[Hole], range]]:
        """Holes, with the places of their strays. Two that could claim one stray go together."""
        group, strays = Packed[Hole](Hole), range(0)
        for hole in every:
            before, after = self.evidence.dated.around(*hole)
            until = after or self.evidence.fetched.created.get(hole[1] + 1) or self.now
            own = self.evidence.strays.made_between(before, until)
            if own and strays and own.start < strays.stop:
                group.append(hole)
                strays = range(min(strays.start, own.start), max(strays.stop, own.stop))
                continue
            if group:
                yield group, strays
            group, strays = Packed(Hole, [hole]), own
        if group:
            yield group, strays

    def _of_group(self, group: Packed[Hole], places: range) -> Iterator[Gap]:
        strays, missing = self.evidence.strays, sum(last - first + 1 for first, last in group)
        reasons = [self._of_trace(trace, trace.since) for trace in strays.at(places)]

        def judged() -> Iterator[tuple[Trace, Reason]]:
            return zip(strays.at(places), reasons, strict=True)

        is_matched = len(places) == missing and self.evidence.fresh_at and _is_in_order(judged())
        for place in places[:missing]:
            self.ties[place] = _Tie.MATCHED if is_matched else _Tie.POSSIBLE
        self.untied_sequences += max(missing - len(places), 0)
        if is_matched:
            sequences = (each for first, last in group for each in range(first, last + 1))
            for each, (trace, reason) in zip(sequences, judged(), strict=True):
                yield Gap(each, each, reason, trace.since, (trace.event_id,), is_by_time=True)
            return
        kinds = set(reasons)
        # That one of them needs a resend is certain only if they can belong nowhere else.
        is_stopped = Reason.STOPPED in kinds and len(group) == 1 and len(places) <= missing
        for hole in group:
            span = self.evidence.dated.around(*hole)
            reason = Reason.PARTLY_STOPPED if is_stopped else self._of_hole(hole, kinds, *span)
            at = span[0] or self.evidence.received.get(hole[0] - 1)
            yield Gap(*hole, reason, at)

    def _of_hole(
        self, hole: Hole, strays: set[Reason], before: datetime | None, after: datetime | None
    ) -> Reason:
        """For sequences that can't be tied to deliveries one by one."""
        if self.evidence.fresh_at is None:
            return Reason.STALE
        made_by = self._made_by(hole, after)
        if self._is_expired(made_by) and strays <= {Reason.EXPIRED}:
            return Reason.EXPIRED
        if not strays and self.evidence.fetched.skips(hole):
            is_old = made_by and self.now - made_by > LOST_AFTER
            return Reason.LOST if is_old else Reason.NOT_YET_LOST
        return Reason.MAYBE_DISABLED if self._was_disabled(before, after) else Reason.UNMATCHED

    def _made_by(self, hole: Hole, next_delivery: datetime | None) -> datetime | None:
        """No event in it is newer than the one that follows it."""
        created = self.evidence.fetched.created.get(hole[1] + 1)
        received = self.evidence.received.get(hole[1] + 1)
        bounds = [next_delivery, created, received and received + ZONE_DOUBT]
        return min(filter(None, bounds), default=None)

    def _is_expired(self, made_by: datetime | None) -> bool:
        return made_by is not None and made_by + RESEND_WINDOW <= self.now

    def _was_disabled(self, start: datetime | None, end: datetime | None) -> bool:
        return start is not None and any(
            blind.start - EVENT_LEAD <= (end or self.now) and (not blind.end or start < blind.end)
            for blind in self.evidence.blind
        )


def _may_be_pruned(reason: Reason, trace: Trace | None) -> bool:
    """Whether an event from before the export's first has no sign of being missing."""
    if reason is Reason.EXPIRED:
        return trace is None  # the mirror is pruned too
    return reason in (Reason.ACCEPTED_EARLIER, Reason.OTHER_TYPE, Reason.DISABLE_NOTICE)


def _is_in_order(judged: Iterable[tuple[Trace, Reason]]) -> bool:
    """Deliveries of one instant could be in either order, which matters if their reasons differ."""
    return all(
        earlier.since != later.since or one is other
        for (earlier, one), (later, other) in pairwise(judged)
    )
