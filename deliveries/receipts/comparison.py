"""Holding an inbox against the mirror of its endpoint, both ways."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, groupby

from django.conf import settings
from django.db.models import Q

from db.batching import batched
from deliveries.mirror import disables
from deliveries.models import Endpoint, Status
from deliveries.models.reconcile_report import (
    Disagreement,
    Doubt,
    Mismatch,
    Remark,
    Report,
    Summary,
    total,
)
from deliveries.receipts.compact import Numbers, Packed, Timeline, fingerprint
from deliveries.receipts.fetched import Fetched
from deliveries.receipts.inbox import Inbox
from deliveries.receipts.traces import BATCH, Fate, Trace, traces_of, unsent_to
from deliveries.receipts.verdicts import Evidence, Named, Strays, judge
from deliveries.schedule import EVENT_LEAD, RESEND_WINDOW
from gateway.models import Feed, SetAside
from gateway.schemas import dig, is_usable_id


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
        self.first, self.last = min(inbox.received), max(inbox.received)
        self.disabled = disables.periods(endpoint, now)
        self.dated = Timeline()
        self.mismatches = Packed[Mismatch](Mismatch)
        self.mirrored = self.unsequenced = 0
        self.made = _Period()  # when the inbox's events had their deliveries made
        self.came = _Period()  # when they came in
        self.vouched = _Period()  # the part of `made` whose sequences the events file bears out
        self._follow_inbox()
        first_received = inbox.received.bound(latest=False)
        # From here on, whatever was not accepted is missing, however the export was pruned.
        self.horizon = min(filter(None, [now - RESEND_WINDOW, self.made.start, first_received]))
        self.unread_records = self._unread_records()

    def report(self) -> Report:
        gaps, events = judge(self._evidence(), self.now)
        self.mismatches.sort(key=lambda each: (each.kind, each.at or self.now, each.event_id))
        summary = Summary(
            rows=len(self.inbox),
            first=self.first,
            last=self.last,
            start=self.made.start or self.came.start,
            end=self.made.end or self.came.end,
            events_given=self.events_given,
            is_mirror_reliable=self.fresh_at is not None,
            remarks=[*self.inbox.remarks.values(), *self._remarks()],
            gaps=total(chain(((gap.kind, 1) for gap in gaps), ((each.kind, 1) for each in events))),
            sequences=total((gap.reason, gap.size) for gap in gaps),
            events=total((each.kind, 1) for each in events if not each.may_be_in_gap),
            mismatches=total((mismatch.kind, 1) for mismatch in self.mismatches),
            doubts=list(self._doubts()),
            is_disabled=any(period.end is None for period in self.disabled),
            columns=self.inbox.columns,
        )
        return Report(summary=summary, gaps=gaps, events=events, mismatches=self.mismatches)

    def _evidence(self) -> Evidence:
        sequences = Numbers()  # of the events file, by the fingerprints of their ids
        for event in self.fetched.events:
            sequences.put(fingerprint(event.id), event.sequence)
        types = self.endpoint.tallies.filter(deliveries__gt=0).values_list("event_type", flat=True)
        return Evidence(
            received=self.inbox.received,
            fetched=self.fetched,
            dated=self.dated,
            strays=Strays(self._strays(sequences)),
            named=Packed(Named, self._follow_fetched(sequences)),
            handled=set(self.endpoint.marks.values_list("event_id", flat=True)),
            begins_at=self.made.start,
            opened_at=self.came.start,
            closed_at=self.came.end,
            blind=self.disabled,
            usual_types={*types, *settings.MONEY_EVENT_TYPES},
            fresh_at=self.fresh_at,
        )

    def _follow_inbox(self) -> None:
        for batch in map(dict, batched(self.inbox.events(), BATCH)):
            self.unsequenced += list(batch.values()).count(None)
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
            self.vouched.cover(at for each, at in dated.items() if each <= self.fetched.last_shared)
            for sequence, time in dated.items():
                # With a dated neighbour on each side, it is not the nearest to any gap.
                if sequence - 1 not in dated or sequence + 1 not in dated:
                    self.dated.add(sequence, time)
        self._bound_by_received_times()

    def _bound_by_received_times(self) -> None:
        first, last = (self.inbox.received.bound(latest=latest) for latest in (False, True))
        if not self.came.end:
            self.came = _Period(first, last)
        elif self.made.end:
            # An event that timed out is in the inbox long before it is accepted, so the file is
            # known to reach a late acceptance only if its own times say so too.
            self.came.end = max(self.made.end, min(last or self.made.end, self.came.end))

    def _follow_fetched(self, sequences: Numbers) -> Iterator[Named]:
        """Takes the events out of `fetched`, since there is no room to hold them twice."""
        for batch in batched(self.fetched.events.drain(), BATCH):
            traces = self._traces_of([event.id for event in batch])
            for event in batch:
                trace = traces.get(event.id)
                if trace and sequences.get(fingerprint(event.id)) == event.sequence:
                    self._note_if_accepted(trace, is_inside=self.first < event.sequence < self.last)
                    if trace.since:
                        self.dated.add(event.sequence, trace.since)
                yield event, trace

    def _strays(self, sequences: Numbers) -> Iterator[Trace]:
        """The events that the mirror has and neither file does."""

        def is_stray(event_id: str) -> bool:
            return event_id not in self.inbox and fingerprint(event_id) not in sequences

        ids = Packed(str, filter(is_stray, self._mirrored_ids()))
        ids.sort(key=str)
        start, end = self.made.start, self.made.end
        for batch in batched((event_id for event_id, _ in groupby(ids.drain())), BATCH):
            for trace in self._traces_of(batch).values():
                is_inside = bool(start and end and trace.since and start <= trace.since <= end)
                self._note_if_accepted(trace, is_inside=is_inside)
                yield trace
        # Before the export, an event that only others had may be older than this endpoint.
        when = Q(created_at__gte=start or self.came.start or self.horizon)
        for period in self.disabled:
            when |= Q(created_at__range=(period.start - EVENT_LEAD, period.end or self.now))
        for trace in unsent_to(self.endpoint, when):
            if is_stray(trace.event_id) and trace.event_id not in self.unread_records:
                yield trace

    def _mirrored_ids(self) -> Iterator[str]:
        """This endpoint's events that the export should hold, some of them more than once."""
        rows = self.endpoint.deliveries
        opened_at = self.came.start or self.horizon
        made_since = Q(created_at__gte=self.made.start or opened_at)
        accepted_since = Q(status=Status.DELIVERED, last_attempt_at__gte=opened_at)
        waiting = self.endpoint.waiting.filter(since__gte=self.horizon)
        # Separate queries, so that each has its own index.
        for found in (rows.filter(made_since), rows.filter(accepted_since, ~made_since), waiting):
            yield from found.values_list("event_id", flat=True).iterator(BATCH)
        yield from filter(is_usable_id, self.unread_records)

    def _traces_of(self, event_ids: Collection[str]) -> dict[str, Trace]:
        """Unless it was accepted, an event with an unreadable record has no known fate."""
        traces = traces_of(self.endpoint, event_ids)
        for event_id in self.unread_records.intersection(event_ids):
            trace = traces.setdefault(event_id, Trace(event_id, Fate.UNLISTED))
            if not trace.accepted_at:
                trace.fate = Fate.UNLISTED
        return traces

    def _note_if_accepted(self, trace: Trace, *, is_inside: bool) -> None:
        """For an event that the inbox lacks. One past its end may just be newer than the export."""
        at = trace.accepted_at
        if at is None or at < (self.came.start or at):
            return
        if is_inside or at <= (self.came.end or at):
            self.mismatches.append(Mismatch(trace.event_id, Disagreement.ABSENT, trace.since))

    def _unread_records(self) -> set[str]:
        """The event id of each record that was set aside, which is empty if it has none."""
        records = SetAside.objects.filter(
            feed=self.endpoint.feed_key, first_seen_at__gte=self.horizon
        )
        bodies = records.values_list("body", flat=True)
        return {str(dig(json.loads(body), "event_id") or "") for body in bodies.iterator()}

    def _doubts(self) -> Iterator[Doubt]:
        if self.fresh_at is None:
            yield Doubt.STALE_MIRROR
        if self.unread_records:
            yield Doubt.UNREAD_RECORDS
        if not all(self._is_accounted_for(period.start, period.end) for period in self.disabled):
            yield Doubt.DISABLED_PERIOD
        if Remark.Kind.UNREAD_LINES in self.inbox.remarks:
            yield Doubt.UNREAD_LINES
        if self.unsequenced:
            yield Doubt.NO_SEQUENCE
        if self.mirrored < len(self.inbox):
            yield Doubt.NOT_MIRRORED

    def _is_accounted_for(self, start: datetime, end: datetime | None) -> bool:
        """Whether a disabled period is before the export, or has every event shown by a sequence.

        Only the events file can show that the export's sequences are the gateway's own.
        """
        if not (end and self.made.start):
            return False
        if end < self.made.start:
            return True
        return self.made.start <= start and self.vouched.end is not None and end <= self.vouched.end

    def _remarks(self) -> Iterator[Remark]:
        if strangers := len(self.inbox) - self.mirrored:
            yield Remark(Remark.Kind.NOT_MIRRORED, strangers)
        if earlier := self.endpoint.waiting.unhandled().filter(since__lt=self.horizon).count():
            yield Remark(Remark.Kind.EXPIRED_EARLIER, earlier)
