from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied

from accounts.models import SYSTEM
from auditlog.models import Entry
from deliveries.audit import evidence, exceptions
from deliveries.commands import matching
from deliveries.models import Command, Delivery
from tests.support import recovery
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, START

SOON = timedelta(seconds=20)


@pytest.fixture
def delivery(world):
    world.sandbox.emit()
    world.advance(MINUTE)
    world.sync("deliveries")
    return Delivery.objects.get()


def found():
    return exceptions.of_period(SYSTEM, None, None)


def resend(world, delivery):
    [command] = world.resend(world.stepped_up("support"), delivery)
    world.run(SOON)
    world.sync("actions")
    command.refresh_from_db()
    return command


def evidence_for(visitor, replay):
    return visitor.get(replay.get_absolute_url()).text.partition('id="evidence"')[2]


def test_a_resend_and_a_replay_made_at_the_gateway_are_exceptions(world, delivery, back_office):
    resend(world, delivery)
    auditor = world.visitor("auditor")
    assert "There are no exceptions in this period." in auditor.read("/audit/exceptions/")

    assert back_office.resend({"id": delivery.pk}).is_success
    assert back_office.replay(START - HOUR, START + HOUR).is_success
    world.sync("actions")
    page = auditor.read("/audit/exceptions/")
    assert "There are 2 exceptions" in page
    assert f"resent the delivery {delivery.pk}." in page
    assert f"replayed events to {ENDPOINT}." in page
    assert "Sent outside Waybill 0" in auditor.read("/audit/exceptions/", until="2026-08-20")


def test_with_no_request_id_the_new_deliverys_id_is_still_exact(world, delivery, back_office):
    world.sandbox.behave(request_id_in="none")
    theirs = back_office.resend({"id": delivery.pk}).json()["delivery_id"]
    command = resend(world, delivery)

    assert matching.match([command])[command.pk].is_exact
    assert [entry.data["details"]["new_delivery_id"] for entry in found().outside.rows] == [theirs]


def test_a_second_resend_cannot_hide_behind_an_inferred_match(world, delivery, back_office):
    world.sandbox.behave(request_id_in="none", action_fields={"details": "token"})
    command = resend(world, delivery)
    assert not matching.match([command])[command.pk].is_exact
    assert found().count == 0

    back_office.resend({"id": delivery.pk})
    world.sync("actions")
    assert found().outside.count == found().count == 1


def test_a_command_with_no_record_is_an_exception_once_one_is_overdue(world, delivery):
    world.sandbox.behave(publish_delay=DAY.total_seconds())
    resend(world, delivery)
    assert (found().count, found().awaited) == (0, 1)
    world.advance(HOUR)
    assert found().count == 0

    world.sync("actions")
    page = world.visitor("auditor").read("/audit/exceptions/")
    assert "No record at the gateway 1" in page
    assert f"resent {delivery.event_id}." in page


def test_an_unknown_outcome_is_shown_with_the_record_that_may_settle_it(world, delivery):
    world.sandbox.fault("drop_reply", method="POST", path="resend", times=None)
    assert resend(world, delivery).in_doubt

    page = world.visitor("auditor").read("/audit/exceptions/")
    assert "There is 1 exception" in page
    assert "Outcome unknown 1" in page
    assert "Inferred from target and time" in page


def test_support_is_refused_by_the_service_too(world):
    with pytest.raises(PermissionDenied):
        exceptions.of_period(world.person("support"), None, None)


@pytest.mark.slow
@pytest.mark.parametrize("request_id_in", ["header", "none"])
def test_a_replay_links_its_whole_chain_of_evidence(world, request_id_in):
    world.sandbox.behave(request_id_in=request_id_in)
    recovery.outage(world, per_minute=0.05)
    replay = recovery.recover(world)
    world.sync("actions")

    chain = evidence.of_replay(SYSTEM, replay)
    steps = [chain.request, chain.test, chain.approval, chain.ending]
    assert [entry.action for entry in steps] == [
        *("replay.requested", "test.passed", "replay.approved", "replay.finished")
    ]
    sent = [each for each in world.sandbox.commands() if each["kind"] == "replay"]
    assert [each.body for each in chain.sendings] == [each["body"] for each in sent] != []
    assert [each.record.entry.request_id for each in chain.sendings] == [
        each["request_id"] for each in sent
    ]
    assert {each.outcome.action for each in chain.sendings} == {"command.accepted"}
    assert found().count == 0

    html = evidence_for(world.visitor("auditor"), replay)
    assert ("Inferred from target and time" in html) == (request_id_in == "none")
    record = Entry.objects.theirs().filter(action="webhook.endpoint.replay").first()
    assert all(entry.get_absolute_url() in html for entry in [*steps, record])
    assert Command.objects.last().request_id in html
    assert evidence_for(world.visitor("support"), replay).strip() == ""
