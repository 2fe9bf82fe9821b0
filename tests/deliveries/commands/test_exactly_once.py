"""Whatever breaks, and wherever, the gateway carries a command out once."""

import subprocess
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils import timezone

from accounts import people
from accounts.models import SYSTEM
from auditlog.models import Entry, Request
from deliveries.commands import dispatch, lifecycle
from deliveries.models import Command
from deliveries.tasks import send_command
from tests.deliveries.commands.queued import queued_slice
from tests.support import programs, recovery
from tests.support.world import DAY, HOUR, MINUTE, WAYBILL, at_once, environment

# A worker in a process of its own, on the test's clock. It may stop before the POST and say so.
WORKER = """
import datetime, time, time_machine
from deliveries.tasks import send_command
from gateway.client import Client
if {waits}:
    Client.command = lambda *args, **kwargs: (print("waiting", flush=True), time.sleep(60))
with time_machine.travel({now!r}, tick=False):
    send_command({pk})
"""


@pytest.fixture(params=["resend", "slice"])
def command(request, world):
    """Queued, and not yet sent."""
    if request.param == "slice":
        return queued_slice(world)
    delivery = world.failed_delivery()
    return world.resend(world.stepped_up("support"), delivery)[0]


@pytest.fixture
def resend(world):
    delivery = world.failed_delivery()
    return world.resend(world.stepped_up("support"), delivery)[0]


def carried_out(world, command):
    kind = "resend" if command.delivery_id else "replay"
    return [each["key"] for each in world.sandbox.commands() if each["kind"] == kind]


def assert_done_once(world, command):
    world.run(2 * MINUTE)
    command.refresh_from_db()
    assert carried_out(world, command) == [command.key]
    assert (command.state, command.in_doubt) == ("accepted", False)
    assert Entry.objects.filter(action="command.accepted", target=command.target).count() == 1
    assert set(world.sandbox.ledger()["processed"].values()) == {1}


@pytest.mark.slow
@pytest.mark.parametrize("when", ["before", "during", "after"])
def test_a_worker_killed_around_the_post(world, command, when):
    if when != "before":
        world.sandbox.fault(
            "hang" if when == "during" else "slow_reply", method="POST", path="/v1/", seconds=2
        )
    world.sandbox.calls(clear=True)
    script = WORKER.format(waits=when == "before", now=timezone.now(), pk=command.pk)
    shell = [*WAYBILL, "shell", "--no-imports", "-c", script]
    with programs.running(shell, env=environment(), stdout=subprocess.PIPE) as worker:
        if when == "before":
            assert worker.stdout.readline() == b"waiting\n"
        else:
            programs.wait_until(
                lambda: carried_out(world, command) if when == "after" else world.sandbox.calls()
            )
        worker.kill()

    command.refresh_from_db()
    assert (command.state, command.in_doubt) == ("sending", True)
    world.run(2 * MINUTE)
    # The dead worker's request may be served after its successor's.
    programs.wait_until(lambda: all(call["status"] for call in world.sandbox.calls()))
    assert_done_once(world, command)


@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "drop"},
        {"kind": "drop_reply"},
        {"kind": "status", "status": 429, "retry_after": 30},
        {"kind": "status", "status": 503},
        {"kind": "status", "status": 401},
        {"kind": "html", "status": 504},
    ],
    ids=lambda fault: "-".join(map(str, fault.values())),
)
def test_a_fault_on_the_way(world, command, fault):
    world.sandbox.fault(**fault, method="POST", path="/v1/")
    assert_done_once(world, command)
    assert len([call for call in world.sandbox.calls() if call["key"] == command.key]) == 2


@pytest.mark.slow
def test_two_workers_given_the_same_task(world, command):
    assert at_once(*[lambda: send_command(command.pk)] * 3) == [None] * 3
    assert len([call for call in world.sandbox.calls() if call["key"] == command.key]) == 1
    assert_done_once(world, command)


@pytest.mark.slow
def test_a_step_up_that_expires_in_the_queue(world, command):
    world.advance(6 * MINUTE)
    world.run(MINUTE)
    assert carried_out(world, command) == []
    if command.slice:
        assert recovery.carry_out(world, command.slice.replay) == "finished"
        command = Command.objects.latest("pk")
    else:
        world.step_up(command.actor)
    assert_done_once(world, command)


@pytest.mark.slow
def test_a_transaction_that_commits_late(world):
    delivery, support = world.failed_delivery(), world.stepped_up("support")
    with transaction.atomic():
        [command] = world.resend(support, delivery)
        assert at_once(lambda: list(dispatch.due(timezone.now()))) == [[]]
    assert_done_once(world, command)


@pytest.mark.slow
def test_retry_after_is_respected(world, resend):
    world.sandbox.fault("status", "/resend", status=429, retry_after=45)
    world.work()
    world.run(timedelta(seconds=40))
    assert carried_out(world, resend) == []
    assert_done_once(world, resend)


@pytest.mark.parametrize("why", ["no step-up", "no gateway"])
def test_one_that_never_left_expires_after_an_hour_and_does_not_fire_later(
    world, settings, resend, why
):
    if why == "no gateway":
        settings.GATEWAY_URL = f"http://127.0.0.1:{programs.free_port()}"
        send_command(resend.pk)
        settings.GATEWAY_URL = world.sandbox.url
    world.advance(HOUR + MINUTE)
    world.step_up(resend.actor)
    world.run(MINUTE)
    assert Command.objects.get().state == "expired"
    assert carried_out(world, resend) == []


@pytest.mark.slow
def test_one_that_may_have_arrived_never_expires_and_keeps_its_key(world, resend):
    world.sandbox.fault("drop_reply", "/resend")
    world.work()
    world.advance(2 * DAY)
    world.run(MINUTE)
    assert "Outcome unknown" in world.visitor("support").read(resend.get_absolute_url())
    with pytest.raises(ValidationError, match="too late"):
        lifecycle.withdraw(resend.actor, resend)
    world.step_up(resend.actor)
    assert_done_once(world, resend)


def test_once_the_gateway_may_have_forgotten_the_key_only_a_lead_settles_it(world, resend):
    world.sandbox.fault("drop_reply", "/resend")
    world.work()
    world.advance(8 * DAY)
    world.step_up(resend.actor)
    world.run(MINUTE)
    assert Command.objects.get().state == "unknown"
    assert carried_out(world, resend) == [resend.key]

    with pytest.raises(PermissionDenied):
        lifecycle.settle(resend.actor, resend, was_carried_out=True, evidence="Trust me")
    lead = world.visitor("lead")
    lead.submit(
        f"/commands/{resend.pk}/settle/", {"outcome": "carried_out", "evidence": "In the log"}
    )
    assert "Our server accepted this" in lead.read(resend.get_absolute_url())


@pytest.mark.parametrize("change", ["deactivated", "no role", "claim", "signed out"])
def test_it_does_not_run_for_someone_who_may_no_longer_send(world, settings, resend, change):
    if change == "deactivated":
        people.set_active(SYSTEM, resend.actor, is_active=False)
    elif change == "no role":
        people.set_roles(SYSTEM, resend.actor, [])
    elif change == "claim":
        settings.OIDC_ROLES_CLAIM = "roles"
        world.sandbox.person("support", roles=["auditor"])
    else:
        people.sign_out(resend.actor)
    world.run(MINUTE)
    assert carried_out(world, resend) == []
    assert Command.objects.get().state == ("parked" if change == "signed out" else "withdrawn")


@pytest.mark.slow
def test_a_step_up_also_mends_a_sign_in_that_the_provider_has_ended(world):
    delivery, support = world.failed_delivery(), world.visitor("support")
    world.sandbox.revoke("support")
    world.advance(HOUR)
    support.submit(f"/deliveries/{delivery.pk}/resend/")
    assert_done_once(world, Command.objects.get())


@pytest.mark.slow
def test_a_command_is_found_by_its_request_id_with_what_was_sent_and_came_back(world, resend):
    assert_done_once(world, resend)
    support = world.visitor("support")
    ours = Request.objects.get(source="waybill", request_id=resend.request_id)
    page = support.read(f"/requests/{ours.pk}/")
    assert resend.key in page
    assert resend.new_delivery_id in page
    assert "The same call, as Gateway recorded it" in page
