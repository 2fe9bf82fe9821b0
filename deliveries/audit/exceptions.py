"""Everything in a period that an auditor should ask about."""

from dataclasses import dataclass
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar

from django.db.models import Count, Exists, Max, OuterRef
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from accounts.models import Person, System
from accounts.roles import Ability
from auditlog.bundles.manifest import Coverage
from auditlog.gateway_log import coverage
from auditlog.models import RETURNED, Entry, EntryQuerySet
from auditlog.trail.standing import Standing
from deliveries.commands import matching
from deliveries.commands.matching import Match, within
from deliveries.models import Command
from gateway.feeds.catch_up import OVERLAP
from gateway.models import Feed

T = TypeVar("T")

MAX_SHOWN = 100


@dataclass(frozen=True)
class Group(Generic[T]):
    """The count of one kind of exception, and its newest few rows."""

    rows: list[T]
    count: int


@dataclass(frozen=True)
class Redactions:
    """The scrubs made by a newer redaction, which together count as one exception."""

    count: int
    at: datetime


@dataclass(frozen=True)
class Exceptions:
    outside: Group[Entry]
    unrecorded: Group[Command]
    awaited: int
    """Commands with no record yet, which the mirror has not read far enough to judge."""

    unknown: Group[tuple[Command, Match | None]]
    changed: Group[Entry]
    redacted: Redactions | None

    @property
    def count(self) -> int:
        return self.outside.count + self.unrecorded.count + self.unknown.count + self.changed_count

    @property
    def changed_count(self) -> int:
        return self.changed.count + bool(self.redacted)


class Verdict(NamedTuple):
    look: str
    text: str


def verdict(found: Exceptions, covered: Coverage, standing: Standing, *, is_fresh: bool) -> Verdict:
    """Sums up a period. Green needs it to be over, read whole, and in a trail that passed."""
    if found.count:
        text = ngettext(
            "There is %(count)s exception in this period.",
            "There are %(count)s exceptions in this period.",
            found.count,
        )
        return Verdict("warn", text % {"count": found.count})
    if covered.has_not_begun:
        return Verdict("unknown", _("This period has not happened yet."))
    if standing.has_failed:
        return Verdict("unknown", _("Exceptions can't be ruled out from a trail that has failed."))
    if found.awaited or not (covered.is_whole and is_fresh):
        return Verdict(
            "unknown", _("No exception was found, but this period is not fully covered.")
        )
    look = "good" if standing.look == "good" else "unknown"
    return Verdict(look, _("There are no exceptions in this period."))


def of_period(actor: Person | System, start: datetime | None, end: datetime | None) -> Exceptions:
    actor.require(Ability.READ_AUDIT)

    def is_inside(time: datetime | None) -> bool:
        return time is not None and (not start or time >= start) and (not end or time < end)

    left = matching.leftovers(start, end)
    outside = [entry for entry in left.records if is_inside(entry.occurred_at)]
    outside.sort(key=lambda entry: (entry.occurred_at, entry.number), reverse=True)
    accepted = [
        command
        for command in reversed(left.commands)
        if command.state == Command.State.ACCEPTED and is_inside(command.first_sent_at)
    ]
    horizon = judged_until()
    unrecorded = [command for command in accepted if is_overdue(command, horizon)]
    return Exceptions(
        outside=Group(outside[:MAX_SHOWN], len(outside)),
        unrecorded=Group(unrecorded[:MAX_SHOWN], len(unrecorded)),
        awaited=len(accepted) - len(unrecorded),
        unknown=_unknown(start, end),
        changed=_changed(start, end),
        redacted=_redacted(start, end),
    )


def judged_until() -> datetime | None:
    """Returns the time before which the gateway's record of any command would be mirrored."""
    feed = Feed.objects.filter(pk=coverage.FEED).exclude(complete_since=None).first()
    return feed.fresh_at - OVERLAP if feed and feed.fresh_at else None


def is_overdue(command: Command, horizon: datetime | None) -> bool:
    return bool(horizon and command.answered_at and command.answered_at <= horizon)


def _unknown(start: datetime | None, end: datetime | None) -> Group[tuple[Command, Match | None]]:
    dated = Command.objects.alias(at=Coalesce("first_sent_at", "created_at"))
    in_doubt = dated.filter(within("at", start, end), in_doubt=True)
    # Every command is in doubt while its first try is on the wire.
    unknown = in_doubt.exclude(state=Command.State.SENDING, tries=1, next_try_at__gt=timezone.now())
    shown = list(unknown.select_related("actor", "slice__replay").order_by("-pk")[:MAX_SHOWN])
    matches = matching.match(shown)
    return Group([(command, matches.get(command.pk)) for command in shown], unknown.count())


def _changed(start: datetime | None, end: datetime | None) -> Group[Entry]:
    changes = Entry.objects.filter(revises__isnull=False, is_reread=False).exclude(action=RETURNED)
    changes = _touching(changes, start, end)
    return Group(list(changes.order_by("-recorded_at", "-number")[:MAX_SHOWN]), changes.count())


def _redacted(start: datetime | None, end: datetime | None) -> Redactions | None:
    scrubs = _touching(Entry.objects.scrubs().filter(is_reread=True), start, end)
    found = scrubs.aggregate(count=Count("revises", distinct=True), at=Max("recorded_at"))
    return Redactions(**found) if found["count"] else None


def _touching(
    changes: EntryQuerySet, start: datetime | None, end: datetime | None
) -> EntryQuerySet:
    """Keeps the changes noticed in the period, or made since to a record of the period."""
    if not (start or end):
        return changes
    earlier = Entry.objects.filter(within("occurred_at", start, end), pk=OuterRef("revises"))
    return changes.filter(within("recorded_at", start, end) | Exists(earlier))
