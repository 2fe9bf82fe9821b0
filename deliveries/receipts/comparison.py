"""Compares an upload with the mirror of its endpoint, in both directions."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain, groupby
from operator import attrgetter

from django.conf import settings

from db.batching import batched
from db.keyset import in_order
from deliveries.mirror import disables
from deliveries.models import Endpoint, Status
from deliveries.models.reconcile_report import (
    Disagreement,
    Doubt,
    Gap,
    Mismatch,
    MissingEvent,
    Remark,
    Report,
    Summary,
    total,
)
from deliveries.periods import DisabledPeriod
from deliveries.receipts.staging import BATCH, StagedList
from deliveries.receipts.traces import Fate, Trace, traces_of, unsent_to
from deliveries.receipts.upload import Event, Upload
from deliveries.receipts.verdicts import Evidence, Timeline, holes_between, judge
from deliveries.schedule import EVENT_LEAD, RESEND_WINDOW
from gateway.models import Feed, SetAside
from gateway.schemas import dig, is_usable_id


def compare(endpoint: Endpoint, upload: Upload, now: datetime) -> Report:
    """Returns the report, whose findings can be read for as long as the upload is open."""
    return _Comparison(endpoint, upload, now).report()


@dataclass
class _Period:
    start: datetime | None = None
    end: datetime | None = None

    def include(self, time: datetime | None) -> None:
        if time:
            self.start = min(time, self.start or time)
            self.end = max(time, self.end or time)


class _Comparison:
    def __init__(self, endpoint: Endpoint, upload: Upload, now: datetime) -> None:
        self.endpoint = endpoint
        self.upload = upload
        self.now = now
        # Read first, so that a pass which ends meanwhile can't vouch for what was read before it.
        feed = Feed.objects.filter(pk=endpoint.feed_key).exclude(complete_since=None).first()
        self.fresh_at = feed.fresh_at if feed and not feed.is_stale(now) else None
        self.disabled = disables.periods(endpoint, now)
        self.mismatches = StagedList(upload.workspace, "mismatches", Mismatch, self._mismatch_key)

        self.first = self.last = -1  # the inbox's sequences
        self.inbox_count = self.mirrored_count = self.unsequenced_count = self.fetched_count = 0
        self.dated = Timeline()
        self.made = _Period()  # when the original deliveries of the inbox's events were made
        self.arrived = _Period()  # when those events came in, by the mirror
        self.received = _Period()  # when they came in, by the export's own times
        self.confirmed_until: datetime | None = None  # the events file confirms sequences till then
        self._survey()
        # From here on, an event that was not accepted is missing, however the export was pruned.
        starts = [now - RESEND_WINDOW, self.made.start, self.received.start]
        self.horizon = min(filter(None, starts))
        self.unread_records = self._unread_records()

    def report(self) -> Report:
        workspace = self.upload.workspace
        gaps = StagedList(workspace, "gaps", Gap, lambda gap: f"{gap.first:020}")
        events = StagedList(workspace, "missing", MissingEvent)
        for finding in judge(self._evidence(), self.now):
            if isinstance(finding, Gap):
                gaps.append(finding)
            else:
                events.append(finding)
        summary = Summary(
            rows=self.inbox_count,
            first=self.first,
            last=self.last,
            start=self.made.start or self.arrived.start,
            end=self.made.end or self.arrived.end,
            events_given=self.fetched_count if self.upload.has_events_file else None,
            is_mirror_reliable=self.fresh_at is not None,
            remarks=[*self.upload.remarks.values(), *self._remarks()],
            gaps=total(chain(((gap.kind, 1) for gap in gaps), ((each.kind, 1) for each in events))),
            sequences=total((gap.reason, gap.size) for gap in gaps),
            events=total((each.kind, 1) for each in events if not each.may_be_in_gap),
            mismatches=total((mismatch.kind, 1) for mismatch in self.mismatches),
            doubts=list(self._doubts()),
            is_disabled=any(period.end is None for period in self.disabled),
            columns=self.upload.columns,
        )
        return Report(summary=summary, gaps=gaps, events=events, mismatches=self.mismatches)

    def _survey(self) -> None:
        """Looks up each event of the upload in the mirror, to count them and date the export."""
        for events in batched(self.upload.events(), BATCH):
            traces = traces_of(self.endpoint, [event.event_id for event in events])
            for event in events:
                self._survey_event(event, traces.get(event.event_id))
        # An id with no sequence was put in the inbox by hand, and says nothing of the period.
        for ids in batched(self.upload.unsequenced_ids(), BATCH):
            self.unsequenced_count += len(ids)
            traces = traces_of(self.endpoint, ids)
            for event_id in ids:
                self._count_inbox_event(traces.get(event_id))
        if not self.arrived.end:
            self.arrived = self.received
        elif self.made.end:
            # An event that timed out is in the inbox long before it is accepted, so the file is
            # known to reach a late acceptance only if its own times say so too.
            reached = min(self.received.end or self.made.end, self.arrived.end)
            self.arrived.end = max(self.made.end, reached)

    def _survey_event(self, event: Event, trace: Trace | None) -> None:
        if event.replies:
            self.fetched_count += 1
        if trace and trace.since:
            self.dated.append(event.sequence, trace.since)
        if not event.is_in_inbox:
            return
        if not self.inbox_count:
            self.first = event.sequence
        self.last = event.sequence
        self._count_inbox_event(trace)
        self.received.include(event.received_at)
        if trace:
            self.made.include(trace.since)
            self.arrived.include(trace.accepted_at or trace.since)
        if event.is_in_both:
            self.confirmed_until = self.made.end

    def _count_inbox_event(self, trace: Trace | None) -> None:
        self.inbox_count += 1
        if trace:
            self.mirrored_count += 1
            if trace.fate is Fate.STOPPED:
                self.mismatches.append(Mismatch(trace.event_id, Disagreement.PRESENT, trace.since))

    def _evidence(self) -> Evidence:
        strays = StagedList(self.upload.workspace, "strays", Trace, _stray_key)
        strays.extend(chain(self._delivered_strays(), self._unsent_strays()))
        types = self.endpoint.tallies.filter(deliveries__gt=0).values_list("event_type", flat=True)
        return Evidence(
            first=self.first,
            dated=self.dated,
            named=self._named_events() if self.upload.fetched else (),
            holes=holes_between(
                each for each in self.upload.events() if each.sequence >= self.first
            ),
            strays=strays,
            handled=set(self.endpoint.marks.values_list("event_id", flat=True)),
            begins_at=self.made.start,
            opened_at=self.arrived.start,
            closed_at=self.arrived.end,
            disabled=self.disabled,
            usual_types={*types, *settings.MONEY_EVENT_TYPES},
            fresh_at=self.fresh_at,
        )

    def _named_events(self) -> Iterator[tuple[Event, Trace | None]]:
        """Yields each event that only the events file has, with its trace."""
        named = (event for event in self.upload.events() if not event.is_in_inbox)
        for events in batched(named, BATCH):
            traces = self._traces_of([event.event_id for event in events])
            for event in events:
                if trace := traces.get(event.event_id):
                    self._note_if_accepted(trace, is_inside=self.first < event.sequence < self.last)
                yield event, trace

    def _delivered_strays(self) -> Iterator[Trace]:
        """Yields the events that have a delivery to this endpoint, and that neither file has."""
        ids = StagedList(self.upload.workspace, "stray ids", str, key=str)
        for batch in batched(self._mirrored_ids(), BATCH):
            ids.extend(self.upload.lacking(batch))
        start, end = self.made.start, self.made.end
        for batch in batched((event_id for event_id, _ in groupby(ids)), BATCH):
            for trace in self._traces_of(batch).values():
                is_inside = bool(start and end and trace.since and start <= trace.since <= end)
                self._note_if_accepted(trace, is_inside=is_inside)
                yield trace

    def _mirrored_ids(self) -> Iterator[str]:
        """Yields this endpoint's events that the export should hold, some more than once."""
        opened_at = self.arrived.start or self.horizon
        made_from = self.made.start or opened_at
        deliveries = self.endpoint.deliveries.all()
        made_earlier = deliveries.filter(status=Status.DELIVERED).exclude(created_at__gte=made_from)
        for (event_id,) in chain(
            in_order(deliveries, "created_at", made_from, "event_id"),
            in_order(made_earlier, "last_attempt_at", opened_at, "event_id"),
            in_order(self.endpoint.undelivered.all(), "since", self.horizon, "event_id"),
        ):
            yield event_id
        yield from filter(is_usable_id, self.unread_records)

    def _unsent_strays(self) -> Iterator[Trace]:
        """Yields the events that only other endpoints had, and that neither file has."""
        # Before the export, such an event may be older than this endpoint, unless it was disabled.
        periods: list[tuple[datetime, datetime | None]]
        periods = [(self.made.start or self.arrived.start or self.horizon, None)]
        periods += [(each.start - EVENT_LEAD, each.end or self.now) for each in self.disabled]
        by_id = attrgetter("event_id")
        unsent = StagedList(self.upload.workspace, "unsent", Trace, by_id)
        for start, end in periods:
            for traces in batched(unsent_to(self.endpoint, start, end), BATCH):
                lacking = self.upload.lacking(map(by_id, traces)) - self.unread_records
                unsent.extend(trace for trace in traces if trace.event_id in lacking)
        for _, same_event in groupby(unsent, by_id):
            yield min(same_event, key=attrgetter("since"))

    def _traces_of(self, event_ids: Collection[str]) -> dict[str, Trace]:
        """Returns traces in which an unreadable record makes an unaccepted event's fate unknown."""
        traces = traces_of(self.endpoint, event_ids)
        for event_id in self.unread_records.intersection(event_ids):
            trace = traces.setdefault(event_id, Trace(event_id, Fate.UNLISTED))
            if not trace.accepted_at:
                trace.fate = Fate.UNLISTED
        return traces

    def _note_if_accepted(self, trace: Trace, *, is_inside: bool) -> None:
        """Adds a mismatch if an event that the inbox lacks was accepted in the export's period."""
        accepted_at = trace.accepted_at
        if accepted_at is None or accepted_at < (self.arrived.start or accepted_at):
            return
        if is_inside or accepted_at <= (self.arrived.end or accepted_at):
            self.mismatches.append(Mismatch(trace.event_id, Disagreement.ABSENT, trace.since))

    def _mismatch_key(self, mismatch: Mismatch) -> str:
        return f"{mismatch.kind}{_time_key(mismatch.at or self.now)}{mismatch.event_id}"

    def _unread_records(self) -> set[str]:
        """Returns the event id of each record that was set aside, or "" for one that has none."""
        records = SetAside.objects.filter(feed=self.endpoint.feed_key)
        bodies = in_order(records, "first_seen_at", self.horizon, "body")
        return {str(dig(json.loads(body), "event_id") or "") for (body,) in bodies}

    def _doubts(self) -> Iterator[Doubt]:
        if self.fresh_at is None:
            yield Doubt.STALE_MIRROR
        if self.unread_records:
            yield Doubt.UNREAD_RECORDS
        if not all(map(self._is_accounted_for, self.disabled)):
            yield Doubt.DISABLED_PERIOD
        if Remark.Kind.UNREAD_LINES in self.upload.remarks:
            yield Doubt.UNREAD_LINES
        if self.unsequenced_count:
            yield Doubt.NO_SEQUENCE
        if self.mirrored_count < self.inbox_count:
            yield Doubt.NOT_MIRRORED

    def _is_accounted_for(self, period: DisabledPeriod) -> bool:
        """Whether a disabled period is before the export, or has every event shown by a sequence.

        Only the events file can show that the export's sequences are the gateway's own.
        """
        if not (period.end and self.made.start):
            return False
        if period.end < self.made.start:
            return True
        is_confirmed = self.confirmed_until is not None and period.end <= self.confirmed_until
        return self.made.start <= period.start and is_confirmed

    def _remarks(self) -> Iterator[Remark]:
        if not_mirrored := self.inbox_count - self.mirrored_count:
            yield Remark(Remark.Kind.NOT_MIRRORED, not_mirrored)
        if earlier := self.endpoint.undelivered.unhandled().filter(since__lt=self.horizon).count():
            yield Remark(Remark.Kind.EXPIRED_EARLIER, earlier)


def _stray_key(trace: Trace) -> str:
    """Orders strays by time. Those known only by a resend or an unreadable record come last."""
    return _time_key(trace.since or datetime(9999, 1, 1, tzinfo=UTC)) + trace.event_id


def _time_key(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y%m%d%H%M%S%f}"
