"""Everything that Waybill knows about one event, endpoint by endpoint."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TypeVar

from django.conf import settings
from django.db.models import Model

from deliveries.commands import resends
from deliveries.events.verdicts import Verdict, verdict
from deliveries.mirror import disables
from deliveries.models import Command, Delivery, DoubleCredit, Endpoint, HandledMark, Note
from deliveries.schedule import RESEND_WINDOW
from gateway.schemas import DISABLE_NOTICE

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class EndpointHistory:
    endpoint_id: str
    rows: list[Delivery]
    commands: list[Command]
    marks: list[HandledMark]
    verdict: Verdict | None  # None if the endpoint has no delivery of the event


class EventHistory:
    def __init__(self, event_id: str, now: datetime, disabled: Collection[str]) -> None:
        """`disabled` has the ids of the endpoints that are disabled now."""
        self.event_id, self.now, self.disabled = event_id, now, disabled
        self.rows = resends.deliveries_of(event_id)
        self.deadline = resends.deadline_by(self.rows)
        self.commands = self._related(Command, "actor")
        self.marks = self._related(HandledMark, "marked_by", "in_inbox_by")
        self.double_credits = self._related(DoubleCredit, "settled_by")

    @cached_property
    def notes(self) -> list[Note]:
        return self._related(Note, "author")

    @cached_property
    def endpoints(self) -> list[EndpointHistory]:
        """Each endpoint that has or missed the event. Those that accepted it come last."""
        ids = {mark.endpoint_id for mark in self.marks} | {row.endpoint_id for row in self.rows}
        ids |= {pk for pk in settings.GATEWAY_ENDPOINTS.keys() - ids if self._was_missed_by(pk)}
        found = [self.on(pk) for pk in sorted(ids, key=Endpoint.name_of)]
        return sorted(found, key=lambda each: bool(each.verdict and each.verdict.is_delivered))

    def on(self, endpoint_id: str) -> EndpointHistory:
        rows = [row for row in self.rows if row.endpoint_id == endpoint_id]
        is_disabled = endpoint_id in self.disabled
        return EndpointHistory(
            endpoint_id,
            rows,
            [command for command in self.commands if command.endpoint_id == endpoint_id],
            [mark for mark in self.marks if mark.endpoint_id == endpoint_id],
            verdict(rows, self.marks, self.deadline, self.now, is_disabled=is_disabled)
            if rows
            else None,
        )

    def _related(self, model: type[M], *people: str) -> list[M]:
        rows = model._default_manager.filter(event_id=self.event_id)
        return list(rows.select_related(*people).order_by("pk"))

    def _was_missed_by(self, endpoint_id: str) -> bool:
        """Returns whether the endpoint was disabled when the event happened."""
        if self.deadline is None or self.rows[0].event_type == DISABLE_NOTICE:
            return False
        at = self.deadline - RESEND_WINDOW
        periods = disables.periods(Endpoint(pk=endpoint_id), self.now)
        return any(period.start <= at <= (period.end or self.now) for period in periods)
