from datetime import datetime

import pytest
from django.core.exceptions import PermissionDenied, ValidationError
from django.utils import timezone

from accounts import people
from accounts.models import SYSTEM
from deliveries.commands import lifecycle
from deliveries.events import marks
from deliveries.models import Command
from deliveries.replays import approval, duplicate_test, running
from deliveries.replays.report import report
from tests.support import recovery
from tests.support.recovery import run_until_it_stops, state_of
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, START


def sent(world):
    return [command for command in world.sandbox.commands() if command["kind"] == "replay"]


def test_slices_go_one_at_a_time_oldest_first_under_the_approvers_name(world, losses, approved):
    world.work()
    assert [command["events"] for command in sent(world)] == [[losses[0]]]
    assert run_until_it_stops(world, approved) == "finished"
    assert [command["events"] for command in sent(world)] == [[each] for each in losses]
    assert {command["subject"] for command in sent(world)} == {approved.approved_by.subject}
    assert len({command["key"] for command in sent(world)}) == 3


@pytest.mark.slow
def test_a_2xx_is_never_reported_as_recovered(world, approved):
    world.sandbox.fault("raw", "/replay", body="{}", status=202)
    assert run_until_it_stops(world, approved) == "paused:failing"
    closing = report(approved, timezone.now())
    assert (closing.recovered, closing.still_failing) == (0, 3)


@pytest.mark.slow
def test_it_pauses_when_a_slice_fails_and_another_lead_resumes_with_their_own_step_up(
    world, losses, approved
):
    world.sandbox.poison(losses[0])
    assert run_until_it_stops(world, approved) == "paused:failing"
    world.run(MINUTE)
    assert len(sent(world)) == 1

    other = world.visitor("lead2")
    other.submit(f"/replays/{approved.pk}/resume/")
    assert run_until_it_stops(world, approved) == "finished"
    assert sent(world)[-1]["subject"] == other.person.subject
    closing = report(approved, timezone.now())
    assert (closing.events, closing.recovered, closing.still_failing) == (3, 2, 1)


@pytest.mark.slow
@pytest.mark.usefixtures("requested")
def test_it_pauses_when_the_step_up_runs_out_and_the_requester_can_not_resume(world):
    replay = recovery.ask(world, by="lead2")
    recovery.approve(world.stepped_up("lead"), replay)
    world.work()
    world.advance(6 * MINUTE)
    assert run_until_it_stops(world, replay) == "paused:step_up"
    checklist = world.visitor("support").read(f"/endpoints/{ENDPOINT}/recovery/")
    assert "The replay has paused. The step-up ran out." in checklist
    with pytest.raises(PermissionDenied):
        approval.resume(world.stepped_up("lead2"), replay)
    world.stepped_up("lead")
    world.run(MINUTE)
    assert len(sent(world)) == 1


@pytest.mark.slow
def test_single_use_step_ups_send_each_slice_once(world, losses, requested):
    world.sandbox.behave(step_up_single_use=True)
    recovery.approve(world.stepped_up("lead"), requested)
    assert recovery.carry_out(world, requested) == "finished"
    assert [command["events"] for command in sent(world)] == [[each] for each in losses]


@pytest.mark.slow
@pytest.mark.parametrize("is_queued", [False, True])
def test_any_lead_stops_it_between_slices(world, approved, is_queued):
    world.work()
    if is_queued:
        world.advance(10)
        world.sync("deliveries")
        running.advance(approved)
        assert Command.objects.filter(state="queued").exists()
    other = world.visitor("lead2")
    other.submit(f"/replays/{approved.pk}/stop/")
    world.run(2 * MINUTE)

    assert len(sent(world)) == 1
    page = other.read(approved.get_absolute_url())
    assert "Recovered1 Newly found0 Still failing2" in page
    assert "2 slices were never sent" in page


@pytest.mark.parametrize("change", ["handled", "moved", "widened"])
def test_the_checks_run_again_before_each_slice(world, losses, approved, change):
    world.work()
    support = world.person("support")
    if change == "handled":
        marks.mark_handled(support, ENDPOINT, losses[1])
    elif change == "moved":
        duplicate_test.attest(support, approved.test, balance_moved=True)
    else:
        approved.slices.filter(state="waiting").update(only_failed=False)
    assert run_until_it_stops(world, approved) == "paused:checks"
    assert len(sent(world)) == 1
    if change != "widened":
        with pytest.raises(ValidationError):
            approval.resume(world.stepped_up("lead"), approved)


def test_a_lead_who_loses_the_role_sends_no_more(world, approved):
    people.set_roles(SYSTEM, approved.sender, ["support"])
    assert run_until_it_stops(world, approved) == "paused:not_sent"
    assert sent(world) == []


@pytest.mark.slow
def test_a_lost_reply_outlasting_the_step_up_is_asked_again_under_the_same_key(world, approved):
    world.sandbox.fault("drop_reply", "/replay")
    world.work()
    world.advance(6 * MINUTE)
    assert run_until_it_stops(world, approved) == "paused:step_up"
    assert "A lead must settle it" in world.visitor("lead").read("/")
    assert recovery.carry_out(world, approved) == "finished"
    assert len(sent(world)) == 3


@pytest.mark.slow
def test_a_lead_settles_a_slice_that_never_arrived_and_it_is_sent_afresh(world, approved):
    world.sandbox.fault("drop", "/replay")
    world.work()
    world.advance(6 * MINUTE)
    run_until_it_stops(world, approved)
    unknown = Command.objects.get(state="unknown")
    lifecycle.settle(
        world.person("lead"), unknown, was_carried_out=False, evidence="Not in the log"
    )
    assert recovery.carry_out(world, approved) == "finished"
    assert len(sent(world)) == 3


@pytest.mark.slow
def test_a_refusal_that_splitting_does_not_cure_pauses_with_the_gateways_words(world, approved):
    world.sandbox.behave(event_types_required=True)
    assert run_until_it_stops(world, approved) == "paused:not_sent"
    assert Command.objects.filter(state="refused").count() == 1 + running.MAX_REFUSALS
    message = world.sandbox.requests()[-1]["response"]["error"]["message"]
    assert message in world.visitor("lead").read(approved.get_absolute_url())


def test_the_start_moves_up_to_the_30_day_edge_and_older_slices_expire(world, losses):
    world.advance(START + 30 * DAY - HOUR - timezone.now())
    world.sandbox.emit()
    world.sync("deliveries")
    recovery.pass_the_duplicate_test(world)
    replay = recovery.ask(world)
    world.advance(START + 30 * DAY + 2 * HOUR - 1.5 * MINUTE - timezone.now())
    world.sync("deliveries")
    recovery.approve(world.stepped_up("lead"), replay)
    assert run_until_it_stops(world, replay) == "finished"

    assert [command["events"] for command in sent(world)] == [[each] for each in losses[1:]]
    assert datetime.fromisoformat(sent(world)[0]["body"]["created_after"]) > replay.windows[1].after
    assert report(replay, timezone.now()).expired == 1


@pytest.mark.slow
def test_it_waits_while_the_mirror_is_blind(world, approved):
    world.sandbox.fault("status", "/deliveries", method="GET", times=None, status=503)
    world.run(4 * MINUTE)
    assert (state_of(approved), len(sent(world))) == ("running", 1)
    world.sandbox.clear_faults()
    assert recovery.carry_out(world, approved) == "finished"
