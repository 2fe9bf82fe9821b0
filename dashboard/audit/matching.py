"""Pairing Waybill's commands with the gateway's records of them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet

from accounts.models import Person
from auditlog.models import Entry, EntryQuerySet
from deliveries.commands import KEY_LIFE
from deliveries.models import Command

# How far the gateway's clock may be from ours.
SKEW = timedelta(minutes=2)


@dataclass(frozen=True)
class Match:
    entry: Entry
    is_exact: bool
    """They share an id that only this command had. Otherwise they agree on target and time."""


@dataclass(frozen=True)
class Leftovers:
    """What became of the commands and records that share no `request_id`."""

    matches: dict[int, Match]
    commands: list[Command]
    records: list[Entry]


def match(commands: list[Command]) -> dict[int, Match]:
    """By the commands' ids."""
    by_request = {command.request_id: command.pk for command in commands if command.request_id}
    shared = _records().filter(request_id__in=by_request).order_by("number")
    matches = {by_request[entry.request_id]: Match(entry, is_exact=True) for entry in shared}
    rest = [each for each in commands if each.pk not in matches]
    if times := [each.first_sent_at for each in rest if each.first_sent_at]:
        return leftovers(min(times), max(times)).matches | matches
    return matches


def leftovers(start: datetime | None, end: datetime | None) -> Leftovers:
    """Takes in some time around the period, since a pair may lie across its edge."""
    on_record = _records().exclude(request_id="").filter(request_id=OuterRef("request_id"))
    commands = _sent().exclude(Exists(on_record)).select_related("actor", "slice__replay")
    ours = _sent().exclude(request_id="").values("request_id")
    records = _records().filter(is_send=True).exclude(request_id__in=ours)
    commands = commands.filter(within("first_sent_at", start, end, margin=KEY_LIFE))
    records = records.filter(within("occurred_at", start, end, margin=KEY_LIFE))
    in_order = sorted(records, key=lambda entry: entry.number)
    latest_versions = {entry.gateway_id: entry for entry in in_order}
    return _infer(list(commands.order_by("first_sent_at", "pk")), latest_versions.values())


def within(
    field: str, start: datetime | None, end: datetime | None, margin: timedelta = timedelta()
) -> Q:
    since = Q((f"{field}__gte", start - margin)) if start else Q()
    return since & (Q((f"{field}__lt", end + margin)) if end else Q())


def _records() -> EntryQuerySet:
    return Entry.objects.current().theirs()


def _sent() -> QuerySet[Command]:
    """Those that the gateway did carry out, or may have."""
    return Command.objects.filter(Q(state=Command.State.ACCEPTED) | Q(in_doubt=True))


def _infer(commands: list[Command], records: Iterable[Entry]) -> Leftovers:
    """One record at most for each command, so a second resend can't hide behind ours."""
    by_target: dict[str, list[Entry]] = defaultdict(list)
    for entry in records:
        by_target[entry.target].append(entry)
    subjects = set(Person.objects.values_list("subject", flat=True))
    matches: dict[int, Match] = {}
    for is_exact in (True, False):
        for command in [each for each in commands if each.pk not in matches]:
            fitting = [
                entry
                for target in _targets(command)
                for entry in by_target[target]
                if (_names(entry, command) if is_exact else _fits(entry, command, subjects))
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


def _targets(command: Command) -> list[str]:
    if command.delivery_id is None:
        return [command.endpoint_id]
    return list(filter(None, [command.delivery_id, command.new_delivery_id, command.event_id]))


def _names(entry: Entry, command: Command) -> bool:
    is_of_original = entry.target != command.new_delivery_id
    ids = filter(None, [command.key, is_of_original and command.new_delivery_id])
    return any(f'"{each}"' in entry.body for each in ids)


def _fits(entry: Entry, command: Command, subjects: set[str]) -> bool:
    if command.first_sent_at is None:
        return False
    # A retry has a request id of its own, and may have been sent by another lead.
    if command.tries == 1:
        is_other_request = bool(entry.request_id and command.request_id)
        is_other_person = entry.actor_id in subjects - {command.actor.subject}
        if is_other_request or is_other_person:
            return False
    # The time of its next try is never before its last one ended.
    return command.first_sent_at - SKEW <= entry.occurred_at <= command.next_try_at + SKEW
