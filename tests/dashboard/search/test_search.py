"""The search box accounts for the whole of what was typed."""

import re
from datetime import datetime
from html import unescape

import pytest
from django.utils import timezone

from deliveries.models import Delivery, DoubleCredit, Reference
from gateway.redaction import redact_text
from tests.support import records
from tests.support.sentences import BANGKOK, NOW
from tests.support.world import ENDPOINT, words

# What each sentence means on Monday 4 January at 15:30.
MEANINGS = {
    "เมื่อวาน บ่าย 2:30": "2027-01-03 14:30",
    "เมื่อคืน 9:05": "2027-01-03 21:05",
    "11:12 in the evening": "2027-01-03 23:12",
    "เมื่อวานซืน 11:12": "2027-01-02 11:12",
    "3 วันก่อน 11:12": "2027-01-01 11:12",
    "2 days ago 11:12": "2027-01-02 11:12",
    "Saturday 11:12": "2027-01-02 11:12",
    "30th Dec 05:47": "2026-12-30 05:47",
    "วันที่ 30 เวลา 05:47": "2026-12-30 05:47",
    "30 ธันวา 05:47": "2026-12-30 05:47",
    "ธ.ค. 20, 2569 11:12": "2026-12-20 11:12",
    "2026-12-20 11:12:05+00": "2026-12-20 18:12",
    "2026-12-20 11:12:05 UTC": "2026-12-20 18:12",
    "9pm": "2027-01-03 21:00",
    "2 ทุ่ม": "2027-01-03 20:00",
    "เวลา 11.12": "2027-01-04 11:12",
    "โทร 081-234-5678 โอน 11:12": "2027-01-04 11:12",
}


@pytest.fixture
def monday(world):
    """A deposit in each of those minutes, named after it."""
    world.advance(NOW - timezone.now())
    world.connect_mirror()
    for minute in set(MEANINGS.values()):
        at = datetime.fromisoformat(minute).replace(second=30, tzinfo=BANGKOK)
        world.sandbox.put(ENDPOINT, records.delivery(re.sub(r"\D", "", minute), at))
    world.sync("deliveries")
    return world.visitor("support")


def deposits_on(response):
    return set(re.findall(r'href="/events/evt_(\d+)/"', response.text.split('id="nearby"')[0]))


def links_in(response, section):
    html = re.search(rf'id="{section}".*?</section>', response.text, re.DOTALL)[0]
    return {unescape(text): unescape(url) for url, text in re.findall(r'href="(.*?)">(.*?)<', html)}


def test_a_customers_sentence_finds_their_deposit_and_no_other(monday):
    found = {text: deposits_on(monday.get("/search/", {"q": text})) for text in MEANINGS}
    assert found == {text: {re.sub(r"\D", "", minute)} for text, minute in MEANINGS.items()}


def test_the_page_shows_what_it_understood(monday):
    response = monday.get("/search/", {"q": "โอน 500 บาท เมื่อคืน 9:05 <i>"})
    assert "Sunday 3 Jan 2027 21:05" in words(response)
    assert "“โอน 500 บาท <b>เมื่อคืน</b> <b>9:05</b> &lt;i&gt;”" in response.text
    page = monday.read("/search/", q="2026-12-20 11:12:05 UTC")
    assert "11:12 UTC is Sunday 20 Dec 2026 18:12 here." in page
    assert "No day was given" in monday.read("/search/", q="11:12")
    assert "only rough" in monday.read("/search/", q="2 hours ago")


def test_a_word_that_is_not_understood_is_asked_about(monday):
    response = monday.get("/search/", {"q": "last week 11:12"})
    assert "did not understand “last week”" in words(response)
    assert deposits_on(response) == set()


def test_each_reading_of_an_ambiguous_time_is_a_link_to_its_minute(monday):
    response = monday.get("/search/", {"q": "yesterday 2:30"})
    links = links_in(response, "choices")
    assert list(links) == ["Sunday 3 Jan 2027 02:30", "Sunday 3 Jan 2027 14:30"]
    assert deposits_on(response) == set()
    assert deposits_on(monday.get(links["Sunday 3 Jan 2027 14:30"])) == {"202701031430"}


def test_a_part_of_a_day_asks_for_the_time_and_offers_its_deliveries(monday):
    response = monday.get("/search/", {"q": "yesterday afternoon"})
    assert "does not say at what time" in words(response)
    [url] = links_in(response, "choices").values()
    assert [row.event_id for row in monday.get(url).context["page"].rows] == ["evt_202701031430"]


def test_a_time_in_the_future_is_said_to_be(monday):
    for text in ("2030-01-01 11:12", "today 15:33"):
        assert "That time has not come yet" in monday.read("/search/", q=text)


def test_two_event_ids_get_a_row_each(world):
    [arrived], [lost] = world.sandbox.emit(), world.sandbox.emit(poison=410)
    world.sync()
    for joint in (" and ", ",", "", "\n", "_"):
        page = world.visitor("support").read("/search/", q=f"{arrived}{joint}{lost.lower()}")
        assert "That holds 2 ids." in page
        assert re.search(f"{arrived}.*Our server accepted.*{lost}.*Nothing will retry", page)


def test_an_unknown_id_is_not_passed_over_for_a_known_one(world):
    [known] = world.sandbox.emit()
    world.sync()
    support = world.visitor("support")
    for other in (ENDPOINT, known):
        page = support.read("/search/", q=f"10:00:01 failed evt_01K3MISSING on {other}")
        assert "1 of them is unknown" in page
        assert re.search("evt_01K3MISSING ?Unknown This event is unknown", page)
        assert "It also mentions a time Friday 21 Aug 2026 10:00" in page
    assert "Nothing that you can see has this id" in support.read(
        "/search/", q=f"{known} whd_01K3MISSING"
    )


def test_ids_that_all_name_one_event_go_straight_to_it(world):
    [event_id] = world.sandbox.emit()
    world.sync()
    support, delivery_id = world.visitor("support"), Delivery.objects.get().pk
    for text in (
        f"retry_{event_id}",
        f"job:{event_id}_attempt_3",
        f"%22{event_id}%22",
        f"evt_id={event_id} whd_id={delivery_id} endpoint={ENDPOINT} evt_type=deposit.settled",
        f"{event_id} {event_id.lower()}",
    ):
        assert support.get("/search/", {"q": text})["Location"] == f"/events/{event_id}/"


def test_a_time_beside_a_known_id_is_not_dropped_without_a_word(world):
    [event_id] = world.sandbox.emit()
    world.sync()
    support = world.visitor("support")
    page = words(support.get("/search/", {"q": f"{event_id} yesterday 9pm"}, follow=True))
    assert "For the deposits of Thursday 20 Aug 2026 21:00, search with no id." in page
    page = words(support.get("/search/", {"q": f"09:59:01 INFO {event_id}"}, follow=True))
    assert "search with no id" not in page


def test_ids_past_the_limit_are_counted_and_one_link_away(world):
    event_ids = world.sandbox.emit(53)
    world.sync()
    support = world.visitor("support")
    response = support.get("/search/", {"q": " ".join(event_ids)})
    assert "That holds 53 ids. One search shows up to 50." in words(response)
    rest = support.get(links_in(response, "answer")["Search for the rest"])
    shown = re.findall(r'href="/events/(\w+)/"', response.text + rest.text)
    assert shown == event_ids


def test_an_unknown_order_number_beside_a_time_gives_the_minute_and_says_so(monday):
    response = monday.get("/search/", {"q": "ORD-20260821-000123 Saturday 11:12"})
    assert deposits_on(response) == {"202701021112"}
    assert re.search("ORD-20260821-000123 ?Unknown", words(response))


def test_text_is_never_cut_short_to_be_searched_for(world):
    world.sandbox.handler(mode=500, body="x" * 500)
    [event_id] = world.sandbox.emit()
    world.sync()
    support = world.visitor("support")
    page = support.read("/search/", q="x" * 500 + " and more")
    assert (event_id in page, "at most 500 characters" in page) == (False, True)
    assert "21 Aug 2026 09:12" in support.read("/search/", q="please help " * 60 + "09:12")


@pytest.mark.parametrize(
    "text",
    ["ſat İ 1:05", "1970-01-01 00:00+14", "2399-12-31 23:59", "0001-01-01 0:00"],
)
def test_odd_text_gets_a_page(world, text):
    assert world.visitor("support").get("/search/", {"q": text}).status_code == 200


def test_a_reference_that_was_kept_masked_is_only_a_possible_match(world):
    first, second = world.sandbox.emit(2)
    world.sync()
    Reference.objects.create(event_id=first, text=redact_text("202608210001234"))
    Reference.objects.create(event_id=second, text="ORD-77001")
    support = world.visitor("support")
    page = support.read("/search/", q="202608219991234")
    assert f"Events with that reference {first}" in page
    assert "This is only a possible match" in page
    assert support.get("/search/", {"q": "about ord-77001, please"})["Location"].endswith(
        f"{second}/"
    )
    assert second in support.read("/deliveries/", q="ord-77001")
    assert first not in support.read("/deliveries/", q="202608219991234")


FIRST, SECOND = "evt_202701021112", "evt_202701011112"


@pytest.mark.parametrize("joint", [r"\n", r"\r\n", r"\t", r"\\n", "%0A", "%20", r"\u000a"])
def test_ids_are_found_after_an_escaped_character(monday, joint):
    response = monday.get("/search/", {"q": f'"a{joint}{FIRST}{joint}{SECOND}{joint}end"'})
    found = [(each.text, each.is_known) for each, _places in response.context["mentions"]]
    assert found == [(FIRST, True), (SECOND, True)]


@pytest.mark.parametrize(
    "typed", [r"evt\_202701021112", "evt_2027\u200b01021112", "evt_20270102\u00ad1112"]
)
def test_an_id_is_found_through_markdown_and_invisible_characters(monday, typed):
    assert monday.get("/search/", {"q": f"see {typed}"}).url == f"/events/{FIRST}/"


def test_an_id_that_is_cut_short_leads_to_the_whole_one_and_not_to_a_mark(monday):
    response = monday.get("/search/", {"q": FIRST[:-2].upper()})
    assert "Did you mean" in words(response)
    assert deposits_on(response) == {"202701021112"}
    assert "mark it as credited by hand" not in words(response)
    assert "Did you mean" not in monday.read("/search/", q="evt_20270102119")


@pytest.mark.parametrize(
    ("typed", "where"), [("Saturday 11:12", "that minute"), ("Saturday 11:13", "a nearby minute")]
)
def test_a_double_credit_leads_its_minute_until_it_is_settled(world, monday, typed, where):
    world.sync()
    assert "Every delivery was accepted" in monday.read("/search/", q="Saturday 11:12")
    credit = DoubleCredit.objects.create(
        endpoint_id=ENDPOINT, event_id=FIRST, source="accepted", found_at=timezone.now()
    )
    response = monday.get("/search/", {"q": typed})
    lead = rf'class="answer bad" id="answer">\s*<p>\s*1 deposit of {where} was probably credited'
    assert re.search(lead, response.text)
    assert "Every delivery was accepted" not in words(response)

    credit.settled_at = timezone.now()
    credit.save()
    assert "credited twice" not in monday.read("/search/", q=typed)
