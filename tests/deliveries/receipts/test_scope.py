"""What lies outside the gaps is judged too, and an all-clear needs everything to be checked."""

import re
from contextlib import suppress

import pytest
from django.core.management import CommandError

from deliveries.models import Delivery, Reconciliation
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE

with_and_without_events = pytest.mark.parametrize("has_events", [True, False])
ALL_CLEAR = "The inbox and the gateway agree"


@pytest.fixture
def second_endpoint(world, settings):
    world.sandbox.reset(world.sandbox.now(), endpoints=[ENDPOINT, "whep_B"])
    settings.GATEWAY_ENDPOINTS = {ENDPOINT: "Payouts", "whep_B": "Wallet"}


def missing(desk, **files):
    report = desk.report("--endpoint", ENDPOINT, **files)
    return {each["event_id"]: each["verdict"] for each in report.get("missing", [])}


def latest_page(world, **query):
    url = Reconciliation.objects.latest("pk").get_absolute_url()
    return world.visitor("support").get(url, query).content.decode()


def renumbered(inbox):
    """With the table's own row numbers where the sequences should be."""
    ids = [line.partition(",")[0] for line in inbox.splitlines()[1:]]
    return "event_id,seq\n" + "".join(f"{pk},{n}\n" for n, pk in enumerate(ids, start=1))


@with_and_without_events
@pytest.mark.usefixtures("second_endpoint")
def test_the_newest_events_of_a_disabled_endpoint_each_get_a_verdict(desk, world, has_events):
    desk.emit(None, None)
    world.sandbox.handler(mode=502)
    canceled = world.sandbox.emit(110)
    world.advance(HOUR)
    world.sandbox.disable()
    world.advance(HOUR)
    never_sent = world.sandbox.emit(40)
    world.advance(HOUR)
    events = desk.events() if has_events else None

    text = desk.run("--endpoint", ENDPOINT, events=events)
    assert ALL_CLEAR not in text
    assert all(pk in text for pk in canceled + never_sent)
    assert "re-enable it first" in text
    assert "Only a replay reaches them" in text
    verdicts = missing(desk, events=events)
    assert {verdicts[pk] for pk in canceled} == {"stopped"}
    assert {verdicts[pk] for pk in never_sent} == {"undelivered"}

    pages = latest_page(world, all="stopped") + latest_page(world, all="disabled")
    assert set(re.findall(r'href="/events/(\w+)/"', pages)) == set(verdicts)
    assert f"{len(verdicts)} {'sequences' if has_events else 'events'} are missing" in pages
    assert "answer good" not in pages


@with_and_without_events
@pytest.mark.usefixtures("second_endpoint")
def test_the_notice_of_an_endpoints_own_disable_needs_no_replay(desk, world, has_events):
    desk.emit(None)
    world.sandbox.handler(mode=502)
    world.sandbox.emit(50)
    world.advance(30 * HOUR)
    text = desk.run("--endpoint", ENDPOINT, events=desk.events() if has_events else None)
    notice = Delivery.objects.get(event_type="webhook.endpoint.disabled")
    assert notice.event_id in text.partition("notice that an endpoint was disabled")[2]
    assert "only a replay" not in world.visitor("support").read(f"/events/{notice.event_id}/")


def test_every_id_is_on_some_page_however_many_there_are(desk, world):
    desk.emit(None)
    stopped = world.sandbox.emit(1010, poison=410)
    desk.run(events=desk.events())
    pages = [latest_page(world, all="stopped", page=page) for page in (1, 2)]
    assert re.findall(r'href="/events/(\w+)/"', "".join(pages)) == stopped


@with_and_without_events
def test_an_export_that_stops_early_is_told_what_came_after(desk, has_events):
    _, accepted, retrying = desk.emit(None, None, 500)
    files = {"inbox": desk.inbox([accepted]), "events": desk.events() if has_events else None}
    assert missing(desk, **files) == {accepted: "unknown", retrying: "retrying"}
    assert "Export the inbox again" in desk.run(**files)
    assert "disagree" not in desk.run(**files)


@with_and_without_events
def test_before_a_pruned_export_only_what_was_never_accepted_is_missing(desk, world, has_events):
    pruned, stopped, also_pruned, _, _ = desk.emit(None, 410, None, None, None)
    inbox = desk.inbox(without=[pruned, also_pruned])
    assert missing(desk, inbox=inbox, events=desk.events() if has_events else None) == {
        stopped: "stopped"
    }


@with_and_without_events
def test_a_pruned_export_agrees_from_its_first_event_on(desk, world, has_events):
    pruned, _, _ = desk.emit(None, None, None)
    text = desk.run(inbox=desk.inbox([pruned]), events=desk.events() if has_events else None)
    assert f"{ALL_CLEAR} on sequences 2 to 3, from 21 Aug 10:01 to 21 Aug 10:02." in text
    assert "answer good" in latest_page(world)


def test_a_loss_from_long_before_the_export_is_only_remarked_on(desk, world):
    desk.emit(410)
    desk.run(inbox="event_id,sequence\nevt_1,1")
    world.advance(31 * DAY)
    desk.emit(None, None)
    assert f"{ALL_CLEAR} on sequences 2 to 3" in desk.run()
    assert "too old to resend: 1" in latest_page(world)


def test_a_stopped_event_is_reported_whatever_the_sequences_say(desk):
    _, _, stopped, _, _ = desk.emit(None, None, 410, None, None)
    inbox = renumbered(desk.inbox())
    assert desk.report(inbox=inbox)["events"] == [{"event_id": stopped, "verdict": "stopped"}]
    assert "1 event is missing." in desk.run(inbox=inbox)


def test_events_that_may_be_in_a_gap_are_all_listed_and_not_counted_again(desk):
    desk.emit(None)
    stopped = desk.emit(*[410] * 5)
    desk.emit_while_disabled()
    desk.emit(None)
    text = desk.run()
    assert all(f"{pk} (may be in a gap)" in text for pk in stopped)
    assert "\n6 sequences are missing.\n" in text


def test_an_event_known_only_by_a_failed_resend_is_missing(desk, world):
    desk.emit(None, None)
    resend = {"id": "whd_R1", "event_id": "evt_R1", "resend": True, "status": "failed"}
    world.sandbox.put(ENDPOINT, world.sandbox.deliveries()[-1] | resend)
    assert missing(desk) == {"evt_R1": "stopped"}


def test_a_disabled_endpoint_never_agrees_though_no_event_is_known(desk, world):
    desk.emit(None, None)
    desk.emit_while_disabled(3)
    world.sync()
    assert desk.report() == {"gaps": [], "events": [], "unchecked": ["disabled_period"]}
    assert ALL_CLEAR not in desk.run()


def test_a_disabled_period_is_cleared_by_events_that_bear_out_the_sequences(desk, world):
    desk.emit(None, None)
    world.sandbox.disable()
    world.advance(HOUR)
    world.sandbox.enable()
    world.advance(5 * MINUTE)
    desk.emit(None)
    world.sync()
    assert ALL_CLEAR not in desk.run()
    assert ALL_CLEAR in desk.run(events=desk.events())


def test_an_unreadable_record_rules_out_an_all_clear(desk, world):
    desk.emit(None, None)
    odd = {"id": "whd_X1", "event_id": "evt_X1", "status": "paused"}
    world.sandbox.put(ENDPOINT, world.sandbox.deliveries()[-1] | odd)
    with suppress(CommandError):
        world.sync("deliveries")
    report = desk.report(sync=False)
    assert report["events"] == [{"event_id": "evt_X1", "verdict": "unknown"}]
    assert report["unchecked"] == ["unread_records"]


@pytest.mark.parametrize(
    ("line", "unchecked"),
    [
        ("evt_01M0H", ["unread_lines"]),
        ("evt C3,,,", ["unread_lines"]),
        ("(2 rows)", None),
        ("Total,2,,", None),
        ("event_id,sequence,received_at,reference", None),
    ],
)
def test_a_line_that_may_have_been_an_event_rules_out_an_all_clear(desk, line, unchecked):
    desk.emit(None, None)
    assert desk.report(inbox=desk.inbox() + line).get("unchecked") == unchecked
    assert (ALL_CLEAR in desk.run(inbox=desk.inbox() + line)) == (unchecked is None)


def test_a_row_without_a_sequence_rules_it_out_until_the_events_fill_it_in(desk):
    _, last = desk.emit(None, None)
    inbox = f"{desk.inbox(without=[last])}{last},,,\n"
    assert ALL_CLEAR not in desk.run(inbox=inbox)
    assert f"{ALL_CLEAR} on sequences 1 to 2" in desk.run(inbox=inbox, events=desk.events())
