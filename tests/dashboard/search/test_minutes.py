"""A customer who has no id knows when they paid."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.search.moments.reading import read
from deliveries.events import marks
from tests.gateway.redaction.test_redaction import THAI_DIGITS
from tests.support.world import ENDPOINT, HOUR, MINUTE

BANGKOK = ZoneInfo("Asia/Bangkok")
NOW = datetime(2026, 8, 21, 15, tzinfo=BANGKOK)


@pytest.mark.parametrize(
    ("text", "minute"),
    [
        ("11:12", "2026-08-21 11:12"),
        ("11.12", "2026-08-21 11:12"),
        ("๑๑:๑๒", "2026-08-21 11:12"),
        ("15:00", "2026-08-21 15:00"),
        ("23:50", "2026-08-20 23:50"),
        ("today 15:01", "2026-08-21 15:01"),
        ("I paid 1500 at 11:12 and have no credit", "2026-08-21 11:12"),
        ("I paid 10.50 at 11:12:40, it may be 20 baht", "2026-08-21 11:12"),
        ("โอนเมื่อวานเวลา11.12น. ยอดไม่เข้า", "2026-08-20 11:12"),
        ("yesterday 12:05 AM", "2026-08-20 00:05"),
        ("1:05pm", "2026-08-21 13:05"),
        ("9:05 pm on 19/08", "2026-08-19 21:05"),
        ("31 Dec 11:12", "2025-12-31 11:12"),
        ("19 ส.ค. 11.12 น.", "2026-08-19 11:12"),
        ("19 ส.ค. 2569 เวลา 11.12 น.", "2026-08-19 11:12"),
        ("11:12 19/08/2569", "2026-08-19 11:12"),
        ("19/08/69 11:12", "2026-08-19 11:12"),
        ("Aug 19 11:12", "2026-08-19 11:12"),
        ("2026-08-19 11:12", "2026-08-19 11:12"),
        ("2026-08-19T11:12", "2026-08-19 11:12"),
        ("2026-08-19T04:12:33.940Z", "2026-08-19 11:12"),
    ],
)
def test_spellings(text, minute):
    assert read(text, NOW).minute == datetime.fromisoformat(minute).replace(tzinfo=BANGKOK)


@pytest.mark.parametrize("text", ["timeout", "paid 10.50", "wallet.js:41", "10.0.0.1:8000"])
def test_other_text_is_no_time(text):
    assert read(text, NOW) is None


@pytest.mark.parametrize("text", ["19-08 11:12", "31/02 11:12", "25:00"])
def test_a_day_that_is_unclear_is_never_taken_for_today(text):
    reading = read(text, NOW)
    assert reading.minute is None
    assert "did not understand" in reading.question


@given(
    st.integers(0, 300 * 24 * 60),
    st.sampled_from(
        ["%d/%m %H:%M", "%H.%M น. %d/%m/%Y", "at %I:%M %p on %d %B", "%Y-%m-%d %H:%M:%S"]
    ),
    st.booleans(),
)
def test_any_past_minute_reads_back(minutes_ago, spelling, in_thai_digits):
    minute = NOW - timedelta(minutes=minutes_ago)
    text = minute.strftime(spelling)
    assert read(text.translate(THAI_DIGITS) if in_thai_digits else text, NOW).minute == minute


def test_a_time_gives_that_minutes_deposits_with_the_undelivered_first(world):
    sandbox = world.sandbox
    world.advance(HOUR + 11 * MINUTE)
    [before] = sandbox.emit()
    world.advance(MINUTE)
    [arrived] = sandbox.emit()
    [other_kind] = sandbox.emit(type="withdrawal.approved", poison=410)
    world.advance(59)
    lost, by_hand = sandbox.emit(2, poison=410)
    world.advance(1)
    [after] = sandbox.emit(poison=410)
    world.advance(HOUR)
    [later] = sandbox.emit()
    world.sync("deliveries")
    marks.mark_handled(world.person("support"), ENDPOINT, by_hand)

    support = world.visitor("support")
    response = support.get("/search/", {"q": "I paid at 11:12 and have no credit"})
    minute = response.context["minute"]
    assert [each.event_id for each in minute.within.shown] == [*sorted([lost, by_hand]), arrived]
    assert [each.event_id for each in minute.nearby.shown] == [after, before]
    assert other_kind not in response.text
    assert later not in response.text
    assert response.text.count("/resend/") == 2
    assert (
        "That minute has 3 deposit events. 2 have not reached every endpoint. "
        "1 from a nearby minute is undelivered."
    ) in support.read("/search/", q="11:12")
    assert "/resend/" not in world.visitor("auditor").get("/search/", {"q": "11:12"}).text


def test_a_minute_in_which_the_endpoint_was_disabled_says_so(world):
    world.sandbox.emit(poison=500)
    world.sandbox.disable()
    world.advance(HOUR + 12 * MINUTE)
    world.sandbox.emit()
    world.sync("deliveries")
    page = world.visitor("support").read("/search/", q="11:12")
    assert "The mirror has no deposit event in that minute" in page
    assert "Wallet was disabled at about that time" in page


def test_a_log_line_about_an_unknown_event_is_not_taken_for_its_time(world):
    page = world.visitor("support").read("/search/", q="09:12:33 credit failed evt_01K3MISSING")
    assert "Note this event, or mark it as credited by hand" in page
