import uuid

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from deliveries.replays import duplicate_test
from tests.support import recovery
from tests.support.world import DAY, ENDPOINT, MINUTE


def try_to_approve(world):
    recovery.approve(world.stepped_up("lead"), recovery.ask(world))


@pytest.mark.usefixtures("losses")
def test_no_replay_is_approved_without_a_test(world):
    with pytest.raises(ValidationError, match="has not passed a duplicate test"):
        try_to_approve(world)


@pytest.mark.usefixtures("losses")
def test_a_handler_that_credits_twice_fails_and_blocks_replays_until_a_later_pass(world):
    recovery.pass_the_duplicate_test(world)
    world.sandbox.dedupe(on=False)
    before = world.sandbox.ledger()["balance"]
    test = recovery.resend_as_a_test(world)
    assert world.sandbox.ledger()["balance"] > before

    duplicate_test.attest(world.person("support"), test, balance_moved=True)
    with pytest.raises(ValidationError, match="credited its event twice"):
        try_to_approve(world)
    with pytest.raises(ValidationError, match="already said that it was credited twice"):
        duplicate_test.attest(world.person("lead"), test, balance_moved=False)

    confirmation = f"/deliveries/{test.command.delivery_id}/resend/"
    assert "failed its last duplicate test" in world.visitor("support").read(confirmation)

    world.sandbox.dedupe(on=True)
    recovery.pass_the_duplicate_test(world)
    try_to_approve(world)


@pytest.mark.usefixtures("losses")
def test_a_resend_that_has_not_been_delivered_can_not_be_attested(world):
    world.sandbox.handler(mode=503)
    test = recovery.resend_as_a_test(world)
    with pytest.raises(ValidationError, match="proves nothing yet"):
        duplicate_test.attest(world.person("support"), test, balance_moved=False)


def test_only_a_delivered_event_that_moves_money_will_do(world, losses):
    [harmless] = world.sandbox.emit(type="deposit.under_review")
    world.sync("deliveries")
    offered = {row.event_id for row in duplicate_test.candidates(world.endpoint, timezone.now())}
    assert len(offered) == 4
    for event_id in (harmless, losses[0], "evt_unknown"):
        assert event_id not in offered
        with pytest.raises(ValidationError, match="can't be used"):
            duplicate_test.start(
                world.stepped_up("support"), world.endpoint, event_id, submission=uuid.uuid4()
            )


def test_with_nothing_to_offer_a_waiting_event_is_delivered_first(world):
    delivery, support = world.failed_delivery(), world.visitor("support")
    checklist = f"/endpoints/{ENDPOINT}/recovery/"
    assert "First resend one undelivered event" in support.read(checklist)
    support.submit(f"/deliveries/{support.get(checklist).context['recovery'].money_probe}/resend/")
    world.run(MINUTE)
    assert recovery.pass_the_duplicate_test(world).command.event_id == delivery.event_id
    assert world.sandbox.ledger()["processed"][delivery.event_id] == 1


@pytest.mark.usefixtures("losses")
def test_a_pass_holds_for_seven_days(world):
    recovery.pass_the_duplicate_test(world)
    world.advance(7 * DAY)
    world.work()
    with pytest.raises(ValidationError, match="over 7 days old"):
        try_to_approve(world)


@pytest.mark.slow
@pytest.mark.usefixtures("losses")
def test_a_pass_from_before_the_incident_does_not_count(world):
    recovery.pass_the_duplicate_test(world)
    world.sandbox.handler(mode=500)
    world.sandbox.emit(3)
    world.run(3 * MINUTE, every=MINUTE)
    world.sandbox.handler(mode="ok")
    world.sandbox.emit()
    world.run(MINUTE)
    with pytest.raises(ValidationError, match="before the incident began"):
        try_to_approve(world)
