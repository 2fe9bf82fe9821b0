"""Holding an inbox against the mirror of its endpoint, both ways."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from django.conf import settings
from django.db.models import Q

from deliveries.models import Endpoint, Status
from deliveries.reconcile.compact import Numbers, Packed, Timeline, fingerprint
from deliveries.reconcile.fetched import Fetched
from deliveries.reconcile.inbox import Inbox
from deliveries.reconcile.report import Disagreement, Gap, Mismatch, Remark, Report, Summary, total
from deliveries.reconcile.traces import BATCH, Fate, Trace, traces_of
from deliveries.reconcile.verdicts import Evidence, Named, Strays, judge
from deliveries.replays import blind
from gateway.batching import batched
from gateway.models import Feed, SetAside
from gateway.schemas import dig


def compare(endpoint: Endpoint, inbox: Inbox, fetched: Fetched | None, now: datetime) -> Report:
    return _Comparison(endpoint, inbox, fetched, now).report()


@dataclass
class _Period:
    start: datetime | None = None
    end: datetime | None = None

    def cover(self, times: Iterable[datetime]) -> None:
        if known := [*times, *filter(None, (self.start, self.end))]:
            self.start, self.end = min(known), max(known)


class _Comparison:
    def __init__(
        self, endpoint: Endpoint, inbox: Inbox, fetched: Fetched | None, now: datetime
    ) -> None:
        self.endpoint = endpoint
        self.inbox = inbox
        self.events_given = fetched.count if fetched else None
        self.fetched = fetched or Fetched()
        self.now = now
        # Read first, so that a pass which ends while we work can't vouch for what we read before.
        feed = Feed.objects.filter(pk=endpoint.feed_key).exclude(complete_since=None).first()
        self.fresh_at = feed.fresh_at if feed and not feed.is_stale(now) else None
        self.between = range(min(inbox.received), max(inbox.received))
        self.dated = Timeline()
        self.mismatches = Packed[Mismatch](Mismatch)
        self.mirrored = 0
        self.made = _Period()  # when the inbox's events had their deliveries made
        self.came = _Period()  # when they came in

    def report(self) -> Report:
        self._follow_inbox()
        gaps = Packed(Gap, judge(self._evidence(), self.now))
        self.mismatches.sort(key=lambda each: (each.kind, each.at or self.now, each.event_id))
        received = self.inbox.received
        summary = Summary(
            rows=len(self.inbox),
            first=self.between.start,
            last=self.between.stop,
            start=self.made.start or received.bound(latest=False),
            end=self.made.end or received.bound(latest=True),
            events_given=self.events_given,
            is_mirror_reliable=self.fresh_at is not None,
            remarks=[*self.inbox.remarks.values(), *self._remarks()],
            gaps=total((gap.reason, 1) for gap in gaps),
            sequences=total((gap.reason, gap.size) for gap in gaps),
            mismatches=total((mismatch.kind, 1) for mismatch in self.mismatches),
        )
        return Report(summary, gaps, self.mismatches)

    def _evidence(self) -> Evidence:
        sequences = self._fetched_sequences()
        types = self.endpoint.tallies.filter(deliveries__gt=0).values_list("event_type", flat=True)
        return Evidence(
            received=self.inbox.received,
            fetched=self.fetched,
            dated=self.dated,
            strays=Strays(Packed(Trace, self._follow_period(sequences))),
            named=Packed(Named, self._follow_fetched(sequences)),
            handled=set(self.endpoint.marks.values_list("event_id", flat=True)),
            opened_at=self.came.start,
            closed_at=self.came.end,
            blind=blind.gaps(self.endpoint, self.now),
            usual_types={*types, *settings.MONEY_EVENT_TYPES},
            fresh_at=self.fresh_at,
        )

    def _follow_inbox(self) -> None:
        for batch in map(dict, batched(self.inbox.events(), BATCH)):
            dated, came = {}, []
            for event_id, trace in traces_of(self.endpoint, batch).items():
                self.mirrored += 1
                if trace.fate is Fate.STOPPED:
                    self.mismatches.append(Mismatch(event_id, Disagreement.PRESENT, trace.since))
                # An id with no sequence was put there by hand, and says nothing of the period.
                if (sequence := batch[event_id]) is None:
                    continue
                if trace.since:
                    dated[sequence] = trace.since
                if came_at := trace.accepted_at or trace.since:
                    came.append(came_at)
            self.made.cover(dated.values())
            self.came.cover(came)
            for sequence, time in dated.items():
                # With a dated neighbour on each side, it is not the nearest to any gap.
                if sequence - 1 not in dated or sequence + 1 not in dated:
                    self.dated.add(sequence, time)

    def _fetched_sequences(self) -> Numbers:
        """By the fingerprints of their ids. An id with several has the last that is in a gap."""
        sequences = Numbers()
        for event in self.fetched.events:
            is_in_gap = event.sequence in self.between
            sequences.put(fingerprint(event.id), event.sequence, replace=is_in_gap)
        return sequences

    def _follow_fetched(self, sequences: Numbers) -> Iterator[Named]:
        """Takes the events out of `fetched`, since there is no room to hold them twice."""
        set_aside = self._set_aside()
        events = (event for event in self.fetched.events.drain() if event.sequence in self.between)
        for batch in batched(events, BATCH):
            traces = traces_of(self.endpoint, [event.id for event in batch])
            for event in batch:
                trace = traces.get(event.id)
                if trace and sequences.get(fingerprint(event.id)) == event.sequence:
                    self._note_if_accepted(trace)
                    if trace.since:
                        self.dated.add(event.sequence, trace.since)
                if event.id in set_aside and not (trace and trace.accepted_at):
                    trace = Trace(event.id, Fate.UNLISTED)
                yield event, trace

    def _follow_period(self, sequences: Numbers) -> Iterator[Trace]:
        """Gives the strays: events of the inbox's period that neither file has."""
        ids = Packed[str](str)
        for event_id in self._ids_of_period():
            if event_id not in self.inbox:
                sequence = sequences.get(fingerprint(event_id))
                if sequence is None or sequence not in self.between:
                    ids.append(event_id)
        ids.sort(key=str)
        for batch in batched((event_id for event_id, _ in groupby(ids.drain())), BATCH):
            for event_id, trace in traces_of(self.endpoint, batch).items():
                self._note_if_accepted(trace)
                if trace.since and fingerprint(event_id) not in sequences:
                    yield trace

    def _ids_of_period(self) -> Iterator[str]:
        if not (self.made.start and self.made.end and self.came.end):
            return
        # An event that timed out is in the inbox long before it is accepted, so the file is known
        # to reach a late acceptance only if its own times say so too.
        until = self.made.end
        if last_received := self.inbox.received.bound(latest=True):
            until = max(until, min(last_received, self.came.end))
        rows = self.endpoint.deliveries
        made_then = Q(created_at__range=(self.made.start, self.made.end))
        accepted_then = Q(status=Status.DELIVERED, last_attempt_at__range=(self.came.start, until))
        # Two queries, so that each has its own index.
        for found in (rows.filter(made_then), rows.filter(accepted_then, ~made_then)):
            yield from found.values_list("event_id", flat=True).iterator(BATCH)

    def _note_if_accepted(self, trace: Trace) -> None:
        """For an event that the inbox lacks."""
        if trace.accepted_at and trace.accepted_at >= (self.came.start or trace.accepted_at):
            self.mismatches.append(Mismatch(trace.event_id, Disagreement.ABSENT, trace.since))

    def _set_aside(self) -> set[str]:
        records = SetAside.objects.filter(feed=self.endpoint.feed_key)
        bodies = records.values_list("body", flat=True)
        return {str(dig(json.loads(body), "event_id")) for body in bodies.iterator()}

    def _remarks(self) -> Iterator[Remark]:
        end = self.made.end
        if strangers := len(self.inbox) - self.mirrored:
            yield Remark(Remark.Kind.NOT_MIRRORED, strangers)
        if end and (later := self.endpoint.waiting.unhandled().filter(since__gt=end).count()):
            yield Remark(Remark.Kind.WAITING_LATER, later)
