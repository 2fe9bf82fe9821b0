"""These go through the service layer, since that is where the rules must hold."""

import pytest
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import IntegrityError

from accounts.models import SYSTEM
from accounts.step_up import StepUpRequiredError
from auditlog.models import Entry
from deliveries.events import marks
from deliveries.models import HandledMark, Replay
from deliveries.replays import approval
from gateway.models import Feed
from tests.support import recovery
from tests.support.recovery import approve, state_of
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, at_once, words


@pytest.mark.usefixtures("requested")
def test_a_lead_can_not_approve_their_own(world):
    own, lead = recovery.ask(world, by="lead"), world.stepped_up("lead")
    with pytest.raises(PermissionDenied, match="another lead"):
        approve(lead, own)
    with pytest.raises(IntegrityError):
        Replay.objects.filter(pk=own.pk).update(approved_by=lead)
    assert "Approve" not in world.visitor("lead").read(own.get_absolute_url())


def test_only_a_lead_approves(world, requested):
    for actor in [SYSTEM, *map(world.stepped_up, ["support", "auditor", "admin"])]:
        with pytest.raises(PermissionDenied):
            approve(actor, requested)


def test_the_approver_needs_a_current_step_up_of_their_own(world, requested):
    lead = world.stepped_up("lead")
    world.run(6 * MINUTE, every=3 * MINUTE)
    world.stepped_up("lead2")
    with pytest.raises(StepUpRequiredError):
        approve(lead, requested)
    assert state_of(requested) == "requested"


def test_the_approver_confirms_the_inboxs_retention(world, requested):
    with pytest.raises(ValidationError, match="35 days"):
        approve(world.stepped_up("lead"), requested, handler_is_safe=False)


@pytest.mark.parametrize("was_shown_the_change", [False, True])
def test_a_changed_plan_is_refused(world, requested, was_shown_the_change):
    Replay.objects.update(event_types=["deposit.settled"])
    if was_shown_the_change:
        requested.refresh_from_db()
    with pytest.raises(ValidationError, match="The plan is not the one"):
        approve(world.stepped_up("lead"), requested)


def test_a_request_expires_after_24_hours(world, requested):
    world.advance(24 * HOUR)
    world.sync("deliveries")
    with pytest.raises(ValidationError, match="over 24 hours old"):
        approve(world.stepped_up("lead"), requested)
    world.work()
    assert state_of(requested) == "expired"


def test_a_double_tap_and_two_leads_at_once_give_one_approval(world, requested):
    lead, other = world.stepped_up("lead"), world.stepped_up("lead2")
    results = at_once(
        *[lambda by=by: approve(by, Replay.objects.get()) for by in (lead, lead, other)]
    )
    assert {type(result) for result in results} == {type(None), ValidationError}
    assert Entry.objects.filter(action="replay.approved").count() == 1
    assert recovery.carry_out(world, requested) == "finished"
    assert len(world.sandbox.commands()) == 1 + 3  # the test's resend, and the slices


def test_one_replay_runs_on_an_endpoint_at_a_time(world, approved):
    with pytest.raises(ValidationError, match="Another replay is under way"):
        approve(world.stepped_up("lead2"), recovery.ask(world))


def test_a_rejection_has_a_reason_and_is_final(world, requested):
    lead = world.visitor("lead")
    with pytest.raises(ValidationError, match="Give a reason"):
        approval.reject(lead.person, requested, reason=" ")
    page = lead.submit(f"/replays/{requested.pk}/reject/", {"reason": "Wrong <endpoint>"})
    assert "Wrong <endpoint>" in words(page)
    with pytest.raises(ValidationError, match="Rejected"):
        approve(world.stepped_up("lead2"), requested)


def test_only_its_requester_withdraws_a_request(world, requested):
    with pytest.raises(PermissionDenied):
        approval.withdraw(world.person("lead"), requested)
    world.visitor("support").submit(f"/replays/{requested.pk}/withdraw/")
    assert state_of(requested) == "withdrawn"


def test_an_event_credited_by_hand_blocks_approval_until_it_is_in_the_inbox(
    world, losses, requested
):
    support = world.person("support")
    marks.mark_handled(support, ENDPOINT, losses[1])
    with pytest.raises(ValidationError, match=losses[1]):
        approve(world.stepped_up("lead"), requested)
    assert len(recovery.ask(world).windows) == 2  # a new plan leaves it out

    marks.attest_in_inbox(support, HandledMark.objects.get())
    approve(world.stepped_up("lead"), requested)


def test_an_event_with_no_delivery_that_was_credited_by_hand_blocks_a_blind_replay(world):
    invisible = recovery.outage(world, per_minute=0.1)[-1]
    world.advance(HOUR)
    world.sync("deliveries")
    world.visitor("support").submit(f"/events/{invisible}/handled/", {"endpoint": ENDPOINT})
    recovery.pass_the_duplicate_test(world)
    with pytest.raises(ValidationError, match=invisible):
        approve(world.stepped_up("lead"), recovery.ask(world))


def test_nothing_is_approved_on_stale_data_or_for_a_disabled_endpoint(world, requested):
    world.advance(10 * MINUTE)
    with pytest.raises(ValidationError, match="out of date"):
        approve(world.stepped_up("lead"), requested)
    world.sandbox.emit(poison=500)
    world.sandbox.disable()
    world.run(MINUTE)
    with pytest.raises(ValidationError, match="not taking deliveries"):
        approve(world.stepped_up("lead"), requested)


@pytest.mark.usefixtures("losses")
def test_the_card_shows_what_expires_while_it_waits(world):
    world.advance(25 * DAY)
    world.sync("deliveries")
    card = world.visitor("lead").read(recovery.ask(world).get_absolute_url())
    assert (
        "3 undelivered events expire while this request can wait, the first at 20 Sep 10:00" in card
    )
    assert "A slice that has been sent can't be recalled" in card


def test_a_recovery_is_not_asked_for_on_part_of_the_history(world):
    world.failed_delivery()
    Feed.objects.update(complete_since=None)
    with pytest.raises(ValidationError, match="is incomplete"):
        recovery.ask(world)


def test_the_types_that_a_setting_supplies_are_frozen_too(world, settings):
    settings.GATEWAY_EVENT_TYPES = ["deposit.settled", "deposit.reversed"]
    world.failed_delivery()
    replay = recovery.ask(world)
    settings.GATEWAY_EVENT_TYPES = ["deposit.settled"]
    with pytest.raises(ValidationError, match="not the one that was asked for"):
        recovery.approve(world.stepped_up("lead"), replay)
