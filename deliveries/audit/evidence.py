"""A replay's chain of evidence, from the request to the outcome of each command."""

from dataclasses import dataclass
from typing import Any

from accounts.models import Person, System
from accounts.roles import Ability
from auditlog.models import Entry
from auditlog.trail.standing import Standing
from deliveries.audit import exceptions
from deliveries.commands import matching
from deliveries.commands.matching import Match
from deliveries.models import Command, Replay


@dataclass(frozen=True)
class Sending:
    """One command of the replay, with its audit entries and the gateway's record of it."""

    command: Command
    issued: Entry | None
    body: Any
    """The body as the trail has it, since the command's own row could have been changed."""

    record: Match | None
    is_overdue: bool
    outcome: Entry | None


@dataclass(frozen=True)
class Evidence:
    request: Entry | None
    test: Entry | None
    test_record: Match | None
    approval: Entry | None
    sendings: list[Sending]
    ending: Entry | None
    standing: Standing


def of_replay(actor: Person | System, replay: Replay) -> Evidence:
    actor.require(Ability.READ_AUDIT)
    tested = replay.test.command if replay.test else None
    commands = list(
        Command.objects.filter(slice__replay=replay).select_related("slice").order_by("pk")
    )
    matches = matching.match([*commands, tested] if tested else commands)
    horizon = exceptions.judged_until()
    entries = _entries(str(replay))

    def sending(command: Command) -> Sending:
        issued = entries.get(("slice.issued", command.pk))
        steps = [
            entry for (_, pk), entry in entries.items() if pk == command.pk and entry != issued
        ]
        return Sending(
            command,
            issued,
            body=issued.facts.get("body") if issued else command.body,
            record=matches.get(command.pk),
            is_overdue=exceptions.is_overdue(command, horizon),
            outcome=max(steps, key=lambda entry: entry.number, default=None),
        )

    return Evidence(
        request=entries.get(("replay.requested", None)),
        test=_entries(tested.target).get(("test.passed", tested.pk)) if tested else None,
        test_record=matches.get(tested.pk) if tested else None,
        approval=entries.get(("replay.approved", None)),
        sendings=[sending(command) for command in commands],
        ending=entries.get((f"replay.{replay.state}", None)) if replay.ended_at else None,
        standing=Standing.current(),
    )


def _entries(target: str) -> dict[tuple[str, Any], Entry]:
    """Returns the target's latest audit entry for each action and command."""
    ours = Entry.objects.ours().filter(target=target).order_by("number")
    return {(entry.action, entry.facts.get("command")): entry for entry in ours}
