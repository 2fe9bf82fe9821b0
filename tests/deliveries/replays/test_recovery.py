"""Whole recoveries, judged by the merchant's ledger."""

import json
from datetime import datetime, timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from deliveries.models import Delivery, DuplicateTest, Incident, Replay
from deliveries.replays import plans
from deliveries.replays.report import report
from tests.support import recovery
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, words

CHECKLIST = f"/endpoints/{ENDPOINT}/recovery/"


@pytest.fixture(autouse=True)
def large_pages(settings):
    settings.GATEWAY_PAGE_SIZE = 200


def times_credited(world, events):
    processed = world.sandbox.ledger()["processed"]
    return {processed.get(event_id, 0) for event_id in events}


def replays_sent(world):
    return [command for command in world.sandbox.commands() if command["kind"] == "replay"]


def planned(world):
    return json.loads(world.command("plan", ENDPOINT, "--json"))["commands"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "reading",
    [
        {},
        {"only_failed_covers": "undelivered", "bounds": "inclusive", "order": "oldest"},
        {"event_lead": 60, "over_cap": "refuse", "order": "attempted"},
    ],
    ids=["default", "loose", "early"],
)
def test_a_34_hour_outage_ends_with_every_event_credited_once_and_few_duplicates(world, reading):
    world.sandbox.behave(**reading)
    world.sandbox.traffic(per_minute=0.05)
    world.advance(10 * DAY)
    [old_failure] = world.sandbox.emit(poison=500)
    world.advance(18 * DAY + 12 * HOUR)
    world.sandbox.poison(old_failure, None)
    lost = recovery.outage(world)
    world.advance(10 * MINUTE)
    assert (len(lost), times_credited(world, [old_failure, *lost])) == (2040, {0})
    already_delivered = set(world.sandbox.ledger()["processed"])

    replay = recovery.recover(world)

    assert times_credited(world, [old_failure, *lost]) == {1}
    resent = [event for command in replays_sent(world) for event in command["events"]]
    assert sum(event in already_delivered for event in resent) <= 0.01 * len(resent)
    assert [command["body"]["only_failed"] for command in replays_sent(world)] == [True, False]
    closing = report(replay, timezone.now())
    assert closing.recovered + closing.newly_found == closing.events == 2041
    assert closing.newly_found in (600, 601)
    assert planned(world) == []
    assert "2,041 of 2,041 missing events" in world.visitor("auditor").read(
        replay.get_absolute_url()
    )


@pytest.mark.slow
@pytest.mark.parametrize("over_cap", ["truncate", "truncate_oldest", "refuse"])
def test_35000_events_whose_blind_period_ran_at_five_times_the_peak(world, over_cap):
    world.sandbox.behave(
        over_cap=over_cap, bounds="inclusive" if over_cap == "refuse" else "exclusive"
    )
    lost = recovery.outage(world, per_minute=8, blind_per_minute=40)
    world.advance(2 * MINUTE)
    assert len(lost) > 35_000

    replay = recovery.recover(world)

    assert times_credited(world, lost) == {1}
    assert replay.slices.filter(state="split").exists()
    closing = report(replay, timezone.now())
    assert closing.recovered + closing.newly_found == closing.events == len(lost)


@pytest.mark.slow
def test_the_checklist_from_the_damage_to_the_closing_report_with_no_date_typed(world):
    lost = recovery.outage(world, per_minute=0.1)
    world.sandbox.traffic(per_minute=0)
    world.sync()
    support, lead = world.visitor("support"), world.visitor("lead")
    page = support.read(CHECKLIST)
    assert "First, get the endpoint taking deliveries again" in page
    assert "Failed0 Canceled144 Still retrying0 Never got a delivery≈" in page
    assert support.get(CHECKLIST).context["recovery"].never_sent == pytest.approx(60, abs=3)
    assert "so the window ends now" in page

    offered = support.get(CHECKLIST).context["recovery"].candidates[0]
    support.submit(f"{CHECKLIST}test/", {"event_id": offered.event_id, "was_credited": "on"})
    assert "it proves nothing yet" in support.read(CHECKLIST)
    world.run(MINUTE)
    assert "Was this event credited twice?" in support.read(CHECKLIST)
    page = support.submit(f"/tests/{DuplicateTest.objects.get().pk}/attest/", {"balance": "same"})
    assert "The plan is ready" in words(page)

    support.submit(f"{CHECKLIST}request/", {"reason": "Outage"})
    replay = Replay.objects.get()
    assert "waiting for a lead" in support.read(CHECKLIST)
    form = {"fingerprint": replay.fingerprint, "handler_is_safe": "on"}
    lead.submit(f"/replays/{replay.pk}/approve/", form)
    assert recovery.carry_out(world, replay) == "finished"
    assert times_credited(world, lost) == {1}
    assert "Recovered144 Newly found60 Still failing0 Expired0" in support.read(CHECKLIST)

    # No original has come since the gap, so its last minutes are still unaccounted for.
    assert "This recovery stays open for the remainder" in support.read(CHECKLIST)
    world.sandbox.emit()
    world.run(MINUTE)
    [remainder] = planned(world)
    assert datetime.fromisoformat(remainder["body"]["created_after"]) > timezone.now() - HOUR
    assert Incident.objects.get().closed_at is None
    recovery.recover(world)
    world.run(10 * MINUTE, every=5 * MINUTE)
    assert "nothing left that a replay could recover" in support.read(CHECKLIST)
    assert Incident.objects.get().closed_at


def test_the_plan_ends_a_minute_after_the_first_original_since_the_gap(world):
    lost = recovery.outage(world, per_minute=0.1)
    world.advance(HOUR)
    with pytest.raises(CommandError, match="Run `waybill sync`"):
        planned(world)
    world.sync("deliveries")
    world.sandbox.calls(clear=True)

    [command] = planned(world)
    first_lost = Delivery.objects.get(event_id=lost[0]).created_at
    resumed = Delivery.objects.filter(status="delivered", created_at__gt=first_lost).earliest(
        "created_at"
    )
    after, before = (
        datetime.fromisoformat(command["body"][f"created_{n}"]) for n in ("after", "before")
    )
    assert timedelta() < first_lost - MINUTE - after < timedelta(seconds=1)
    assert before == resumed.created_at + MINUTE
    assert (command["known_events"], command["body"]["only_failed"]) == (145, False)
    assert "those of a disabled endpoint have no delivery" in world.command("plan", "wallet")
    assert world.sandbox.calls() == []


@pytest.mark.slow
def test_two_disables_by_hand_are_both_covered_and_the_time_between_them_is_not(world):
    world.sandbox.traffic(per_minute=0.2)
    for _ in range(2):
        world.advance(5 * HOUR)
        [stuck] = world.sandbox.emit(poison=500)
        world.run(HOUR, every=20 * MINUTE)
        world.sandbox.disable()
        world.run(2 * HOUR, every=20 * MINUTE)
        world.sandbox.poison(stuck, None)
        world.sandbox.enable()
    world.advance(HOUR)
    every = [event["id"] for event in world.sandbox.events()]

    recovery.recover(world)
    assert times_credited(world, every) == {1}
    assert sum(len(command["events"]) for command in replays_sent(world)) < 70


@pytest.mark.slow
def test_what_is_too_old_is_said_and_the_rest_is_recovered(world):
    lost = recovery.outage(world, per_minute=0.1)
    world.sandbox.traffic(per_minute=0.01)
    world.advance(29 * DAY)
    world.sync("deliveries")
    assert "undelivered events are over 30 days old" in world.command("plan", ENDPOINT)
    recovery.recover(world)
    assert times_credited(world, lost[:59]) == {0}
    assert times_credited(world, lost[62:]) == {1}


@pytest.mark.slow
def test_a_gateway_that_wants_event_types_is_given_those_of_the_setting(world, settings):
    world.sandbox.behave(event_types_required=True)
    settings.GATEWAY_EVENT_TYPES = ["deposit.settled", "deposit.reversed"]
    lost = recovery.outage(world, per_minute=0.1)
    world.advance(HOUR)
    recovery.recover(world)
    assert times_credited(world, lost) == {1}
    assert plans.for_recovery(world.endpoint, timezone.now()).slices == []
