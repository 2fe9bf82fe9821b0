import re

import pytest

from dashboard.sentences.verdicts import ticket_notes
from deliveries.models import Delivery, HandledMark
from tests.support import records, recovery
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, START, words


def page_of(world, event_id):
    world.sync("deliveries")
    return world.visitor("support").read(f"/events/{event_id}/")


def test_the_verdict_on_a_delivered_event(world):
    world.advance(79 * MINUTE)
    page = page_of(world, world.sandbox.emit()[0])
    assert "Our server accepted this at 11:19. Resending will not help." in page
    assert "paid" not in page


def test_the_verdict_on_one_that_is_timing_out(world):
    [event_id] = world.sandbox.emit(poison="timeout")
    world.advance(10 * HOUR)
    page = page_of(world, event_id)
    assert "Attempt 7 of 11 timed out. Next try tomorrow 0" in page
    assert "It may already have been processed." in page


def test_the_verdict_on_a_canceled_one_before_and_after_its_30_days(world):
    [event_id] = world.sandbox.emit(poison=500)
    world.sandbox.disable()
    verdict = "Canceled when the endpoint was disabled. Nothing will retry."
    until = f"{verdict} Can be resent until 20 Sep 10:00."
    assert f"{until} The endpoint is disabled, so it must be re-enabled" in page_of(world, event_id)
    world.sandbox.enable()
    world.advance(MINUTE)
    world.sandbox.emit()
    assert f"{until} Resend" in page_of(world, event_id)
    world.advance(30 * DAY)
    assert f"{verdict} Its 30 days ended 20 Sep, so it can't be resent." in page_of(world, event_id)


def test_each_endpoint_has_its_own_verdict_and_the_undelivered_comes_first(world, settings):
    settings.GATEWAY_ENDPOINTS = {ENDPOINT: "Orders", "whep_B": "Wallet"}
    world.sandbox.reset(START, endpoints=[ENDPOINT, "whep_B"])
    world.sandbox.handler("whep_B", mode=410)
    page = page_of(world, world.sandbox.emit()[0])
    assert page.index("Wallet Attempt 1 of 11 failed: HTTP 410") < page.index(
        "Orders Our server accepted"
    )


def test_an_endpoint_that_was_disabled_is_not_left_off_the_page(world, settings):
    settings.GATEWAY_ENDPOINTS = {ENDPOINT: "Wallet", "whep_B": "Orders"}
    world.sandbox.reset(START, endpoints=[ENDPOINT, "whep_B"])
    world.sandbox.emit(poison=500)
    world.sandbox.disable(ENDPOINT)
    world.advance(HOUR)
    page = page_of(world, world.sandbox.emit()[0])
    assert page.index("Wallet The endpoint was disabled") < page.index("Orders Our server accepted")


def test_it_shows_who_resent_it_takes_notes_and_writes_the_ticket_text(world):
    delivery, support = world.failed_delivery(), world.visitor("support")
    [command] = world.resend(world.step_up(support.person), delivery, ticket="T-42")
    world.run(MINUTE)
    command.refresh_from_db()
    page = support.submit(f"/events/{delivery.event_id}/note/", {"text": "ลูกค้าโทรมา"})

    assert f"{support.person} asked for a resend, 25 Aug 17:00. T-42" in words(page)
    assert "ลูกค้าโทรมา" in words(page)
    notes = {code: text for code, _name, text in ticket_notes(page.context["history"])}
    assert notes.keys() == {"en", "th"}
    for text in notes.values():
        for fact in (delivery.event_id, delivery.pk, command.new_delivery_id, command.request_id):
            assert fact in text


def test_a_mark_made_by_mistake_is_removed_with_a_reason(world):
    delivery, support = world.failed_delivery(), world.visitor("support")
    support.submit(f"/events/{delivery.event_id}/handled/", {"endpoint": ENDPOINT})
    url = f"/marks/{HandledMark.objects.get().pk}/remove/"
    support.submit(url, {"reason": ""})
    assert HandledMark.objects.exists()
    assert "Can be resent until" in words(support.submit(url, {"reason": "Wrong customer"}))


def test_the_chart_tells_observed_inferred_and_projected_apart(world):
    [event_id] = world.sandbox.emit(poison=504)
    for wait in (7 * MINUTE, 40 * MINUTE):
        world.advance(wait)
        world.sync("deliveries")
    url = Delivery.objects.get(event_id=event_id).get_absolute_url()

    def marks():
        return [step.mark for step in world.visitor("support").get(url).context["steps"]]

    past = ["inferred"] * 3 + ["observed"] * 2
    assert marks() == [*past, "scheduled"] + ["projected"] * 5
    world.sandbox.poison(event_id, None)
    world.advance(3 * HOUR)
    world.sync("deliveries")
    assert marks() == [*past, "success"] + ["never"] * 5


@pytest.mark.parametrize(
    "paste",
    [
        "{}".format,
        '  "{}" '.format,
        str.lower,
        str.upper,
        lambda text: f"“{text}”\u200b",
        lambda text: (
            f'2026-08-21T04:12:33Z INFO handler_main {{"id":"{text}","attempt":3}} took_ms=4'
        ),
    ],
    ids=["plain", "quoted", "lower", "upper", "chat", "log line"],
)
def test_the_search_box_goes_straight_to_any_id(world, paste):
    [event_id] = world.sandbox.emit()
    world.sandbox.load_actions(1)
    world.sandbox.load_requests(1)
    world.sync()
    lead = world.visitor("lead")
    for text, page in {
        event_id: f"/events/{event_id}/",
        Delivery.objects.get().pk: Delivery.objects.get().get_absolute_url(),
        ENDPOINT: f"/endpoints/{ENDPOINT}/",
        world.sandbox.actions()[0]["id"]: "/audit/",
        world.sandbox.requests()[0]["request_id"]: "/requests/",
    }.items():
        assert lead.get("/search/", {"q": paste(text)})["Location"].startswith(page)


def test_search_returns_only_what_the_role_may_read(world):
    world.sandbox.load_actions(1)
    world.sync()
    action_id = world.sandbox.actions()[0]["id"]
    assert "Nothing matches" in world.visitor("support").read("/search/", q=action_id)


def test_other_text_searches_types_errors_and_excerpts_in_thai_too(world):
    world.sandbox.handler(mode=500, body="ระบบไม่พบรายการนี้ 100%")
    [event_id] = world.sandbox.emit()
    world.sync()
    support = world.visitor("support")
    for text in ("ไม่พบรายการ", "SETTLED", "0%"):
        assert event_id in support.read("/search/", q=text)
    assert event_id not in support.read("/search/", q="%%")


def test_when_nothing_matches_it_says_why_that_may_be(world):
    invisible = recovery.outage(world, per_minute=0.1)[-1]
    world.sync()
    world.advance(40 * MINUTE)
    page = world.visitor("support").read("/search/", q=invisible)
    assert "The data is 40 min old" in page
    assert re.search(r"Wallet was disabled from about 22 Aug (11:5\d|12:00) until now", page)
    assert "has no deposit ids" in page
    assert "Search by time and type" in page


def test_a_reference_from_a_reconciled_inbox_finds_its_event(world, tmp_path):
    first, second = world.sandbox.emit(2)
    world.sync()
    inbox = tmp_path / "inbox.csv"
    inbox.write_text(f"event_id,sequence,reference\n{first},1,dep_7Q\n{second},2,202608210001234\n")
    world.command("reconcile", str(inbox))
    support = world.visitor("support")

    assert support.get("/search/", {"q": " DEP_7q"})["Location"] == f"/events/{first}/"
    assert "dep_7Q" in support.read(f"/events/{first}/")
    assert support.get("/search/", {"q": "202608210001234"})["Location"] == f"/events/{second}/"


@pytest.mark.parametrize(
    ("error", "may_have_run"), [("connection_reset", True), ("connection_refused", False)]
)
def test_a_connection_that_broke_may_have_been_processed(world, error, may_have_run):
    failed = records.delivery("X", status="failed", response_status=None, error=error)
    world.sandbox.put(ENDPOINT, failed)
    world.sync("deliveries")
    support = world.visitor("support")
    assert ("may already have been processed" in support.read("/events/evt_X/")) == may_have_run
    assert (
        "may already have processed it" in support.read("/deliveries/whd_X/resend/")
    ) == may_have_run


def test_the_ticket_text_opens_in_the_language_that_a_person_chose_elsewhere(world):
    [event_id] = world.sandbox.emit()
    world.sync("deliveries")
    world.visitor("support").post("/language/", {"language": "th"})
    assert 'id="ticket-th" open' in world.visitor("support").get(f"/events/{event_id}/").text


def test_the_page_of_an_id_that_was_cut_short_leads_with_the_whole_one(world):
    [event_id] = world.sandbox.emit(poison=500)
    world.sync("deliveries")
    page = words(world.visitor("support").get(f"/events/{event_id[:-1]}/"))
    assert page.index("Did you mean") < page.index(event_id) < page.index("credited by hand")
