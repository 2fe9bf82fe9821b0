"""Only a command that can't have left is called unsent, on any page, whatever came last."""

import io
import re

import pytest
from django.core.exceptions import ValidationError
from django.core.management import call_command

from accounts.models import SYSTEM
from auditlog.models import Entry
from auditlog.trail import trail
from deliveries.commands import lifecycle
from deliveries.events import marks
from deliveries.models import Command
from deliveries.replays import approval
from deliveries.tasks import send_command
from gateway.client import Client
from tests.auditlog.conftest import back_office  # noqa: F401
from tests.deliveries.commands.queued import queued_slice
from tests.deliveries.replays.conftest import (
    approved,  # noqa: F401
    losses,  # noqa: F401
    requested,  # noqa: F401
)
from tests.support import programs, recovery
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, words

UNSENT = re.compile(r"never sent|unsent|not sent|before sending", re.IGNORECASE)


@pytest.fixture
def resend(world):
    delivery = world.failed_delivery()
    world.sync()
    return world.resend(world.stepped_up("support"), delivery)[0]


@pytest.fixture
def part(world):
    return queued_slice(world)


@pytest.fixture
def backup(tmp_path):
    """Calling it takes a backup, and gives the function that restores it."""

    def take():
        path, quiet = tmp_path / "backup.jsonl", {"verbosity": 0, "stdout": io.StringIO()}
        call_command(
            "dumpdata",
            exclude=["contenttypes", "auth.permission"],
            format="jsonl",
            output=path,
            **quiet,
        )

        def restore():
            call_command("flush", interactive=False, **quiet)
            call_command("loaddata", path, **quiet)

        return restore

    return take


def story(world, command):
    """All that a lead can read of it."""
    lead = world.visitor("lead")
    pages = [command.get_absolute_url(), "/audit/", "/audit/exceptions/"]
    pages += [
        command.slice.replay.get_absolute_url() if command.slice else f"/events/{command.event_id}/"
    ]
    return " ".join(lead.read(page) for page in pages)


def keys_of(world, kind):
    return [each["key"] for each in world.sandbox.commands() if each["kind"] == kind]


def state_of(command):
    return Command.objects.get(pk=command.pk).state


def send_and_die(monkeypatch, command):
    """The worker is killed after the gateway has acted, and before it saves the answer."""
    send = Client.command

    def killed(*args, **kwargs):
        send(*args, **kwargs)
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(Client, "command", killed)
        with pytest.raises(SystemExit):
            send_command(command.pk)


@pytest.mark.slow
def test_a_slice_in_flight_then_a_kill_and_an_expired_step_up(world, part, monkeypatch):
    send_and_die(monkeypatch, part)
    world.advance(6 * MINUTE)
    world.run(MINUTE)
    assert keys_of(world, "replay") == [part.key]
    said = story(world, part)
    assert "Sent, with no answer." in said
    assert not UNSENT.search(said)


@pytest.mark.slow
def test_stop_while_the_gateway_answers_500(world, part):
    world.sandbox.fault("status", "/replay", status=500, times=None)
    world.work()
    approval.stop(world.person("lead"), part.slice.replay)
    world.run(MINUTE)
    said = story(world, part)
    assert "Sent, with no answer." in said
    assert "1 slice has no answer, and may have been carried out." in said
    assert "Under way" not in said
    assert not UNSENT.search(said)


@pytest.mark.slow
def test_a_slice_that_a_lead_found_was_not_carried_out_was_still_sent(world, part):
    world.sandbox.fault("drop", "/replay")
    world.work()
    approval.stop(world.person("lead"), part.slice.replay)
    lifecycle.settle(world.person("lead"), part, was_carried_out=False, evidence="Asked them")
    world.run(MINUTE)
    said = story(world, part)
    assert "1 slice was sent, and not carried out." in said
    assert not UNSENT.search(said)


@pytest.mark.slow
def test_a_check_that_fails_on_a_retry(world, resend):
    world.sandbox.fault("drop", "/resend")
    world.work()
    marks.mark_handled(world.person("support"), ENDPOINT, resend.event_id)
    world.run(MINUTE)
    assert "Sent, with no answer." in story(world, resend)


def test_one_that_the_gateway_turned_away_and_that_then_expired(world, resend):
    world.sandbox.fault("status", "/resend", status=429, retry_after=600, times=None)
    world.work()
    world.advance(HOUR)
    world.run(MINUTE)
    said = story(world, resend)
    assert "Not carried out" in said
    assert not UNSENT.search(said)


def test_one_that_never_connected_is_called_unsent_with_the_gateway_still_away(
    world, resend, settings
):
    settings.GATEWAY_URL = f"http://127.0.0.1:{programs.free_port()}"
    world.run(MINUTE)
    lifecycle.withdraw(resend.actor, resend)
    assert "It was withdrawn before sending." in story(world, resend)


def test_old_entries_claim_no_more_than_they_know(world):
    trail.record(SYSTEM, "command.unknown", "whd_1", reason="withdrawn")
    trail.record(SYSTEM, "command.expired", "whd_2", reason="expired")
    page = world.visitor("auditor").read("/audit/")
    assert "withdrawn" not in page
    assert not UNSENT.search(page)


@pytest.mark.slow
@pytest.mark.parametrize("later", [10 * MINUTE, 2 * HOUR, 8 * DAY], ids=str)
@pytest.mark.parametrize("was", ["queued", "parked"])
def test_a_resend_that_was_sent_after_the_backup(world, resend, backup, was, later):
    if was == "parked":
        world.advance(6 * MINUTE)
        world.work()
    assert state_of(resend) == was
    restore = backup()
    world.step_up(resend.actor)
    world.work()
    world.advance(later)
    restore()
    world.connect_mirror()
    world.sync()
    assert "Sent outside Waybill 0" in story(world, resend)

    world.run(MINUTE, every=MINUTE / 3)
    said = story(world, resend)
    assert "Outcome unknown 1" in said
    assert "The gateway's record: Entry" in said
    assert not UNSENT.search(said)
    with pytest.raises(ValidationError, match="too late"):
        lifecycle.withdraw(resend.actor, resend)
    with pytest.raises(ValidationError, match="yet to answer"):
        world.resend(world.stepped_up("support"), resend.delivery)
    world.run(MINUTE, every=MINUTE / 3)
    assert keys_of(world, "resend") == [resend.key]
    assert "Sent outside Waybill 0" in story(world, resend)


@pytest.mark.slow
@pytest.mark.parametrize("later", [2 * MINUTE, 10 * MINUTE, 2 * DAY], ids=str)
@pytest.mark.parametrize("publish_delay", [0, 540])
def test_a_slice_that_was_sent_after_the_backup_keeps_its_key(
    world, part, backup, later, publish_delay
):
    world.advance(4 * MINUTE)
    world.sandbox.behave(publish_delay=publish_delay)
    restore = backup()
    world.work()
    world.advance(later)
    restore()
    world.connect_mirror()
    world.run(MINUTE, every=MINUTE / 3)
    approval.resume(world.stepped_up("lead2"), part.slice.replay)
    world.run(MINUTE, every=MINUTE / 3)
    world.run(12 * MINUTE, every=4 * MINUTE)

    assert keys_of(world, "replay") == [part.key]
    assert state_of(part) == "accepted"
    said = story(world, part)
    assert "Sent outside Waybill 0" in said
    assert not UNSENT.search(said)


@pytest.mark.slow
@pytest.mark.parametrize("was_sent", [True, False])
@pytest.mark.parametrize("end", ["expired", "withdrawn"])
def test_after_a_restore_nothing_is_claimed_until_the_gateway_has_been_read(
    world, resend, backup, was_sent, end
):
    restore = backup()
    if was_sent:
        world.work()
    world.advance(2 * HOUR if end == "expired" else 10 * MINUTE)
    restore()
    world.connect_mirror()
    world.sandbox.fault("status", "/v1/", method="GET", status=503, times=None)
    if end == "withdrawn":
        lifecycle.withdraw(resend.actor, resend)
    world.work()
    assert state_of(resend) == "unknown"
    assert not UNSENT.search(story(world, resend))

    world.sandbox.clear_faults()
    world.run(20 * MINUTE, every=5 * MINUTE)
    assert state_of(resend) == ("unknown" if was_sent else end)
    assert bool(UNSENT.search(story(world, resend))) != was_sent


@pytest.mark.slow
def test_slices_that_were_issued_after_the_backup_are_not_called_unsent(world, approved, backup):  # noqa: F811
    restore = backup()
    assert recovery.carry_out(world, approved) == "finished"
    world.advance(HOUR)
    restore()
    world.connect_mirror()
    world.work()
    assert recovery.state_of(approved) == "paused:step_up"
    assert "no record of sending 3" in world.visitor("lead").read(approved.get_absolute_url())
    approval.stop(world.person("lead"), approved)
    page = world.visitor("lead").read(approved.get_absolute_url())
    assert "no record of sending 3 slices" in page
    assert not UNSENT.search(page)


@pytest.mark.slow
def test_going_round_waybill_cannot_hide_behind_a_resend_that_was_watched(
    world,
    resend,
    back_office,  # noqa: F811
):
    world.sandbox.fault("status", "/resend", status=401, times=2)
    world.run(MINUTE)
    assert state_of(resend) == "parked"
    assert back_office.resend({"id": resend.delivery_id}).is_success
    world.run(MINUTE)
    assert "Sent outside Waybill 1" in story(world, resend)


def test_withdrawing_twice_withdraws_once(world, resend):
    support = world.visitor("support")
    for _ in range(2):
        page = support.submit(f"/commands/{resend.pk}/withdraw/")
        assert "too late" not in words(page)
    assert Entry.objects.filter(action="command.withdrawn").count() == 1


def test_settling_twice_settles_once_and_another_answer_is_refused(world, resend):
    world.sandbox.fault("drop_reply", "/resend")
    world.work()
    lead, settled = world.person("lead"), Entry.objects.filter(action="command.settled")
    for _ in range(2):
        lifecycle.settle(lead, resend, was_carried_out=True, evidence="In the log")
    assert settled.count() == 1
    lifecycle.settle(lead, resend, was_carried_out=True, evidence="They wrote back too")
    assert settled.latest("pk").facts["evidence"] == "They wrote back too"
    for person, answer in [(lead, False), (world.person("lead2"), True)]:
        with pytest.raises(ValidationError, match="has been answered"):
            lifecycle.settle(person, resend, was_carried_out=answer, evidence="In the log")
