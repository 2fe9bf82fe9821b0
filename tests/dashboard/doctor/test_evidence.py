"""What only a POST can show is judged by commands that were really sent."""

import pytest
from django.utils import timezone

from accounts import step_up
from accounts.sign_in import provider
from deliveries.models import Delivery
from deliveries.periods import Window
from deliveries.replays import plans
from tests.support import recovery
from tests.support.recovery import STEP
from tests.support.world import HOUR, MINUTE


def delivered(world, count=1):
    world.sandbox.emit(count)
    world.sync("deliveries")
    return list(Delivery.objects.order_by("pk"))


def replay(world, hours, *, only_failed=False):
    world.sandbox.emit()
    world.advance(5 * MINUTE)
    world.sync("deliveries")
    recovery.pass_the_duplicate_test(world)
    now = timezone.now()
    plan = plans.for_windows(
        world.endpoint, [Window(now - hours * HOUR, now, only_failed)], [], now
    )
    asked = recovery.ask(world, plan)
    recovery.approve(world.stepped_up("lead"), asked)
    recovery.carry_out(world, asked)


def test_before_any_command_these_have_not_enough_data(doctor):
    report = doctor()
    for name in [
        *("step-up sign-in", "step-up token", "idempotency keys", "resendable", "replay types"),
        *("only_failed", "blind periods", "replay bounds", "replay limit", "old windows"),
        "event times",
    ]:
        assert report.says(name, "not enough data")


def test_one_accepted_resend_settles_four_of_them(world, doctor):
    world.resend(world.stepped_up("support"), *delivered(world))
    world.run(STEP)
    report = doctor()
    for name in ["step-up sign-in", "step-up token", "idempotency keys", "resendable"]:
        assert report.says(name, "pass")


def test_a_gateway_that_resends_only_failed_deliveries(world, doctor):
    world.sandbox.behave(resendable="failed")
    world.resend(world.stepped_up("support"), *delivered(world))
    world.run(STEP)
    assert doctor().says("resendable", "fail", "only failed deliveries")


def test_a_refusal_for_another_reason_is_no_evidence(world, doctor):
    world.resend(world.stepped_up("support"), *delivered(world))
    world.sandbox.disable()
    world.run(STEP)
    assert doctor().says("resendable", "not enough data")


def test_a_step_up_token_of_the_wrong_kind(world, doctor):
    world.sandbox.fault("status", status=403, method="POST", path="resend")
    world.resend(world.stepped_up("support"), *delivered(world))
    world.run(STEP)
    assert doctor().says("step-up token", "fail", "STEP_UP_TOKEN_SOURCE")


def test_a_step_up_that_is_spent_by_one_command(world, doctor):
    world.sandbox.behave(step_up_single_use=True)
    world.resend(world.stepped_up("support"), *delivered(world, 2))
    world.run(STEP)
    assert doctor().says("step-up token", "pass", "single-use")


def test_a_step_up_that_ends_sooner_than_ours(world, doctor):
    world.sandbox.behave(step_up_ttl=60)
    first, second = delivered(world, 2)
    world.resend(world.stepped_up("support"), first)
    world.run(STEP)
    world.advance(STEP)
    support = world.stepped_up("support")
    world.advance(2 * MINUTE)
    world.resend(support, second)
    world.run(STEP)
    assert doctor().says("step-up token", "pass", "an unused step-up, 2 min old")


@pytest.mark.parametrize(
    ("switches", "words"),
    [({"acr": "weak"}, "weaker acr"), ({"max_age": "ignored"}, "without a fresh sign-in")],
)
def test_a_provider_that_does_not_step_up(world, doctor, settings, switches, words):
    strong = provider.verify(world.sandbox.tokens("support", step_up=True)["id_token"])["acr"]
    settings.STEP_UP_ACR = strong
    [delivery] = delivered(world)
    support = world.visitor()
    world.person("support")
    support.sign_in("support")
    world.advance(2 * step_up.MAX_AGE)
    world.sandbox.behave(**switches)
    support.submit(f"/deliveries/{delivery.pk}/resend/")
    assert doctor().says("step-up sign-in", "fail", words)


@pytest.mark.slow
def test_a_gateway_that_wants_event_types(world, doctor, settings):
    world.sandbox.behave(event_types_required=True)
    replay(world, hours=1)
    assert doctor().says("replay types", "fail", "GATEWAY_EVENT_TYPES")
    settings.GATEWAY_EVENT_TYPES = ["deposit.settled"]
    assert doctor().failures == []


def disabled_for_an_hour(world):
    world.sandbox.handler(mode=502)
    world.sandbox.emit()
    world.advance(2 * MINUTE)
    world.sandbox.disable()
    world.advance(HOUR / 2)
    world.sandbox.emit(2)
    world.advance(HOUR / 2)
    world.sandbox.handler(mode="ok")
    world.sandbox.enable()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("covers", "words"), [("failed", "leaves canceled"), ("undelivered", "takes in canceled")]
)
def test_what_only_failed_covers(world, doctor, covers, words):
    world.sandbox.behave(only_failed_covers=covers)
    disabled_for_an_hour(world)
    replay(world, hours=2, only_failed=True)
    assert doctor().says("only_failed", "pass", words)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reaches", "result", "words"),
    [(True, "pass", "no delivery: 2."), (False, "not enough data", "brought no new event")],
)
def test_whether_a_replay_reaches_events_with_no_delivery(world, doctor, reaches, result, words):
    world.sandbox.behave(replay_reaches_undelivered=reaches)
    disabled_for_an_hour(world)
    replay(world, hours=2)
    report = doctor()
    assert report.says("blind periods", result, words)
    assert report.says("replay types", "pass", "accepts")
