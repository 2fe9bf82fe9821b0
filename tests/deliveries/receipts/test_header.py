"""What a header says is used, or the file is refused."""

import re
from datetime import UTC, datetime

import pytest
from django.core.exceptions import ValidationError

from tests.deliveries.receipts.files import USES_DATABASE, inbox_of

pytestmark = USES_DATABASE


def received(name, text="2026-08-21 12:00"):
    return inbox_of(f"event_id,sequence,{name}\nevt_1,1,{text}").received.get(1)


@pytest.mark.parametrize(
    ("name", "in_utc"),
    [
        ("received_at (UTC)", "12:00"),
        ("received_at （UTC）", "12:00"),
        ("received_at_utc", "12:00"),
        ("receivedAtUTC", "12:00"),
        ("utc_timestamp", "12:00"),
        ("Created at - GMT", "12:00"),
        ("Received (UTC time)", "12:00"),
        ("received_at (GMT+7)", "05:00"),
        ("received_at (UTC-05:00)", "17:00"),
        ("received_at UTC+5:30", "06:30"),
        ("received_at (+0900)", "03:00"),
        ("received_at [Asia/Tokyo]", "03:00"),
        ("received_at (America/New_York)", "16:00"),
        ("received_at (Singapore)", "04:00"),
        ("received_at (เวลาไทย)", "05:00"),
        ("received_at (ISO 8601)", "05:00"),
        ("[received_at]", "05:00"),
        ("Received At", "05:00"),
    ],
)
def test_a_zone_in_the_header_is_the_zone_of_its_times(name, in_utc):
    assert received(name) == datetime.fromisoformat(f"2026-08-21 {in_utc}Z")


def test_a_time_with_a_zone_of_its_own_keeps_it():
    time = received("received_at (UTC)", "2026-08-21 12:00+07")
    assert time == datetime(2026, 8, 21, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    "note", ["(server)", "(CST)", "[Asia/Nowhere]", "(UTC+99)", "(UTC or ICT)", "(ญี่ปุ่น)"]
)
def test_a_bracketed_word_that_is_no_known_zone_is_refused(note):
    with pytest.raises(ValidationError, match=re.escape(f"zone in “received_at {note}”")):
        received(f"received_at {note}")


def test_a_column_that_only_begins_like_the_time_is_shown_as_unused():
    inbox = inbox_of("event_id,sequence,received_amount (THB),created_at\nevt_1,1,5,2026-08-21")
    assert (inbox.columns.received, inbox.columns.unused) == (
        "created_at",
        ["received_amount (THB)"],
    )


@pytest.mark.parametrize(
    ("text", "one", "other"),
    [
        ("seq,event_id,event_sequence\n1,evt_a1,204", "seq", "event_sequence"),
        ("sequence,event_id,pg_seq\n1,evt_a1,1\n2,evt_b2,3", "sequence", "pg_seq"),
        ("event_id,seq (ours),seq (theirs)\nevt_a1,1,204", "seq (ours)", "seq (theirs)"),
        ("event_id,seq,X-PG-Sequence\nevt_a1,,204", "seq", "X-PG-Sequence"),
        ("event_id,gateway_event_id,seq\n7,evt_a1,204", "event_id", "gateway_event_id"),
        ("event_id,event,seq\n7,evt_a1,204", "event_id", "event"),
    ],
)
def test_two_columns_that_could_be_one_thing_and_differ_are_both_named(text, one, other):
    with pytest.raises(ValidationError, match=re.escape(f"“{one}” and “{other}”")):
        inbox_of(text)


@pytest.mark.parametrize(
    "text",
    [
        "seq,event_id,event_sequence\n204,evt_a1,204",
        "event,event_id,sequence\ndeposit_settled,evt_a1,204",
        "id,event_id,sequence,consequence\n1,evt_a1,204,3",
    ],
)
def test_a_second_column_that_is_the_same_or_something_else_does_no_harm(text):
    assert dict(inbox_of(text).events) == {"evt_a1": 204}
