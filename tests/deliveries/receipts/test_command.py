import json
import subprocess

import pytest
from django.core.management import CommandError

from auditlog.models import Entry
from deliveries.events import marks
from deliveries.models import Delivery, Reconciliation
from deliveries.receipts import limits
from gateway.models import Feed
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, WAYBILL, environment

with_and_without_events = pytest.mark.parametrize("has_events", [True, False])


def test_an_inbox_with_everything_has_nothing_to_report(desk):
    desk.emit(None, None, None)
    assert desk.report() == {"gaps": [], "events": []}
    assert "agree on sequences 1 to 3, from 21 Aug 10:00 to 21 Aug 10:02." in desk.run()
    made = Reconciliation.objects.first()
    entry = Entry.objects.filter(action="reconciliation.made").first()
    assert (entry.actor_id, entry.target) == ("system", f"reconciliation:{made.pk}")


@with_and_without_events
def test_a_gap_retries_then_stops_then_expires(desk, world, has_events):
    desk.emit(None, 500, 500, None)
    given = desk.events() if has_events else None
    assert desk.gaps(events=given) == [(2, 3, "retrying")]
    world.advance(5 * DAY)
    assert desk.gaps(events=given) == [(2, 3, "stopped")]
    world.advance(26 * DAY)
    assert desk.gaps(events=given) == [(2, 3, "expired")]


@with_and_without_events
def test_a_young_gap_is_not_normal_after_a_410_or_a_disable(desk, world, has_events):
    desk.emit(None, 500, None)
    desk.emit_while_disabled(0)
    desk.emit(500, 410, None)
    assert desk.gaps(events=desk.events() if has_events else None) == [
        (2, 2, "stopped"),
        (4, 4, "retrying"),
        (5, 5, "stopped"),
    ]


def test_events_of_one_instant_are_not_told_apart_by_guessing(desk, world):
    for poison in (None, 410, None, 500, None):
        world.sandbox.emit(poison=poison)
    assert desk.gaps() == [(2, 2, "unknown"), (4, 4, "unknown")]
    assert desk.gaps(events=desk.events()) == [(2, 2, "stopped"), (4, 4, "retrying")]


def test_events_made_while_disabled_need_the_events_to_be_seen(desk):
    desk.emit(None, 500, None)
    desk.emit_while_disabled(2)
    desk.emit(None)
    assert desk.gaps() == [(2, 2, "stopped"), (4, 5, "unknown")]
    assert "since_sequence=2" in desk.run()
    assert desk.gaps(events=desk.events()) == [(2, 2, "stopped"), (4, 5, "undelivered")]
    assert "Only a replay reaches them" in desk.run(events=desk.events())


def test_one_retrying_delivery_does_not_vouch_for_a_wider_gap(desk):
    desk.emit(None)
    desk.emit_while_disabled(type="withdrawal.paid")
    desk.emit(500, None)
    assert desk.gaps() == [(2, 3, "unknown")]
    assert "never been sent" in desk.run(events=desk.events())


def test_a_loss_takes_events_on_both_sides_and_four_days(desk, world):
    [first] = desk.emit(None)
    lost = desk.emit_while_disabled(2)
    [last] = desk.emit(None)
    assert desk.gaps(events=desk.events(without=lost)) == [(2, 3, "unknown")]

    world.advance(5 * DAY)
    assert desk.gaps(events=desk.events(without=lost)) == [(2, 3, "lost")]
    assert "Sequence 2–3, after 2026-08-21T03:00" in desk.run(events=desk.events(without=lost))
    assert desk.gaps() == [(2, 3, "unknown")]
    for edge in (first, last):
        assert desk.gaps(events=desk.events(without=[*lost, edge])) == [(2, 3, "unknown")]
    two_pages = desk.events(without=[*lost, last]) + desk.events(without=[*lost, first])
    assert desk.gaps(events=two_pages) == [(2, 3, "unknown")]


def test_an_event_with_a_delivery_is_not_lost_though_the_events_lack_it(desk, world):
    _, failing, _ = desk.emit(None, 500, None)
    world.advance(5 * DAY)
    assert desk.gaps(events=desk.events(without=[failing])) == [(2, 2, "stopped")]


@with_and_without_events
def test_a_stale_or_unfinished_mirror_gives_unknown(desk, world, has_events):
    desk.emit(None, 500, None)
    options = {"events": desk.events() if has_events else None, "sync": False}
    assert desk.gaps(**options) == [(2, 2, "unknown")]
    world.sync("deliveries")
    assert desk.gaps(**options) == [(2, 2, "retrying")]
    world.advance(10 * MINUTE)
    assert desk.gaps(**options) == [(2, 2, "unknown")]
    world.sync("deliveries")
    Feed.objects.update(complete_since=None)
    assert desk.gaps(**options) == [(2, 2, "unknown")]


def test_a_delivery_that_could_not_be_read_is_not_taken_for_none(desk, world):
    desk.emit(None, 500, None)
    world.sandbox.put(ENDPOINT, world.sandbox.deliveries()[1] | {"status": "paused"})
    with pytest.raises(CommandError):
        world.sync("deliveries")
    assert desk.gaps(events=desk.events(), sync=False) == [(2, 2, "unknown")]


def test_both_ways_from_the_first_event_of_the_file_on(desk, world):
    before, _, dropped, timed_out, _, after = desk.emit(None, None, None, "timeout", None, None)
    world.advance(5 * DAY)
    report = desk.report(inbox=desk.inbox(without=[before, dropped, after]))
    assert report["gaps"] == [{"first": 3, "last": 3, "verdict": "unknown"}]
    assert report["events"] == [
        {"event_id": dropped, "verdict": "delivered_not_in_inbox"},
        {"event_id": timed_out, "verdict": "failed_but_in_inbox"},
        {"event_id": after, "verdict": "unknown"},
    ]
    assert [(each["event_id"], each["sequence"]) for each in report["missing"]] == [
        (dropped, 3),
        (after, None),
    ]


def test_a_late_retry_in_todays_export_does_not_accuse_yesterdays_events(desk, world):
    late, *yesterday = desk.emit(500, None, None)
    world.sandbox.poison(late, None)
    world.advance(DAY)
    desk.emit(None)
    inbox = desk.inbox(without=yesterday)
    assert desk.report(inbox=inbox)["events"] == []
    assert "The export may start too late" in desk.run(inbox=inbox)


def test_a_resend_is_what_counts_and_an_old_export_is_told_so(desk, world):
    _, failing, _ = desk.emit(None, 410, None)
    old = desk.inbox()
    world.sync("deliveries")
    world.sandbox.poison(failing, 500)
    world.resend(world.stepped_up("support"), Delivery.objects.get(event_id=failing))
    world.run(MINUTE / 3)
    assert desk.gaps() == [(2, 2, "retrying")]
    world.sandbox.poison(failing, None)
    world.advance(HOUR)
    assert desk.gaps() == []
    assert "Export the inbox again" in desk.run(inbox=old)


def test_an_event_credited_by_hand_is_not_to_be_resent(desk, world):
    _, failing, _ = desk.emit(None, 410, None)
    marks.mark_handled(world.person("support"), ENDPOINT, failing)
    assert "Do not resend" in desk.run()
    inbox = f"{desk.inbox()}{failing},,,\n"
    assert desk.gaps(inbox=inbox, events=desk.events()) == []


def test_a_gap_of_any_width_costs_the_same(desk):
    desk.emit(None)
    inbox = f"{desk.inbox()}evt_typo1,{10**15},,\n"
    assert desk.gaps(inbox=inbox) == [(2, 10**15 - 1, "unknown")]


def test_the_file_dates_a_gap_that_is_older_than_the_mirror(desk):
    inbox = "event_id,sequence,received_at\nevt_1,1,2026-06-01\nevt_3,3,2026-06-02\n"
    assert desk.gaps(inbox=inbox) == [(2, 2, "expired")]


def test_with_several_endpoints_one_must_be_named_and_only_it_counts(desk, world, settings):
    world.sandbox.reset(world.sandbox.now(), endpoints=[ENDPOINT, "whep_B"])
    settings.GATEWAY_ENDPOINTS = {ENDPOINT: "Wallet", "whep_B": ""}
    desk.emit(None)
    world.sandbox.handler(mode=410)
    desk.emit(None)
    world.sandbox.handler(mode="ok")
    desk.emit(None)
    with pytest.raises(CommandError, match="--endpoint: whep_A, whep_B"):
        desk.run()
    assert desk.gaps("--endpoint", "wallet") == [(2, 2, "stopped")]


def test_files_that_contradict_each_other_are_refused(desk):
    first, _ = desk.emit(None, None)
    with pytest.raises(CommandError, match="disagree about sequence 1"):
        desk.run(events=desk.events().replace(first, "evt_other"))
    assert not Reconciliation.objects.exists()


def test_a_missing_or_oversized_file_is_named_without_being_read(world, tmp_path):
    with pytest.raises(CommandError, match=r"none\.csv can't be read"):
        world.command("reconcile", str(tmp_path / "none.csv"))
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(CommandError, match="over 256 MB"):
        world.command("reconcile", file.name)


def test_the_events_can_be_piped_so_that_they_are_never_saved(desk):
    desk.emit(None, None)
    desk.run()
    done = subprocess.run(
        [*WAYBILL, "reconcile", "inbox.csv", "--events", "-", "--json"],
        input=desk.events().encode(),
        capture_output=True,
        cwd=desk.folder,
        env=environment(),
        check=True,
    )
    # The process is on the real clock, by which the mirror is old.
    assert json.loads(done.stdout) == {"gaps": [], "events": [], "unchecked": ["stale_mirror"]}
    assert Reconciliation.objects.latest("pk").summary.events_given == 2
