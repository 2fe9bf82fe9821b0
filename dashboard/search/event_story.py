"""Everything that Waybill knows about one event, endpoint by endpoint."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone, translation
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from dashboard.sentences.verdicts import Verdict, verdict
from dashboard.ui import times
from deliveries.commands import resends
from deliveries.mirror import disables
from deliveries.models import Command, Delivery, DoubleCredit, Endpoint, HandledMark, Note, Status
from deliveries.schedule import RESEND_WINDOW
from gateway.schemas import DISABLE_NOTICE


@dataclass(frozen=True)
class Chapter:
    endpoint_id: str
    rows: list[Delivery]
    commands: list[Command]
    marks: list[HandledMark]


class Story:
    never_sent = gettext_lazy(
        "The endpoint was disabled at about this time, and has no delivery of this event. If it "
        "takes this type, only a replay can send it."
    )

    def __init__(self, event_id: str, now: datetime, disabled: Collection[str]) -> None:
        """`disabled` has the ids of the endpoints that are disabled now."""
        self.event_id = event_id
        self.disabled = disabled
        self.now = now
        self.rows = resends.deliveries_of(event_id)
        self.deadline = resends.deadline_by(self.rows)
        self.notes, commands = list(_notes(event_id)), list(_commands(event_id))
        self.marks = list(_marks(event_id))
        doubled = DoubleCredit.objects.filter(event_id=event_id).select_related("settled_by")
        self.double_credits = list(doubled.order_by("pk"))
        known = {mark.endpoint_id for mark in self.marks} | {row.endpoint_id for row in self.rows}
        chapters = [
            Chapter(
                endpoint_id,
                [row for row in self.rows if row.endpoint_id == endpoint_id],
                [command for command in commands if command.endpoint_id == endpoint_id],
                [mark for mark in self.marks if mark.endpoint_id == endpoint_id],
            )
            for endpoint_id in known
            | self._disabled_then(settings.GATEWAY_ENDPOINTS.keys() - known)
        ]
        # Where the event has not arrived comes first, since that is what was asked about.
        self.chapters = sorted(
            chapters,
            key=lambda chapter: (
                any(row.status == Status.DELIVERED for row in chapter.rows),
                Endpoint.name_of(chapter.endpoint_id),
            ),
        )

    def _disabled_then(self, endpoint_ids: set[str]) -> set[str]:
        """With no row for them, the page would show only the endpoints that it did reach."""
        if self.rows and self.rows[0].event_type == DISABLE_NOTICE:
            return set()
        at = self.deadline and self.deadline - RESEND_WINDOW
        return {
            pk
            for pk in endpoint_ids
            if at
            and any(
                g.start <= at <= (g.end or self.now)
                for g in disables.periods(Endpoint(pk=pk), self.now)
            )
        }

    @property
    def verdicts(self) -> list[tuple[Chapter, Verdict | None]]:
        return [(chapter, self.verdict_on(chapter)) for chapter in self.chapters]

    def verdict_on(self, chapter: Chapter) -> Verdict | None:
        if not chapter.rows:
            return None
        is_disabled = chapter.endpoint_id in self.disabled
        return verdict(chapter.rows, self.marks, self.deadline, self.now, is_disabled=is_disabled)

    @property
    def ticket_notes(self) -> list[tuple[str, str, str]]:
        """For each language, its code, its name and the note."""
        notes = []
        for code, name in settings.LANGUAGES:
            with translation.override(code):
                notes.append((code, name, self._ticket_note()))
        return notes

    def _ticket_note(self) -> str:
        event_type = self.rows[0].event_type if self.rows else ""
        lines = [f"{_('Event')} {self.event_id} {event_type}".strip()]
        lines += [
            _("Probably credited twice.") + f" {credit.get_source_display()}"
            for credit in self.double_credits
            if not credit.settled_at
        ]
        for chapter, found in self.verdicts:
            absence = _("It was credited by hand.") if chapter.marks else self.never_sent
            text = found.text if found else absence
            lines.append(f"{Endpoint.name_of(chapter.endpoint_id)}: {text}")
            lines += [
                f"  {row.id} {row.status} {times.moment(row.created_at, with_year=True)}"
                for row in chapter.rows
            ]
            lines += [
                "  " + _("Resent by %s") % command.actor + f", request_id {command.request_id}"
                for command in chapter.commands
                if command.request_id
            ]
        as_of = f"{times.moment(self.now, with_year=True)} {timezone.get_current_timezone_name()}"
        link = settings.BASE_URL + reverse("event", args=[self.event_id])
        return "\n".join([*lines, _("As of %s.") % as_of, link])


def _commands(event_id: str) -> QuerySet[Command]:
    return Command.objects.filter(event_id=event_id).select_related("actor").order_by("pk")


def _marks(event_id: str) -> QuerySet[HandledMark]:
    marks = HandledMark.objects.filter(event_id=event_id).order_by("pk")
    return marks.select_related("marked_by", "in_inbox_by")


def _notes(event_id: str) -> QuerySet[Note]:
    return Note.objects.filter(event_id=event_id).select_related("author").order_by("pk")
