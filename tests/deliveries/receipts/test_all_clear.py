"""Over seeded histories in the sandbox: an all-clear is true, and no known event goes unlisted."""

import random
from collections import Counter
from itertools import product

import pytest
from django.core.management import call_command
from django.utils import timezone

from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE

HISTORIES = 28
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
    steps += chance.choices(mishaps, k=chance.choice([0, 1, 1, 2]))
    chance.shuffle(steps)
    if chance.random() < 0.3:
        steps += [sandbox.disable, lambda: desk.emit(None)]
    for step in steps:
        step()
        world.advance(chance.choice([MINUTE, HOUR, 8 * HOUR]))


def stage(desk, settings, seed):
    """Plays one history and mirrors it. Gives whether the mirror has fallen behind since."""
    world, chance = desk.world, random.Random(seed)
    endpoints = chance.choice([[ENDPOINT], [ENDPOINT], [ENDPOINT, OTHER]])
    call_command("flush", interactive=False)
    world.sandbox.reset(timezone.now(), endpoints=endpoints, seed=seed)
    settings.GATEWAY_ENDPOINTS = dict.fromkeys(endpoints, "")
    play(desk, chance)
    world.connect_mirror()
    world.sync("deliveries")
    world.sync("actions")
    if is_stale := chance.random() < 0.15:
        desk.emit(410, 410, 410)
    return is_stale


def reconcile(desk, rows, source):
    """The sequences are the gateway's, with or without its events, or are the table's own."""
    lines = [
        f"{pk},{number if source == 'own numbers' else sequence},{at}\n"
        for number, (pk, sequence, at) in enumerate(rows, start=1)
    ]
    inbox = "event_id,sequence,received_at\n" + "".join(lines)
    events = desk.events() if source == "events" else None
    return desk.run("--endpoint", ENDPOINT, inbox=inbox, events=events, sync=False)


def outcomes_of(desk, settings, seed):
    """Reconciles one history's inbox whole, pruned, truncated and with a row left out."""
    is_stale, sandbox = stage(desk, settings, seed), desk.world.sandbox
    sequences = {event["id"]: event["sequence"] for event in sandbox.events()}
    processed = set(sandbox.ledger()["processed"])
    with_delivery = {row["event_id"] for row in sandbox.deliveries()}
    whole = [line.split(",")[:3] for line in desk.inbox().splitlines()[1:]]
    exports = [whole, whole[2:], whole[:-1], whole[:1] + whole[2:]]

    for rows, source in product(exports, ["events", "no events", "own numbers"]):
        text = reconcile(desk, rows, source)
        story = f"seed {seed}, {source}: {rows}\n{text}"
        first = min(sequences[pk] for pk, _, _ in rows)
        from_first = {pk for pk, sequence in sequences.items() if sequence >= first}
        # An event of a disabled period before the export shows only in the events file.
        in_scope = set(sequences) if source == "events" else from_first | with_delivery
        if "The inbox and the gateway agree" in text:
            assert in_scope <= processed, story
            assert from_first <= {pk for pk, _, _ in rows}, story
            yield "all clear"
            continue
        can_know_all = source == "events" or OTHER in settings.GATEWAY_ENDPOINTS
        known = in_scope if can_know_all else with_delivery
        assert is_stale or all(pk in text for pk in known - processed), story
        yield "ledger is whole" if in_scope <= processed else "ledger is short"


@pytest.mark.slow
def test_an_all_clear_is_given_only_when_the_ledger_has_every_event(desk, settings):
    outcomes = Counter()
    for seed in range(HISTORIES):
        outcomes.update(outcomes_of(desk, settings, seed))
    assert outcomes["all clear"] >= outcomes.total() / 10
    assert outcomes["ledger is short"] >= outcomes.total() / 10
