"""Over seeded histories in the sandbox: an all-clear is true, and no known event goes unlisted."""

import json
import random
from collections import Counter

import pytest
from django.core.management import call_command
from django.utils import timezone

from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE

HISTORIES = 60
OTHER = "whep_B"


def play(desk, chance):
    """Ordinary traffic, with up to two mishaps anywhere in it. It may end in a disable."""
    world, sandbox = desk.world, desk.world.sandbox

    def outage(length):
        sandbox.handler(mode=chance.choice([502, "refused", "timeout"]))
        desk.emit(None, None)
        world.advance(length)
        sandbox.handler(mode="ok")

    mishaps = [
        lambda: outage(10 * MINUTE),
        lambda: outage(5 * DAY),
        lambda: desk.emit(500),
        lambda: desk.emit(410),
        lambda: desk.emit("timeout"),
        lambda: desk.emit_while_disabled(0),
        lambda: desk.emit_while_disabled(2),
    ]
    steps = [lambda: desk.emit(None), lambda: sandbox.emit(2), lambda: desk.emit(None, None)]
    steps += chance.choices(mishaps, k=chance.choice([0, 0, 0, 1, 1, 2]))
    chance.shuffle(steps)
    if chance.random() < 0.3:
        steps += [sandbox.disable, lambda: desk.emit(None)]
    for step in steps:
        step()
        world.advance(chance.choice([MINUTE, HOUR, 8 * HOUR]))


def export(desk, chance):
    """The inbox's rows as (id, sequence, time), whole or not."""
    rows = [line.split(",")[:3] for line in desk.inbox().splitlines()[1:]]
    match chance.choice(["whole", "whole", "whole", "pruned", "pruned", "truncated", "holed"]):
        case "pruned":
            return rows[chance.randint(1, 2) :]
        case "truncated":
            return rows[:-1]
        case "holed":
            return rows[:1] + rows[2:]
    return rows


def reconcile_a_history(desk, settings, seed):
    world, sandbox, chance = desk.world, desk.world.sandbox, random.Random(seed)
    endpoints = chance.choice([[ENDPOINT], [ENDPOINT], [ENDPOINT, OTHER]])
    call_command("flush", interactive=False)
    sandbox.reset(timezone.now(), endpoints=endpoints, seed=seed)
    settings.GATEWAY_ENDPOINTS = dict.fromkeys(endpoints, "")
    play(desk, chance)
    world.connect_mirror()
    world.sync("deliveries")
    world.sync("actions")
    is_stale = chance.random() < 0.15
    if is_stale:
        desk.emit(410, 410, 410)

    rows, events = export(desk, chance), sandbox.events()
    has_events = chance.random() < 0.35
    has_own_numbers = not has_events and chance.random() < 0.3
    lines = [
        f"{pk},{number if has_own_numbers else sequence},{at}\n"
        for number, (pk, sequence, at) in enumerate(rows, start=1)
    ]
    files = {
        "inbox": "event_id,sequence,received_at\n" + "".join(lines),
        "events": desk.events() if has_events else None,
        "sync": False,
    }
    text = desk.run("--endpoint", ENDPOINT, **files)

    processed = set(sandbox.ledger()["processed"])
    exported = {pk for pk, _, _ in rows}
    first = min(int(sequence) for _, sequence, _ in rows)
    delivered_to = {row["event_id"] for row in sandbox.deliveries()}
    story = f"seed {seed}\n{text}\n{json.dumps(rows)}"
    # An event of a disabled period before the export leaves no trace for anyone to find.
    in_scope = {
        event["id"]
        for event in events
        if event["sequence"] >= first or event["id"] in delivered_to or has_events
    }
    if "The inbox and the gateway agree" in text:
        assert in_scope <= processed, story
        assert {event["id"] for event in events if event["sequence"] >= first} <= exported, story
        return "all clear"
    if not is_stale:
        known = in_scope if has_events or OTHER in endpoints else in_scope & delivered_to
        assert {pk for pk in known - processed if pk not in text} == set(), story
    return "ledger is whole" if in_scope <= processed else "ledger is short"


@pytest.mark.slow
def test_an_all_clear_is_given_only_when_the_ledger_has_every_event(desk, settings):
    outcomes = Counter(reconcile_a_history(desk, settings, seed) for seed in range(HISTORIES))
    assert outcomes["all clear"] >= HISTORIES / 6
    assert outcomes["ledger is short"] >= HISTORIES / 6
