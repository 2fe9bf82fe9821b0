"""The verdict on each missing sequence. Nothing here reads the database.

A delivery does not carry its sequence. The gateway's events tie the two together; without them, a
gap is tied to the deliveries that were made between its neighbours' and are not in the inbox.
"""

import heapq
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, pairwise
from operator import attrgetter

from deliveries.reconcile.compact import Packed, Timeline
from deliveries.reconcile.fetched import Event, Fetched, Hole, holes
from deliveries.reconcile.report import EVENTS_NAMED, Gap, Reason, joined
from deliveries.reconcile.traces import Fate, Trace
from deliveries.replays import planning
from deliveries.schedule import EVENT_LEAD, RESEND_WINDOW
from gateway.catch_up import OVERLAP

# The gateway takes a report of a loss only once the gap is this old.
LOST_AFTER = timedelta(days=4)
# A received time may have been written in any time zone.
ZONE_DOUBT = timedelta(days=1)

# An event that the inbox lacks, with what the mirror knows of it.
Named = tuple[Event, Trace | None]


class Strays:
    """The deliveries of events that have no known sequence, in the order they were made."""

    def __init__(self, traces: Packed[Trace]) -> None:
        traces.sort(key=attrgetter("since", "event_id"))
        self._traces = traces
        self._times = array("d", (trace.since.timestamp() for trace in traces if trace.since))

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
    named: Collection[Named]  # between the inbox's first and last, by sequence
    strays: Strays
    handled: Collection[str] = ()
    opened_at: datetime | None = None  # when the first and last of the inbox's events came in
    closed_at: datetime | None = None
    blind: Sequence[planning.Gap] = ()
    usual_types: Collection[str] = ()
    fresh_at: datetime | None = None  # None unless the mirror is complete and fresh


def judge(evidence: Evidence, now: datetime) -> Iterator[Gap]:
    """Every sequence between the inbox's first and last that it lacks, each in exactly one gap."""
    return joined(_Judge(evidence, now).gaps(), key=attrgetter("reason"))


class _Judge:
    def __init__(self, evidence: Evidence, now: datetime) -> None:
        self.evidence = evidence
        self.now = now

    def gaps(self) -> Iterator[Gap]:
        return heapq.merge(self._named_gaps(), self._unnamed_gaps(), key=attrgetter("first"))

    def _named_gaps(self) -> Iterator[Gap]:
        for event, trace in self.evidence.named:
            at = event.created_at or self.evidence.dated.get(event.sequence)
            yield Gap(event.sequence, event.sequence, self._of_event(event, trace), at, (event.id,))

    def _unnamed_gaps(self) -> Iterator[Gap]:
        named = (event.sequence for event, _ in self.evidence.named)
        for group, strays in self._groups(holes(heapq.merge(self.evidence.received, named))):
            yield from self._of_group(group, strays)

    def _of_event(self, event: Event, trace: Trace | None) -> Reason:
        evidence = self.evidence
        before, after = evidence.dated.around(event.sequence, event.sequence)
        if trace:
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

    def _groups(self, every: Iterator[Hole]) -> Iterator[tuple[Packed[Hole], range]]:
        """Holes, with the places of their strays. Two that could claim one stray go together."""
        group, strays = Packed[Hole](Hole), range(0)
        for hole in every:
            own = self.evidence.strays.made_between(*self.evidence.dated.around(*hole))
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

        if len(places) == missing and self.evidence.fresh_at and _is_in_order(judged()):
            sequences = (each for first, last in group for each in range(first, last + 1))
            for each, (trace, reason) in zip(sequences, judged(), strict=True):
                yield Gap(each, each, reason, trace.since, (trace.event_id,), is_by_time=True)
            return
        kinds = set(reasons)
        # That one of them needs a resend is certain only if they can belong nowhere else.
        is_stopped = Reason.STOPPED in kinds and len(group) == 1 and len(places) <= missing
        ids = (trace.event_id for trace, why in judged() if why is Reason.STOPPED or not is_stopped)
        named = tuple(islice(ids, EVENTS_NAMED))
        for hole in group:
            span = self.evidence.dated.around(*hole)
            reason = Reason.PARTLY_STOPPED if is_stopped else self._of_hole(hole, kinds, *span)
            at = span[0] or self.evidence.received.get(hole[0] - 1)
            yield Gap(*hole, reason, at, named, is_by_time=bool(named))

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


def _is_in_order(judged: Iterable[tuple[Trace, Reason]]) -> bool:
    """Deliveries of one instant could be in either order, which matters if their reasons differ."""
    return all(
        earlier.since != later.since or one is other
        for (earlier, one), (later, other) in pairwise(judged)
    )
