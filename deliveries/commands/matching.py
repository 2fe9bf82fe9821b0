"""Pairing Waybill's commands with the gateway's records of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from accounts.models import Person
from auditlog.models import Entry, EntryQuerySet
from deliveries.models import Command
from deliveries.models.commands import MAX_KEY_AGE

# How far the gateway's clock may be from ours.
MAX_SKEW = timedelta(minutes=2)


@dataclass(frozen=True)
class Match:
    """The gateway's record of a command."""

    entry: Entry
    is_exact: bool
    """The record has an id unique to the command, and not just the same target and time."""


@dataclass(frozen=True)
class Leftovers:
    """The commands and records that share no `request_id`: those paired anyway, and the rest."""

    matches: dict[int, Match]
    commands: list[Command]
    records: list[Entry]


def match(commands: Sequence[Command]) -> dict[int, Match]:
    """Returns the gateway's record of each command that has one, by the command's id."""
    by_request = {command.request_id: command.pk for command in commands if command.request_id}
    shared = _records().filter(request_id__in=by_request).order_by("number")
    matches = {by_request[entry.request_id]: Match(entry, is_exact=True) for entry in shared}
    if times := [
        each.created_at for each in commands if each.pk not in matches and _possible_span(each)
    ]:
        return leftovers(min(times), max(times)).matches | matches
    return matches


def leftovers(start: datetime | None, end: datetime | None) -> Leftovers:
    """Pairs up a period's commands and records, with a margin for pairs that cross its edge."""
    on_record = _records().exclude(request_id="").filter(request_id=OuterRef("request_id"))
    commands = _possibly_sent().exclude(Exists(on_record)).select_related("actor", "slice__replay")
    ours = _possibly_sent().exclude(request_id="").values("request_id")
    records = _records().filter(is_send=True).exclude(request_id__in=ours)
    commands = commands.filter(within("created_at", start, end, margin=MAX_KEY_AGE))
    records = records.filter(within("occurred_at", start, end, margin=MAX_KEY_AGE))
    in_order = sorted(records, key=lambda entry: entry.number)
    latest_versions = {entry.gateway_id: entry for entry in in_order}
    # Those known to have been sent choose first.
    possible = sorted(
        filter(_possible_span, commands), key=lambda each: (not each.may_have_acted, each.pk)
    )
    return _infer(possible, latest_versions.values())


def within(
    field: str, start: datetime | None, end: datetime | None, margin: timedelta = timedelta()
) -> Q:
    """Returns a filter on a time field. Either end may be None."""
    since = Q((f"{field}__gte", start - margin)) if start else Q()
    return since & (Q((f"{field}__lt", end + margin)) if end else Q())


def _records() -> EntryQuerySet:
    return Entry.objects.current().theirs()


def _possibly_sent() -> QuerySet[Command]:
    """Returns the commands that the gateway carried out, or may have."""
    states = [Command.State.ACCEPTED, *Command.UNANSWERED]
    return Command.objects.filter(Q(state__in=states) | Q(unwatched_until__isnull=False))


def _possible_span(command: Command) -> tuple[datetime, datetime] | None:
    """Returns when the gateway could have carried out the command, or None if it can't have."""
    # `next_try_at` serves as the end, since it is never before the last try ended.
    if unwatched_until := command.unwatched_as_of(timezone.now()):
        end = min(unwatched_until, command.created_at + MAX_KEY_AGE)
        return command.created_at, max(end, command.next_try_at)
    if command.may_have_acted and command.first_sent_at:
        return command.first_sent_at, command.next_try_at
    return None


def _infer(commands: list[Command], records: Iterable[Entry]) -> Leftovers:
    """Pairs each command with one record at most, so that no second resend can hide."""
    by_target: dict[str, list[Entry]] = defaultdict(list)
    for entry in records:
        by_target[entry.target].append(entry)
    subjects = set(Person.objects.values_list("subject", flat=True))
    matches: dict[int, Match] = {}
    for is_exact in (True, False):
        for command in [each for each in commands if each.pk not in matches]:
            fitting = [
                entry
                for target in command.subjects
                for entry in by_target[target]
                if (_mentions(entry, command) if is_exact else _fits(entry, command, subjects))
            ]
            if fitting:
                entry = min(fitting, key=lambda entry: entry.occurred_at)
                by_target[entry.target].remove(entry)
                matches[command.pk] = Match(entry, is_exact)
    return Leftovers(
        matches,
        commands=[command for command in commands if command.pk not in matches],
        records=[entry for entries in by_target.values() for entry in entries],
    )


def _mentions(entry: Entry, command: Command) -> bool:
    """Returns whether the record quotes the command's key, or the delivery that it made."""
    is_of_original = entry.target != command.new_delivery_id
    ids = filter(None, [command.key, is_of_original and command.new_delivery_id])
    return any(f'"{each}"' in entry.body for each in ids)


def _fits(entry: Entry, command: Command, subjects: set[str]) -> bool:
    """Returns whether the record's time and actor agree with the command."""
    span = _possible_span(command)
    if span is None or not span[0] - MAX_SKEW <= entry.occurred_at <= span[1] + MAX_SKEW:
        return False
    # A retry has a request id of its own, and a slice may have been handed to another lead.
    is_only_try = command.tries == 1 and not command.unwatched_as_of(timezone.now())
    if is_only_try and entry.request_id and command.request_id:
        return False
    is_other_person = entry.actor_id in subjects - {command.actor.subject}
    return not (is_other_person and (is_only_try or command.delivery_id))
