"""The steps of a recovery, as the people in it take them."""

import uuid
from datetime import timedelta

from django.utils import timezone

from deliveries.replays import approval, duplicate_test, plans
from tests.support.world import HOUR, MINUTE

STEP = timedelta(seconds=20)


def outage(world, *, per_minute=1, blind_per_minute=None, hours=34):
    """Down from the last success, disabled 24 hours later, then mended and re-enabled.

    Returns the ids of the events of that time.
    """
    sandbox = world.sandbox
    sandbox.traffic(per_minute)
    world.advance(2 * HOUR)
    earlier = len(sandbox.events())
    sandbox.handler(mode=502)
    world.advance(24 * HOUR)
    if blind_per_minute:
        sandbox.traffic(blind_per_minute)
    world.advance((hours - 24) * HOUR)
    lost = [event["id"] for event in sandbox.events()[earlier:]]
    sandbox.handler(mode="ok")
    sandbox.enable()
    sandbox.traffic(per_minute)
    return lost


def resend_as_a_test(world):
    support, now = world.stepped_up("support"), timezone.now()
    offered = duplicate_test.candidates(world.endpoint, now)[0]
    test = duplicate_test.start(support, world.endpoint, offered.event_id, submission=uuid.uuid4())
    world.run(2 * STEP, every=STEP)
    test.refresh_from_db()
    return test


def pass_the_duplicate_test(world):
    test = resend_as_a_test(world)
    duplicate_test.attest(world.person("support"), test, balance_moved=False)
    return test


def ask(world, plan=None, by="support"):
    return approval.request(
        world.person(by),
        plan or plans.for_recovery(world.endpoint, timezone.now()),
        reason="After the outage",
        submission=uuid.uuid4(),
        is_recovery=plan is None,
    )


def approve(lead, replay, **changes):
    options = {"fingerprint": replay.fingerprint, "handler_is_safe": True} | changes
    approval.approve(lead, replay, **options)
    replay.refresh_from_db()


def state_of(replay):
    replay.refresh_from_db()
    return f"{replay.state}:{replay.pause}" if replay.pause else replay.state


def run_until_it_stops(world, replay):
    world.run(30 * MINUTE, every=STEP, until=lambda: state_of(replay) != "running")
    return state_of(replay)


def carry_out(world, replay):
    """A lead steps up again whenever the last step-up runs out."""
    while run_until_it_stops(world, replay) == "paused:step_up":
        approval.resume(world.stepped_up("lead2"), replay)
    return state_of(replay)


def recover(world):
    world.sync("deliveries")
    pass_the_duplicate_test(world)
    replay = ask(world)
    approve(world.stepped_up("lead"), replay)
    assert carry_out(world, replay) == "finished"
    return replay
