"""Gives the verdict on each missing sequence and event. It makes no query of its own.

A delivery does not carry its sequence, so only the events file can tie the two together:

- A *named* event is in the events file and not in the inbox.
- A *hole* is a run of sequences that neither file has.
- A *stray* is an event that the mirror has and neither file does.

A hole is tied to the strays that were made between its neighbours. A stray that can't be tied to
a sequence gets a verdict of its own.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from deliveries.models.reconcile_report import Gap, MissingEvent, Reason
from deliveries.periods import DisabledPeriod
from deliveries.receipts.traces import Fate, Trace
from deliveries.receipts.upload import Event
from deliveries.schedule import EVENT_LEAD, RESEND_WINDOW
from gateway.feeds.catch_up import OVERLAP
from gateway.schemas import DISABLE_NOTICE

# The gateway takes a report of a loss only once the gap is this old.
LOST_AFTER = timedelta(days=4)
# A received time may have been written in any time zone.
MAX_ZONE_ERROR = timedelta(days=1)

# What a stray has in place of a sequence, unless it is matched with one.
OUTSIDE_GAPS = -1
MAYBE_IN_GAP = -2


class Timeline:
    """When each sequence's original delivery was made. Arrays hold a million in 16 MB."""

    def __init__(self) -> None:
        self.sequences = array("q")
        self.times = array("d")

    def append(self, sequence: int, time: datetime) -> None:
        """Adds a sequence, which must be the highest so far."""
        self.sequences.append(sequence)
        self.times.append(time.timestamp())

    def around(self, first: int, last: int) -> tuple[datetime | None, datetime | None]:
        """Returns the times of the nearest sequences before `first` and after `last`."""
        before = bisect_left(self.sequences, first) - 1
        after = bisect_right(self.sequences, last)
        return self._time_at(before), self._time_at(after)

    def _time_at(self, place: int) -> datetime | None:
        is_inside = 0 <= place < len(self.times)
        return datetime.fromtimestamp(self.times[place], UTC) if is_inside else None


@dataclass(frozen=True)
class Hole:
    before: Event
    after: Event

    @property
    def sequences(self) -> range:
        return range(self.before.sequence + 1, self.after.sequence)


def holes_between(events: Iterable[Event]) -> Iterator[Hole]:
    for before, after in pairwise(events):
        if after.sequence > before.sequence + 1:
            yield Hole(before, after)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    first: int  # the inbox's lowest sequence
    dated: Timeline
    named: Iterable[tuple[Event, Trace | None]]
    holes: Iterable[Hole]  # in order, from `first` on
    strays: Collection[Trace]  # in the order they were made, and then those with no date
    handled: Collection[str] = ()
    begins_at: datetime | None = None  # when the first of the inbox's events was made
    opened_at: datetime | None = None  # when the first and last of them came in
    closed_at: datetime | None = None
    disabled: Sequence[DisabledPeriod] = ()
    usual_types: Collection[str] = ()
    fresh_at: datetime | None = None  # None unless the mirror is complete and fresh


def judge(evidence: Evidence, now: datetime) -> Iterator[Gap | MissingEvent]:
    """Yields the findings, in no order. Each sequence that the inbox lacks is in exactly one gap.

    An export may be pruned, so before its first event only what the handler can't have had counts.
    """
    verdicts = _Judge(evidence, now)
    yield from verdicts.of_named_events()
    yield from verdicts.of_holes()
    yield from verdicts.of_strays()


class _Judge:
    def __init__(self, evidence: Evidence, now: datetime) -> None:
        self.evidence = evidence
        self.now = now
        # These three are indexed by a dated stray's place in `evidence.strays`.
        self.times = array("d")
        self.reasons: list[Reason] = []
        self.sequences = array("q")
        for trace in evidence.strays:
            if trace.since:
                self.times.append(trace.since.timestamp())
                self.reasons.append(self._of_trace(trace, trace.since))
                self.sequences.append(OUTSIDE_GAPS)
        self.untied_sequences = 0

    def of_named_events(self) -> Iterator[Gap]:
        for event, trace in self.evidence.named:
            reason = self._of_event(event, trace)
            if event.sequence < self.evidence.first and _may_be_pruned(reason, trace):
                continue
            at = event.created_at or (trace.since if trace else None)
            yield Gap(event.sequence, event.sequence, reason, at, (event.event_id,))

    def of_holes(self) -> Iterator[Gap]:
        """Judges the holes. Neighbouring holes that could claim one stray are judged together."""
        group: list[Hole] = []
        places = range(0)
        for hole in self.evidence.holes:
            own = self._strays_within(hole)
            if own and places and own.start < places.stop:
                group.append(hole)
                places = range(min(places.start, own.start), max(places.stop, own.stop))
            else:
                yield from self._of_group(group, places)
                group, places = [hole], own
        yield from self._of_group(group, places)

    def of_strays(self) -> Iterator[Gap | MissingEvent]:
        """Judges the strays. Call it after `of_holes`, which ties them to sequences."""
        for place, trace in enumerate(self.evidence.strays):
            if trace.since:
                sequence = self.sequences[place]
            elif place - len(self.times) < self.untied_sequences:
                sequence = MAYBE_IN_GAP
            else:
                sequence = OUTSIDE_GAPS
            if sequence >= 0:
                ids = (trace.event_id,)
                yield Gap(
                    sequence, sequence, self.reasons[place], trace.since, ids, is_by_time=True
                )
            elif reason := self._of_stray(trace):
                yield MissingEvent(trace.event_id, reason, trace.since, sequence == MAYBE_IN_GAP)

    def _of_stray(self, trace: Trace) -> Reason | None:
        """Returns None for a stray that is listed as a mismatch, or belongs before the export."""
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
        return self._of_unsent(event.event_id, event.type, *made, is_overtaken=after is not None)

    def _of_unsent(
        self,
        event_id: str,
        event_type: str,
        made_from: datetime | None,
        made_by: datetime | None,
        *,
        is_overtaken: bool = False,
    ) -> Reason:
        """Returns the reason for an event that has no delivery to this endpoint."""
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

    def _around(self, hole: Hole) -> tuple[datetime | None, datetime | None]:
        return self.evidence.dated.around(hole.sequences[0], hole.sequences[-1])

    def _strays_within(self, hole: Hole) -> range:
        """Returns the places of the strays that were made between the hole's neighbours."""
        before, after = self._around(hole)
        if before is None:
            return range(0)
        until = after or hole.after.created_at or self.now
        first = bisect_left(self.times, before.timestamp())
        return range(first, bisect_right(self.times, until.timestamp()))

    def _of_group(self, group: list[Hole], places: range) -> Iterator[Gap]:
        """Matches the holes' sequences with the strays one by one, or else judges each hole."""
        missing = sum(len(hole.sequences) for hole in group)
        if len(places) == missing and self.evidence.fresh_at and self._can_match(places):
            sequences = (sequence for hole in group for sequence in hole.sequences)
            for place, sequence in zip(places, sequences, strict=True):
                self.sequences[place] = sequence
            return
        for place in places[:missing]:
            if self.sequences[place] == OUTSIDE_GAPS:
                self.sequences[place] = MAYBE_IN_GAP
        self.untied_sequences += max(missing - len(places), 0)
        reasons = {self.reasons[place] for place in places}
        # That a stray in the hole needs a resend is certain only if it can belong nowhere else.
        is_stopped = Reason.STOPPED in reasons and len(group) == 1 and len(places) <= missing
        for hole in group:
            reason = Reason.PARTLY_STOPPED if is_stopped else self._of_hole(hole, reasons)
            at = self._around(hole)[0] or hole.before.received_at
            yield Gap(hole.sequences[0], hole.sequences[-1], reason, at)

    def _can_match(self, places: range) -> bool:
        """Whether these strays are free, and in an order that is certain wherever it matters."""
        if any(self.sequences[place] >= 0 for place in places):
            return False
        # Deliveries of one instant could be in either order.
        return not any(
            self.times[one] == self.times[other] and self.reasons[one] is not self.reasons[other]
            for one, other in pairwise(places)
        )

    def _of_hole(self, hole: Hole, stray_reasons: set[Reason]) -> Reason:
        """Returns the reason for sequences that can't be tied to deliveries one by one."""
        if self.evidence.fresh_at is None:
            return Reason.STALE
        before, after = self._around(hole)
        # No event in the hole is newer than the event that follows it.
        received_at = hole.after.received_at
        bounds = [after, hole.after.created_at, received_at and received_at + MAX_ZONE_ERROR]
        made_by = min(filter(None, bounds), default=None)
        if self._is_expired(made_by) and stray_reasons <= {Reason.EXPIRED}:
            return Reason.EXPIRED
        # Two replies say nothing of what lies between them, which may be a missing page.
        is_skipped_by_one_reply = bool(hole.before.replies & hole.after.replies)
        if is_skipped_by_one_reply and not stray_reasons:
            is_old = made_by and self.now - made_by > LOST_AFTER
            return Reason.LOST if is_old else Reason.NOT_YET_LOST
        return Reason.MAYBE_DISABLED if self._was_disabled(before, after) else Reason.UNMATCHED

    def _is_expired(self, made_by: datetime | None) -> bool:
        return made_by is not None and made_by + RESEND_WINDOW <= self.now

    def _was_disabled(self, start: datetime | None, end: datetime | None) -> bool:
        if start is None:
            return False
        for period in self.evidence.disabled:
            had_begun = period.start - EVENT_LEAD <= (end or self.now)
            had_ended = period.end is not None and period.end <= start
            if had_begun and not had_ended:
                return True
        return False


def _may_be_pruned(reason: Reason, trace: Trace | None) -> bool:
    """Whether an event from before the export's first has no sign of being missing."""
    if reason is Reason.EXPIRED:
        return trace is None  # the mirror is pruned too
    return reason in (Reason.ACCEPTED_EARLIER, Reason.OTHER_TYPE, Reason.DISABLE_NOTICE)
