"""What a person types is kept whole, or they are shown why not. Twice is the same as once."""

import re
from html import unescape

import pytest

from auditlog.models import Entry
from deliveries.events import marks
from deliveries.models import Command, Delivery, HandledMark, Note, Notice, Replay
from tests.support import recovery
from tests.support.forms import form_with
from tests.support.world import ENDPOINT, HOUR, START, at_once, words

PROSE = (
    "Handler rejected the signature: key rotated on Friday. Credited by hand, do not resend. "
    "See sequences 104233-104890, ZD-2027010400123 and ORD-20260821-000123."
)
SAVE, MARK, ASK = "Save the note", "Mark as credited by hand", "Ask a lead to approve"


@pytest.fixture
def delivery(world):
    return world.failed_delivery()


@pytest.fixture
def support(world, delivery):
    return world.visitor("support")


@pytest.fixture
def event_page(support, delivery):
    return support.get(f"/events/{delivery.event_id}/")


def in_the_trail(text):
    return Entry.objects.filter(body__contains=text).count()


def test_notes_and_reasons_stay_whole_in_their_rows_and_in_the_trail(world, support, event_page):
    support.press(event_page, SAVE, text=PROSE)
    marked = support.submit(f"{event_page.wsgi_request.path}handled/", {"endpoint": ENDPOINT})
    support.press(marked, "Remove the mark", reason=PROSE)
    support.press(support.get(f"/endpoints/{ENDPOINT}/recovery/"), ASK, reason=PROSE)
    lead, replay = world.visitor("lead"), Replay.objects.get()
    lead.press(lead.get(replay.get_absolute_url()), "Reject this request", reason=PROSE)

    replay.refresh_from_db()
    assert [Note.objects.get().text, replay.reason, replay.end_reason] == [PROSE] * 3
    assert in_the_trail(PROSE) == 4


@pytest.mark.parametrize("ticket", ["ZD-2027010400123", "202701040012"])
def test_a_ticket_is_never_masked_for_its_digits(support, delivery, ticket):
    support.submit(f"/deliveries/{delivery.pk}/resend/", {"ticket": ticket})
    assert (Command.objects.get().ticket, in_the_trail(ticket)) == (ticket, 1)


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("Paid to 123456789012.", "Paid to ••••••••9012."),
        ("Use sk_live_ZQ1 now", "Use [redacted] now"),
    ],
)
def test_what_would_be_hidden_is_shown_before_it_is_saved(support, event_page, typed, kept):
    warned = support.press(event_page, SAVE, text=typed)
    assert f"This would be saved as: “{kept}”" in words(warned)
    assert form_with(warned, SAVE)["text"] == typed
    assert "would be saved as" in words(support.press(warned, SAVE, text=f"{typed} 9876543210"))
    assert not Note.objects.exists()

    support.press(warned, SAVE)
    assert (Note.objects.get().text, in_the_trail(kept), in_the_trail(typed)) == (kept, 1, 0)


def test_a_note_that_is_too_long_comes_back_whole(support, event_page):
    assert "maxlength" not in re.search(r'<textarea name="text".*?>', event_page.text)[0]
    refused = support.press(event_page, SAVE, text="ก" * 2001)
    assert form_with(refused, SAVE)["text"] == "ก" * 2001


def test_a_second_mark_on_one_endpoint_keeps_its_reason(world, support, delivery, event_page):
    marks.mark_handled(world.person("lead"), ENDPOINT, delivery.event_id, "First")
    url, second = f"/events/{delivery.event_id}/handled/", "From the statement"
    page = words(support.submit(url, {"endpoint": ENDPOINT, "reason": second}))
    assert second in page
    assert "First" in page
    page = words(support.submit(url, {"endpoint": ENDPOINT, "reason": "Entry 88"}))
    assert "Your reason is in Notes" in page
    assert Note.objects.get().text == "Entry 88"
    assert [mark.reason for mark in HandledMark.objects.order_by("pk")] == ["First", second]


def test_a_line_break_counts_as_one_character(world, support, event_page):
    support.press(event_page, SAVE, text="a\r\n" * 999 + "a")
    assert Note.objects.get().text.count("\n") == 999


def test_a_double_click_saves_one_note(world, support, event_page):
    form, twin = form_with(event_page, SAVE), world.visitor("support")
    at_once(*(lambda each=each: form.send(each, SAVE, text="Once") for each in (support, twin)))
    form.send(support, SAVE, text="And another, after going back")
    assert Note.objects.count() == 2


@pytest.mark.slow
def test_every_small_form_can_be_submitted_twice(world, hook, support, event_page):
    def twice(visitor, page, label, **typed):
        form, entries = form_with(page, label), []
        for _ in range(2):
            result = visitor.land(form.send(visitor, label, **typed))
            assert result.status_code == 200
            assert 'class="notice bad" role="alert"' not in result.text
            entries.append(Entry.objects.count())
        assert entries[0] == entries[1]
        return result

    marked = twice(support, event_page, MARK, reason="By hand")
    twice(support, marked, "I attest that its id is now in the inbox")
    twice(support, marked, "Remove the mark", reason="A mistake")
    assert not Note.objects.exists()

    def asked():
        return twice(support, support.get(f"/endpoints/{ENDPOINT}/recovery/"), ASK, reason="Lost")

    lead, admin = world.visitor("lead"), world.visitor("admin")
    twice(support, asked(), "Withdraw")
    twice(lead, lead.get(asked().wsgi_request.path), "Reject this request", reason="No")
    world.sandbox.emit()
    world.sync("deliveries")
    recovery.pass_the_duplicate_test(world)
    page = lead.get(asked().wsgi_request.path)
    running = twice(lead, page, "Step up and approve", handler_is_safe="on")
    twice(lead, running, "Send no more slices")
    twice(admin, admin.get("/system/"), "Send a test alert")
    assert Notice.objects.filter(kind="test").count() == 1


def test_removing_a_mark_that_someone_else_removed_says_so(world, support, event_page):
    marked = support.press(event_page, MARK)
    marks.unmark(world.person("lead"), HandledMark.objects.get(), "Wrong event")
    page = support.press(marked, "Remove the mark", reason="Mine")
    assert "Niran Tuayang has removed this mark." in words(page)
    assert form_with(page, "Remove the mark")["reason"] == "Mine"


def test_too_many_ticks_are_kept_for_unticking(world, support):
    world.sandbox.emit(12, poison=410)
    world.sync("deliveries")
    ids = list(Delivery.objects.filter(response_status=410).values_list("pk", flat=True))
    page = support.get("/resends/new/", {"delivery": ids}, follow=True)
    form = form_with(page, "Resend ticked rows")
    assert sorted(form.values["delivery"]) == sorted(ids)

    form.values["delivery"] = ids[:10]
    assert "Resend these 10 events?" in words(form.send(support, "Resend ticked rows"))


def test_the_lists_replay_button_does_not_claim_the_ticks(support):
    assert "Replay these" not in support.read("/deliveries/")


@pytest.mark.parametrize("edit", [{"endpoint": "whep_B"}, {"event_types": "deposit.reversed"}])
def test_an_edit_after_the_preview_previews_again(world, settings, edit):
    settings.GATEWAY_ENDPOINTS = {ENDPOINT: "Wallet", "whep_B": "Orders"}
    world.sandbox.reset(START, settings.GATEWAY_ENDPOINTS)
    support = world.visitor("support")
    previewed = support.press(
        support.get("/replays/new/"), "Preview", endpoint=ENDPOINT, period="7d"
    )

    again = support.press(previewed, ASK, reason="Ticket 7", **edit)
    assert "No request was made. You changed what to replay" in words(again)
    assert not Replay.objects.exists()

    support.press(again, ASK)
    replay = Replay.objects.get()
    assert replay.reason == "Ticket 7"
    assert (
        edit.items()
        <= {"endpoint": replay.endpoint_id, "event_types": "".join(replay.event_types)}.items()
    )


@pytest.mark.parametrize("by_hand", [True, False])
def test_a_rejected_request_can_be_asked_again_as_it_was(world, support, by_hand):
    query = {"endpoint": ENDPOINT, "since": "2026-08-21", "until": "2026-08-22 10:30"}
    query |= {"event_types": "deposit.settled deposit.reversed", "only_failed": "on"}
    form_page = (
        support.get("/replays/new/", query)
        if by_hand
        else support.get(f"/endpoints/{ENDPOINT}/recovery/")
    )
    url = support.press(form_page, ASK, reason="Ticket 7").wsgi_request.path
    lead = world.visitor("lead")
    lead.press(lead.get(url), "Reject this request", reason="Not today")
    world.advance(HOUR)

    link = re.search(r'href="([^"#]+)[^"]*">Ask again<', support.get(url).text)[1]
    support.press(support.get(unescape(link)), ASK)
    first, second = Replay.objects.order_by("pk").values("scope", "event_types", "reason")
    assert first == second
