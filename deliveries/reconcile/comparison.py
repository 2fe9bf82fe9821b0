"""Holding an inbox against the mirror of its endpoint, both ways."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from deliveries.models import Delivery, Endpoint, Status
from deliveries.reconcile.fetched import Fetched
from deliveries.reconcile.inbox import Inbox
from deliveries.reconcile.report import Disagreement, Mismatch, Remark, Report, Summary, total
from deliveries.reconcile.verdicts import Evidence, Fate, Trace, judge
from deliveries.replays import blind
from gateway.models import Feed, SetAside
from gateway.schemas import dig

BATCH = 5000
_COLUMNS = ("status", "is_unlisted", "resend", "created_at", "last_attempt_at")


def compare(endpoint: Endpoint, inbox: Inbox, fetched: Fetched | None, now: datetime) -> Report:
    return _Comparison(endpoint, inbox, fetched, now).report()


class _Comparison:
    def __init__(
        self, endpoint: Endpoint, inbox: Inbox, fetched: Fetched | None, now: datetime
    ) -> None:
        self.endpoint = endpoint
        self.inbox = inbox
        self.events_given = len(fetched.events) if fetched else None
        self.fetched = fetched or Fetched()
        self.now = now
        # Read first, so that a pass which ends while we work can't vouch for what we read before.
        feed = Feed.objects.filter(pk=endpoint.feed_key).exclude(complete_since=None).first()
        self.fresh_at = feed.fresh_at if feed and not feed.is_stale(now) else None
        self.dated: dict[int, datetime] = {}
        self.mismatches: list[Mismatch] = []
        self.mirrored = 0
        self.opened_at: datetime | None = None
        self.closed_at: datetime | None = None

    def report(self) -> Report:
        self._tie_sequences()
        sequences = sorted(self.inbox.event_ids)
        self._follow_inbox()
        start, end = min(self.dated.values(), default=None), max(self.dated.values(), default=None)
        traces = self._follow_the_rest(range(sequences[0], sequences[-1]), start, end)
        types = self.endpoint.tallies.filter(deliveries__gt=0).values_list("event_type", flat=True)
        evidence = Evidence(
            sequences=sequences,
            received=self.inbox.received,
            fetched=self.fetched,
            dated=self.dated,
            traces=traces,
            handled=set(self.endpoint.marks.values_list("event_id", flat=True)),
            opened_at=self.opened_at,
            closed_at=self.closed_at,
            blind=blind.gaps(self.endpoint, self.now),
            usual_types={*types, *settings.MONEY_EVENT_TYPES},
            fresh_at=self.fresh_at,
        )
        gaps = judge(evidence, self.now)
        self.mismatches.sort(key=lambda each: (each.kind, each.at or self.now, each.event_id))
        summary = Summary(
            rows=len(self.inbox.sequences),
            first=sequences[0],
            last=sequences[-1],
            start=start or min(self.inbox.received.values(), default=None),
            end=end or max(self.inbox.received.values(), default=None),
            events_given=self.events_given,
            is_mirror_reliable=self.fresh_at is not None,
            remarks=[*self.inbox.remarks.values(), *self._remarks(end)],
            gaps=total((gap.reason, 1) for gap in gaps),
            sequences=total((gap.reason, gap.size) for gap in gaps),
            mismatches=total((mismatch.kind, 1) for mismatch in self.mismatches),
        )
        return Report(summary, gaps, self.mismatches)

    def _tie_sequences(self) -> None:
        """The events fill in a sequence that the inbox left blank, and must agree with the rest."""
        inbox = self.inbox
        for event in self.fetched.events.values():
            is_shared = event.id in inbox.sequences or event.sequence in inbox.event_ids
            if is_shared and not inbox.add(event.id, event.sequence):
                raise ValidationError(
                    _(
                        "The two files disagree about sequence %d. Check that both are from the "
                        "same account, and both live or both test."
                    )
                    % event.sequence
                )

    def _follow_inbox(self) -> None:
        for trace in self._traces(self.inbox.sequences):
            self.mirrored += 1
            if trace.fate is Fate.STOPPED:
                self.mismatches.append(Mismatch(trace.event_id, Disagreement.PRESENT, trace.since))
            # An id with no sequence was put there by hand, and says nothing of the file's period.
            if (sequence := self.inbox.sequences[trace.event_id]) is None:
                continue
            if trace.since:
                self.dated[sequence] = trace.since
            if came_at := trace.accepted_at or trace.since:
                self.opened_at = min(came_at, self.opened_at or came_at)
                self.closed_at = max(came_at, self.closed_at or came_at)

    def _follow_the_rest(
        self, between: range, start: datetime | None, end: datetime | None
    ) -> dict[str, Trace]:
        """The events that the inbox lacks: those fetched for its gaps, and those of its period."""
        named = {
            event.id: sequence
            for sequence, event in self.fetched.events.items()
            if sequence in between and sequence not in self.inbox.event_ids
        }
        # An event that timed out is in the inbox long before it is accepted, so the file is known
        # to reach a late acceptance only if its own times say so too.
        last_received = max(self.inbox.received.values(), default=None)
        until = end
        if end and last_received and self.closed_at:
            until = max(end, min(last_received, self.closed_at))
        wanted = set(named)
        if start and self.opened_at:
            rows = self.endpoint.deliveries
            made = rows.filter(created_at__range=(start, end))
            accepted = rows.filter(
                status=Status.DELIVERED, last_attempt_at__range=(self.opened_at, until)
            )
            for found in (made, accepted):
                ids = found.values_list("event_id", flat=True).iterator(BATCH)
                wanted.update(pk for pk in ids if pk not in self.inbox.sequences)
        traces = {trace.event_id: trace for trace in self._traces(wanted)}
        for trace in traces.values():
            if trace.since and trace.event_id in named:
                self.dated[named[trace.event_id]] = trace.since
            if trace.accepted_at and trace.accepted_at >= (self.opened_at or trace.accepted_at):
                self.mismatches.append(Mismatch(trace.event_id, Disagreement.ABSENT, trace.since))
        return traces | {
            pk: Trace(pk, Fate.UNLISTED)
            for pk in self._set_aside()
            if pk in named and not (pk in traces and traces[pk].accepted_at)
        }

    def _traces(self, event_ids: Iterable[str]) -> Iterator[Trace]:
        ids = iter(event_ids)
        while batch := list(islice(ids, BATCH)):
            by_event = defaultdict(list)
            # Given the endpoint too, SQLite would walk that index instead of the events'.
            rows = Delivery.objects.filter(event_id__in=batch)
            for endpoint_id, event_id, *row in rows.values_list("endpoint", "event_id", *_COLUMNS):
                if endpoint_id == self.endpoint.pk:
                    by_event[event_id].append(row)
            yield from map(_trace, by_event, by_event.values())

    def _set_aside(self) -> list[str]:
        records = SetAside.objects.filter(feed=self.endpoint.feed_key)
        bodies = records.values_list("body", flat=True)
        return [str(dig(json.loads(body), "event_id")) for body in bodies.iterator()]

    def _remarks(self, end: datetime | None) -> Iterator[Remark]:
        if strangers := len(self.inbox.sequences) - self.mirrored:
            yield Remark(Remark.Kind.NOT_MIRRORED, strangers)
        if end and (later := self.endpoint.waiting.unhandled().filter(since__gt=end).count()):
            yield Remark(Remark.Kind.WAITING_LATER, later)


def _trace(event_id: str, rows: list[list[Any]]) -> Trace:
    """A resend is a row of its own, so the best that became of any row is the event's fate."""
    trace = Trace(event_id, Fate.STOPPED)
    for status, is_unlisted, is_resend, created_at, last_attempt_at in rows:
        if not is_resend:
            trace.since = min(created_at, trace.since or created_at)
        if status == Status.DELIVERED:
            at = last_attempt_at or created_at
            trace.fate, trace.accepted_at = Fate.ACCEPTED, min(at, trace.accepted_at or at)
        elif status == Status.PENDING and trace.fate in (Fate.STOPPED, Fate.UNLISTED):
            trace.fate = Fate.UNLISTED if is_unlisted else Fate.RETRYING
    return trace
