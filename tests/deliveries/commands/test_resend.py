import uuid
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction

from accounts.step_up import StepUpRequiredError
from auditlog.models import Entry
from deliveries.commands import lifecycle, resends
from deliveries.events import marks
from deliveries.models import Command, Delivery, HandledMark, WaitingEvent
from tests.support.world import DAY, ENDPOINT, MINUTE, at_once, words

SOON = timedelta(seconds=20)


def pending_deliveries(world, count):
    world.sandbox.handler(mode=500)
    world.sandbox.emit(count)
    world.sync("deliveries")
    return list(Delivery.objects.order_by("pk"))


def test_support_confirms_steps_up_and_the_ledger_gets_one_credit(world):
    delivery = world.failed_delivery()
    support = world.visitor("support")
    url = f"/deliveries/{delivery.pk}/resend/"
    assert "Step up and resend" in support.read(url)

    page = support.submit(url, {"ticket": "T-42"})
    assert "Number 1 in the queue" in words(page)
    world.run(SOON)

    assert "Our server accepted this at" in support.read(page.request["PATH_INFO"])
    assert world.sandbox.ledger()["processed"][delivery.event_id] == 1
    [sent] = world.sandbox.commands()
    command = Command.objects.get()
    assert (sent["key"], sent["request_id"]) == (command.key, command.request_id)
    assert sent["subject"] == support.person.subject
    assert command.ticket == "T-42"


def test_the_original_stays_failed_and_the_event_is_recovered(world):
    original = world.failed_delivery()
    world.resend(world.stepped_up("support"), original)
    world.run(SOON)

    rows = Delivery.objects.filter(event_id=original.event_id).order_by("created_at")
    assert [(row.status, row.resend) for row in rows] == [("failed", False), ("delivered", True)]
    assert not WaitingEvent.objects.exists()
    support = world.visitor("support")
    page = support.get(original.get_absolute_url())
    assert "Resending will not help" in words(page)
    assert rows[1].get_absolute_url() in page.content.decode()
    assert "Nothing needs action" in support.read("/needs-action/")


def test_a_cancelled_step_up_sends_nothing_then_or_later(world):
    delivery = world.failed_delivery()
    support = world.visitor("support")
    page = support.submit(f"/deliveries/{delivery.pk}/resend/", cancel="1")
    assert "Nothing was sent. The sign-in was cancelled" in words(page)

    world.step_up(support.person)
    assert "Resend this event?" in support.read(page.wsgi_request.get_full_path())
    assert not Command.objects.exists()


def test_nothing_is_queued_without_a_step_up(world):
    delivery = world.failed_delivery()
    with pytest.raises(StepUpRequiredError):
        world.resend(world.person("support"), delivery)
    assert not Command.objects.exists()


@pytest.mark.parametrize("key", ["auditor", "admin", "newcomer"])
def test_only_support_and_leads_can_resend(world, key):
    delivery = world.failed_delivery()
    with pytest.raises(PermissionDenied):
        world.resend(world.stepped_up(key), delivery)


def test_two_deliberate_resends_have_two_keys(world):
    delivery = world.failed_delivery()
    support = world.stepped_up("support")
    for _ in range(2):
        world.resend(support, delivery)
        world.run(SOON)
    assert len({command["key"] for command in world.sandbox.commands()}) == 2
    assert world.sandbox.ledger()["processed"][delivery.event_id] == 1


def test_a_form_submitted_twice_is_one_command_even_after_the_answer(world):
    delivery = world.failed_delivery()
    support, submission = world.stepped_up("support"), uuid.uuid4()

    def tap():
        return resends.resend(support, [delivery], submission=submission)

    first, second = at_once(tap, tap)
    world.work()
    assert first == second == tap()
    assert len(world.sandbox.commands()) == 1


def test_a_second_resend_is_refused_until_the_gateway_answers_the_first(world):
    delivery = world.failed_delivery()
    world.resend(world.stepped_up("support"), delivery)
    with pytest.raises(ValidationError, match="yet to answer another resend"):
        world.resend(world.stepped_up("lead"), delivery)


def test_a_transaction_that_rolls_back_sends_nothing(world):
    delivery, support = world.failed_delivery(), world.stepped_up("support")
    with transaction.atomic():
        world.resend(support, delivery)
        transaction.set_rollback(True)
    world.run(SOON)
    assert world.sandbox.commands() == []
    assert not Entry.objects.filter(action="resend.requested").exists()


def test_the_30_days_run_from_the_event_and_not_from_a_resend(world):
    original = world.failed_delivery()
    world.sandbox.poison(original.event_id)
    world.advance(20 * DAY)
    world.resend(world.stepped_up("support"), original)
    world.work()
    world.advance(6 * DAY)
    world.sync("deliveries")

    for row in Delivery.objects.filter(event_id=original.event_id):
        with pytest.raises(ValidationError, match="over 30 days old"):
            world.resend(world.stepped_up("support"), row)


def test_the_confirmation_warns_of_pending_and_delivered_events(world):
    [delivered], [pending] = world.sandbox.emit(), world.sandbox.emit(poison=500)
    world.sync("deliveries")
    support = world.visitor("support")

    def confirmation(event_id):
        return support.read(f"/deliveries/{Delivery.objects.get(event_id=event_id).pk}/resend/")

    assert "has already accepted this event" in confirmation(delivered)
    assert "starts a second cycle" in confirmation(pending)


def test_ten_ticked_rows_go_together_and_eleven_do_not(world):
    ids = [row.pk for row in pending_deliveries(world, 11)]
    support = world.visitor("support")

    def url(ticked):
        return "/resends/new/?" + "&".join(f"delivery={pk}" for pk in ticked)

    assert "You ticked 11 events, and the gateway takes 10 at a time" in words(
        support.submit(url(ids))
    )
    assert "Number 10 in the queue" in words(support.submit(url(ids[:10])))
    world.work()
    assert len(world.sandbox.commands()) == 10


@pytest.mark.slow
def test_resends_queue_in_order_under_the_rolling_quota(world):
    rows, support = pending_deliveries(world, 25), world.stepped_up("support")
    queued = [each for n in (0, 10, 20) for each in world.resend(support, *rows[n : n + 10])]
    world.work()
    assert len(world.sandbox.commands()) == 10
    assert "Number 11 in the queue" in world.visitor("lead").read(queued[20].get_absolute_url())

    world.run(3 * MINUTE)
    assert [sent["key"] for sent in world.sandbox.commands()] == [each.key for each in queued]
    assert 429 not in {call["status"] for call in world.sandbox.calls()}


def test_with_single_use_step_ups_the_rest_wait_for_the_next(world):
    world.sandbox.behave(step_up_single_use=True)
    rows, support = pending_deliveries(world, 3), world.visitor("support")
    world.resend(world.step_up(support.person), *rows)
    world.run(SOON)
    assert len(world.sandbox.commands()) == 1
    assert "2 resends of yours are waiting for a step-up. Step up to continue" in support.read("/")

    for sent in (2, 3):
        support.submit("/auth/step-up/")
        world.run(SOON)
        assert len(world.sandbox.commands()) == sent


def test_a_refusal_is_shown_as_the_gateway_worded_it(world):
    delivery = world.failed_delivery()
    world.sandbox.disable()
    [command] = world.resend(world.stepped_up("support"), delivery)
    world.work()

    command.refresh_from_db()
    error = world.sandbox.requests()[-1]["response"]["error"]
    support = world.visitor("support")
    assert command.state == "refused"
    assert error["message"] in support.read(command.get_absolute_url())
    assert error["request_id"] in support.read(command.get_absolute_url())
    support.post("/language/", {"language": "th"})
    assert error["message_th"] in support.read(command.get_absolute_url())


def test_an_event_credited_by_hand_is_not_resent_until_it_is_in_the_inbox(world):
    delivery, support = world.failed_delivery(), world.visitor("support")
    support.submit(f"/events/{delivery.event_id}/handled/", {"endpoint": ENDPOINT})
    url = f"/deliveries/{delivery.pk}/resend/"
    assert "was credited by hand" in words(support.submit(url))
    assert not Command.objects.exists()

    support.submit(f"/marks/{HandledMark.objects.get().pk}/in-inbox/")
    support.submit(url)
    assert Command.objects.exists()


def test_a_mark_made_while_a_resend_is_queued_stops_it(world):
    delivery, support = world.failed_delivery(), world.stepped_up("support")
    world.resend(support, delivery)
    marks.mark_handled(support, ENDPOINT, delivery.event_id)
    world.work()
    assert Command.objects.get().state == "withdrawn"
    assert world.sandbox.commands() == []


def test_a_queued_resend_can_be_withdrawn_by_its_sender_but_not_by_other_support(world):
    delivery, lead = world.failed_delivery(), world.stepped_up("lead")
    [command] = world.resend(lead, delivery)
    with pytest.raises(PermissionDenied):
        lifecycle.withdraw(world.person("support"), command)
    lifecycle.withdraw(lead, command)
    world.work()
    assert world.sandbox.commands() == []
