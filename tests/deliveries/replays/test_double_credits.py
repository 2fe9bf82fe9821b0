"""A credit by hand, a duplicate test, and the record of a probable double credit."""

import uuid

import pytest
from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils import timezone

from deliveries.events import marks
from deliveries.models import Command, Delivery, DoubleCredit, HandledMark
from deliveries.replays import duplicate_test
from tests.support import recovery
from tests.support.forms import form_with
from tests.support.world import ENDPOINT, HOUR, MINUTE, START, words

CHECKLIST, MARK = f"/endpoints/{ENDPOINT}/recovery/", "Mark as credited by hand"
DOUBLED, ALERT = "Probably credited twice.", "Wallet may have credited an event twice"
ELSEWHERE = (
    "marked so on Orders. If Wallet credits customers too, sending it there credits it twice"
)


@pytest.fixture
def lost_twice(world, settings):
    """Wallet's delivery of an event that reached neither of two endpoints."""
    settings.GATEWAY_ENDPOINTS = {ENDPOINT: "Wallet", "whep_B": "Orders"}
    world.sandbox.reset(START, settings.GATEWAY_ENDPOINTS)
    world.connect_mirror()
    world.sandbox.emit()
    world.advance(HOUR)
    return world.failed_delivery()


def mark(world, event_id, endpoint=ENDPOINT):
    marks.mark_handled(world.person("lead"), endpoint, event_id, "From the statement")


def assert_needs_action_until_settled(world, hook, event_id):
    support = world.visitor("support")
    world.run(MINUTE)
    assert hook.titles.count(ALERT) == 1
    page = support.get(f"/events/{event_id}/")
    assert page.text.index(DOUBLED) < page.text.index('class="chapter"')
    assert "reverse the extra credit" in words(page)
    assert event_id in support.read("/needs-action/").partition(DOUBLED)[2]
    assert "Nothing needs action" not in support.read("/needs-action/")
    assert "1 event was probably credited twice" in support.read("/")

    settled = words(support.press(page, "It is settled", reason="Reversed in entry 88"))
    assert "Mali Sommut settled it" in settled
    world.run(MINUTE)
    assert DOUBLED not in settled + support.read("/needs-action/")
    assert hook.titles.count(ALERT) == 1
    assert "Reversed in entry 88" in world.visitor("auditor").read("/audit/")


def test_the_mark_has_no_default_endpoint(world, lost_twice):
    support = world.visitor("support")
    page = support.get(f"/events/{lost_twice.event_id}/")
    refused = support.press(page, MARK, reason="From the statement")
    assert "Choose the endpoint." in words(refused)
    assert form_with(refused, MARK)["reason"] == "From the statement"
    assert not HandledMark.objects.exists()


@pytest.mark.parametrize("is_in_inbox", [False, True])
def test_a_mark_on_one_endpoint_shows_wherever_the_event_would_be_sent(
    world, lost_twice, is_in_inbox
):
    mark(world, lost_twice.event_id, "whep_B")
    if is_in_inbox:
        marks.attest_in_inbox(world.person("lead"), HandledMark.objects.get())
    for url in [
        f"/events/{lost_twice.event_id}/",
        f"/deliveries/{lost_twice.pk}/",
        f"/deliveries/{lost_twice.pk}/resend/",
        f"/resends/new/?delivery={lost_twice.pk}",
        f"/replays/new/?endpoint={ENDPOINT}&period=7d",
        CHECKLIST,
        recovery.ask(world).get_absolute_url(),
    ]:
        assert ELSEWHERE in world.visitor("lead").read(url), url


def test_a_mark_made_after_the_page_was_drawn_is_shown_before_anything_is_sent(world, lost_twice):
    recovery.pass_the_duplicate_test(world)
    replay, lead = recovery.ask(world), world.visitor("lead2")
    resend = lead.get(f"/deliveries/{lost_twice.pk}/resend/")
    approval = lead.get(replay.get_absolute_url())
    mark(world, lost_twice.event_id, "whep_B")

    assert ELSEWHERE in words(lead.press(approval, "Step up and approve", handler_is_safe="on"))
    assert recovery.state_of(replay) == "requested"
    warned = lead.press(resend, "Step up and resend")
    assert ELSEWHERE in words(warned)
    assert not Command.objects.filter(event_id=lost_twice.event_id).exists()
    lead.press(warned, "Step up and resend")
    assert Command.objects.filter(event_id=lost_twice.event_id).count() == 1


def test_an_acceptance_on_another_endpoint_after_the_mark_is_not_shown_as_fine(world, lost_twice):
    mark(world, lost_twice.event_id, "whep_B")
    world.resend(world.stepped_up("support"), lost_twice)
    world.run(MINUTE)
    page = world.visitor("support").get(f"/events/{lost_twice.event_id}/")
    assert "If this endpoint credits too, check the ledger." in words(page)
    assert 'class="answer good"' not in page.text


@pytest.mark.slow
def test_marking_an_event_that_was_just_delivered(world, hook):
    [event_id] = world.sandbox.emit()
    world.run(5 * MINUTE, every=MINUTE)
    mark(world, event_id)
    for url in (
        f"/events/{event_id}/",
        "/search/?q=10:00",
        Delivery.objects.get().get_absolute_url(),
    ):
        assert DOUBLED in world.visitor("support").read(url)
    assert_needs_action_until_settled(world, hook, event_id)


@pytest.mark.slow
def test_a_retry_that_lands_after_the_mark(world, hook):
    [event_id] = world.sandbox.emit(poison=500)
    world.sync("deliveries")
    mark(world, event_id)
    world.sandbox.poison(event_id, None)
    assert_needs_action_until_settled(world, hook, event_id)


@pytest.mark.slow
def test_a_timeout_counts_and_so_does_a_later_acceptance_once_that_was_settled(world, hook):
    [event_id] = world.sandbox.emit(poison="timeout")
    world.run(2 * MINUTE, every=MINUTE)
    mark(world, event_id)
    assert_needs_action_until_settled(world, hook, event_id)
    world.sandbox.poison(event_id, None)
    world.run(5 * MINUTE, every=MINUTE)
    assert DOUBLED in world.visitor("support").read("/needs-action/")


def test_a_retry_after_the_id_is_in_the_inbox_is_no_double_credit(world, hook):
    [event_id] = world.sandbox.emit(poison=500)
    world.sync("deliveries")
    mark(world, event_id)
    marks.attest_in_inbox(world.person("lead"), HandledMark.objects.get())
    world.sandbox.poison(event_id, None)
    world.run(MINUTE)
    assert Delivery.objects.get().status == "delivered"
    assert hook.titles == []
    assert DOUBLED not in world.visitor("support").read("/needs-action/")


def test_a_mark_that_was_a_mistake_takes_its_double_credit_with_it(world):
    [event_id] = world.sandbox.emit()
    world.sync("deliveries")
    mark(world, event_id)
    marks.unmark(world.person("support"), HandledMark.objects.get(), "Wrong event")
    assert "Nothing needs action" in world.visitor("support").read("/needs-action/")


@pytest.mark.slow
def test_a_failed_duplicate_test_is_a_double_credit_and_its_event_is_not_offered_again(world, hook):
    world.sandbox.emit(2)
    world.sandbox.dedupe(on=False)
    world.sync("deliveries")
    test, support = recovery.resend_as_a_test(world), world.visitor("support")
    event_id = test.command.event_id
    assert world.sandbox.ledger()["processed"][event_id] == 2
    assert "Was this event credited twice?" in support.read(CHECKLIST)

    page = support.submit(f"/tests/{test.pk}/attest/", {"balance": "moved"})
    assert DOUBLED in words(page)
    assert f'value="{event_id}"' not in page.text
    with pytest.raises(ValidationError, match="can't be used"):
        duplicate_test.start(support.person, world.endpoint, event_id, submission=uuid.uuid4())
    assert_needs_action_until_settled(world, hook, event_id)


def test_the_test_can_be_repeated_while_a_pass_holds(world, losses):
    first, support = recovery.pass_the_duplicate_test(world), world.visitor("support")
    world.sandbox.dedupe(on=False)
    chosen = {"event_id": first.command.event_id, "was_credited": "on"}
    support.press(support.get(CHECKLIST), "Resend it as a test", **chosen)
    world.run(MINUTE)
    page = support.get(CHECKLIST)
    assert "Was this event credited twice?" in words(page)
    assert "Mend the handler and test again" in words(
        support.press(page, "No, only once", balance="moved")
    )


@pytest.mark.slow
def test_a_new_disable_within_one_incident_needs_a_new_test(world):
    world.sandbox.emit()
    for _ in range(2):
        world.sandbox.emit(poison=500)
        world.run(MINUTE)
        world.sandbox.disable()
        world.run(MINUTE)
        with pytest.raises(ValidationError):
            duplicate_test.passed(world.endpoint, timezone.now())
        world.sandbox.enable()
        test = recovery.pass_the_duplicate_test(world)
        assert duplicate_test.passed(world.endpoint, timezone.now()) == test


def test_a_failure_stands_against_a_pass_that_was_sent_before_it_was_reported(world, losses):
    earlier, later = recovery.resend_as_a_test(world), recovery.resend_as_a_test(world)
    support = world.visitor("support")
    duplicate_test.attest(support.person, later, balance_moved=True)
    world.advance(MINUTE)
    duplicate_test.attest(support.person, earlier, balance_moved=False)

    assert "Mend the handler and test again" in support.read(CHECKLIST)
    lost = Delivery.objects.get(event_id=losses[0])
    assert "failed its last duplicate test" in support.read(f"/deliveries/{lost.pk}/resend/")


def test_on_a_disabled_endpoint_the_next_step_is_to_re_enable_it(world):
    lost = world.failed_delivery()
    world.sandbox.emit(poison=500)
    world.run(MINUTE)
    world.sandbox.disable()
    world.run(MINUTE)
    support = world.visitor("support")
    for url in (
        f"/events/{lost.event_id}/",
        f"/deliveries/{lost.pk}/",
        f"/deliveries/{lost.pk}/resend/",
    ):
        page = support.get(url).text
        assert page.count('primary"') == 1
        assert '#step-2">Re-enable the endpoint' in page
    assert "Probe" not in support.read(f"/endpoints/{ENDPOINT}/")


@pytest.mark.parametrize("removed", ["first", "second"])
def test_two_peoples_marks_are_a_double_credit_and_each_stands_alone(world, hook, removed):
    delivery = world.failed_delivery()
    support, url = world.visitor("support"), f"/events/{delivery.event_id}/"
    mark(world, delivery.event_id)
    page = support.press(support.get(url), MARK, endpoint=ENDPOINT)
    assert "More than one person has marked it" in words(page).partition(DOUBLED)[2]
    world.run(MINUTE)
    assert hook.titles.count(ALERT) == 1

    mistake = HandledMark.objects.order_by("pk" if removed == "first" else "-pk")[0]
    for _ in range(2):
        support.submit(reverse("mark-remove", args=[mistake.pk]), {"reason": "Not credited"})
    assert DOUBLED not in support.read(url)
    assert "a resend would credit it again" in support.read(f"/deliveries/{delivery.pk}/resend/")


def test_an_acceptance_stays_a_double_credit_while_any_mark_stands(world):
    [event_id] = world.sandbox.emit()
    world.sync("deliveries")
    mark(world, event_id)
    marks.mark_handled(world.person("support"), ENDPOINT, event_id)
    marks.unmark(world.person("lead"), HandledMark.objects.earliest("pk"), "A mistake")
    world.run(MINUTE)
    assert [credit.source for credit in DoubleCredit.objects.unsettled()] == ["accepted"]


def test_an_open_resend_page_tells_of_a_colleagues_resend_before_it_sends(world):
    delivery, support = world.failed_delivery(), world.visitor("support")
    page = support.get(f"/deliveries/{delivery.pk}/resend/")
    world.resend(world.stepped_up("lead"), delivery)
    world.run(MINUTE)

    warned = support.press(page, "Step up and resend", ticket="ZD-1")
    assert "Our server has already accepted this event" in words(warned)
    assert Command.objects.count() == 1
    support.press(warned, "Step up and resend")
    assert Command.objects.latest("pk").ticket == "ZD-1"


@pytest.mark.slow
@pytest.mark.parametrize("is_failing", [True, False])
def test_a_second_acceptance_is_a_double_credit_if_the_handler_fails_its_test(world, is_failing):
    [event_id] = world.sandbox.emit()
    world.sync("deliveries")
    world.resend(world.stepped_up("support"), Delivery.objects.get())
    world.run(MINUTE)
    [tested] = world.sandbox.emit()
    world.run(MINUTE)
    person = world.stepped_up("support")
    test = duplicate_test.start(person, world.endpoint, tested, submission=uuid.uuid4())
    world.run(MINUTE)
    duplicate_test.attest(person, test, balance_moved=is_failing)
    world.run(2 * MINUTE)
    expected = {(tested, "test"), (event_id, "resent")} if is_failing else set()
    assert set(DoubleCredit.objects.values_list("event_id", "source")) == expected
    assert DoubleCredit.objects.count() == len(expected)


def test_the_duplicate_test_takes_an_id_in_lower_case(world):
    [event_id] = world.sandbox.emit()
    world.sync("deliveries")
    typed = {"submission": uuid.uuid4(), "other_event_id": event_id.lower(), "was_credited": "on"}
    world.visitor("support").submit(reverse("test-start", args=[ENDPOINT]), typed)
    assert Command.objects.get().event_id == event_id
