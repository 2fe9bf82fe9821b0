"""Whenever a closing report gives an all-clear, the merchant's ledger agrees."""

import random
from datetime import datetime

import pytest
from django.template.loader import get_template
from django.utils import timezone

from deliveries.commands import lifecycle
from deliveries.models import Command
from deliveries.periods import Window
from deliveries.replays import approval, plans
from deliveries.replays.report import report
from tests.support import recovery
from tests.support.world import DAY, HOUR, MINUTE, START

# Each is the reason why some history must not end in an all-clear.
TROUBLES = [
    "poison",
    "stop",
    "unreachable",
    "unreachable, by type",
    "unlogged disable",
    "only failed",
    "stale mirror",
    "too old",
    "clipped",
    "wrongly settled",
]


class History:
    """Outages and disables, a replay of them, and the troubles that it meets."""

    def __init__(self, world, seed, troubles):
        self.world, self.sandbox = world, world.sandbox
        self.chance, self.troubles = random.Random(seed), set(troubles)

    def has(self, *troubles):
        return bool(self.troubles & {*troubles})

    def wait(self):
        self.world.advance(self.chance.uniform(1, 3) * HOUR)

    def lose_events(self):
        sandbox = self.sandbox
        sandbox.behave(event_lead=self.chance.choice([0, 45]))
        if self.has("unreachable", "unreachable, by type", "unlogged disable"):
            sandbox.behave(replay_reaches_undelivered=False)
        if self.has("unlogged disable"):
            sandbox.fault("status", "action-logs", status=404, times=None)
        sandbox.traffic(per_minute=0.1)
        self.wait()
        for _ in range(self.chance.randint(1, 2)):
            self.have_an_outage()
        sandbox.traffic(per_minute=0)
        if self.has("poison"):
            sandbox.emit(poison=500)
        if self.has("too old", "clipped"):
            self.world.advance(self.disabled_at + 30 * DAY - HOUR - timezone.now())
        sandbox.emit()
        self.world.advance(MINUTE)
        self.sync()

    def have_an_outage(self):
        sandbox = self.sandbox
        has_no_failures = self.has("unlogged disable", "too old", "clipped", "wrongly settled")
        if not has_no_failures and (self.has("only failed") or self.chance.random() < 0.7):
            sandbox.handler(mode=self.chance.choice([500, 502]))
            self.wait()
        sandbox.disable()
        self.disabled_at = timezone.now()
        self.world.advance(2 * MINUTE)
        sandbox.emit(2)
        self.wait()
        sandbox.enable()
        sandbox.handler(mode="ok")
        self.wait()

    def sync(self):
        self.world.sync(*(["deliveries"] if self.has("unlogged disable") else []), "--full")

    def ask(self):
        world = self.world
        if self.has("stale mirror"):
            self.sandbox.emit(poison=500)
            world.advance(MINUTE / 2)
        now = timezone.now()
        by_hand = ("unreachable, by type", "unlogged disable", "only failed", "stale mirror")
        if not self.has(*by_hand, "clipped") and self.chance.random() < 0.5:
            return recovery.ask(world)
        window = Window(max(START, now - 30 * DAY + 2 * MINUTE), now, self.has("only failed"))
        types = ["deposit.settled"] if self.has("unreachable, by type") else []
        return recovery.ask(world, plans.for_windows(world.endpoint, [window], types, now))

    def carry_out(self, replay):
        world = self.world
        if self.has("too old", "clipped"):
            world.advance(12 * HOUR if self.has("too old") else 1.5 * HOUR)
            self.sync()
        if self.has("wrongly settled"):
            self.sandbox.fault("drop", "/replay")
        recovery.approve(world.stepped_up("lead"), replay)
        if self.has("stop"):
            approval.stop(world.person("lead"), replay)
        for _ in range(20):
            world.run(MINUTE, every=MINUTE)
            for lost in Command.objects.filter(in_doubt=True):
                lifecycle.settle(
                    world.person("lead"), lost, was_carried_out=True, evidence="A guess"
                )
            if recovery.state_of(replay).startswith("paused"):
                approval.resume(world.stepped_up("lead2"), replay)
            elif replay.ended_at:
                break


def missing_from_the_ledger(world, replay):
    processed = world.sandbox.ledger()["processed"]
    return [
        event["id"]
        for event in world.sandbox.events()
        for window in replay.windows
        if window.after < datetime.fromisoformat(event["created_at"]) < window.before
        and event["type"] in (replay.event_types or [event["type"]])
        and event["type"].startswith(("deposit", "withdrawal"))
        and event["id"] not in processed
    ]


def play(world, seed, troubles):
    history = History(world, seed, troubles)
    history.lose_events()
    recovery.pass_the_duplicate_test(world)
    replay = history.ask()
    history.carry_out(replay)
    assert replay.ended_at
    return replay


def is_all_clear(replay):
    closing = report(replay, timezone.now())
    headline = get_template("replays/macros.html").template.module.replay_outcome(closing)
    assert ("Every event" in headline) == closing.is_whole
    return closing.is_whole


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_with_no_trouble_the_all_clear_is_given_and_is_true(world, seed):
    replay = play(world, seed, [])
    assert missing_from_the_ledger(world, replay) == []
    assert is_all_clear(replay)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "trouble"), list(enumerate(TROUBLES)))
def test_none_is_given_while_the_ledger_lacks_an_event(world, seed, trouble):
    replay = play(world, seed, [trouble])
    assert missing_from_the_ledger(world, replay)
    assert not is_all_clear(replay)
    world.advance(40 * DAY)
    assert not is_all_clear(replay)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 106))
def test_whatever_goes_wrong_together_an_all_clear_is_true(world, seed):
    chance = random.Random(seed)
    replay = play(world, seed, [trouble for trouble in TROUBLES if chance.random() < 0.15])
    assert not (is_all_clear(replay) and missing_from_the_ledger(world, replay))
