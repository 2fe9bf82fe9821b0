from contextlib import suppress
from datetime import UTC, datetime

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st

from deliveries.receipts import limits
from tests.deliveries.receipts.files import USES_DATABASE, inbox_of

pytestmark = USES_DATABASE

PLAIN = "event_id,sequence,reference\nevt_A1,999,dep 1\nevt_B2,1001,dep_2\n"
PSQL = """\
 id | event_id | sequence |  payload   | reference
----+----------+----------+------------+-----------
  1 | evt_A1   |      999 | {"a": 1,  +| dep 1
    |          |          | "b": "x|y"}|
  2 | evt_B2   |     1001 | "          | dep_2
(2 rows)
"""
SAVED = {
    "plain": PLAIN,
    "Excel UTF-8": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old Mac": PLAIN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + PLAIN.replace(",", ";").replace("1001", "1.001"),
    "tabs": PLAIN.replace(",", "\t").replace("1001", "1,001"),
    "psql": PSQL.replace("x|y", "xy"),
    "psql unaligned": PLAIN.replace(",", "|") + "(2 rows)\n",
    "mysql": "+--+\n| event_id | seq | ref |\n+--+\n| evt_A1 | 999 | dep 1 |\n"
    "| evt_B2 | 1001 | dep_2 |\n+--+\n",
    "titled": f"Inbox, August,\n,,\n{PLAIN},,\nTotal,2,\n",
    "retyped": 'Deposit ID, Sequence No., "Event ID"\ndep 1 , ๙๙๙, evt_A1\u00a0\n'
    'dep_2,"1,001.00",evt_B2',
    "kept as text": PLAIN.replace("999", '"=""999"""').replace("1001", "'1001"),
    "scientific": PLAIN.replace("999", "9.99E+02").replace("1001", "1.001E+03"),
    "padded with NUL": PLAIN.replace("dep 1", "dep 1\x00"),
    "two exports joined": PLAIN + "\ufeff" + PLAIN,
    "with payloads": "event_id,sequence,reference,payload\n"
    f'evt_B2,1001,dep_2,"{{""a"":\n""{"x" * 256_000}""}}"\nevt_A1,999,dep 1\n',
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_however_it_was_saved_it_reads_the_same(text):
    inbox = inbox_of(text)
    assert dict(inbox.events) == {"evt_A1": 999, "evt_B2": 1001}
    assert set(inbox.references) == {("evt_A1", "dep 1"), ("evt_B2", "dep_2")}


def test_another_encoding_costs_only_the_references_that_it_garbles_and_says_so():
    inbox = inbox_of(PLAIN.replace("dep 1", "ฝาก 1").encode("cp874"))
    assert dict(inbox.events) == {"evt_A1": 999, "evt_B2": 1001}
    assert list(inbox.references) == [("evt_B2", "dep_2")]
    assert inbox.remarks["unread_references"].line == 2


def received(text):
    return inbox_of(f'event_id,sequence,received_at\nevt_1,1,"{text}"')


@pytest.mark.parametrize(
    "text",
    [
        *("2026-08-21T06:05:00.000Z", "2026-08-21 13:05:00+07", "2026-08-21 13:05"),
        *("2026-08-21 06:05:00 UTC", "21/8/2569 13:05", "2569-08-21 13:05", "8/21/2026 1:05 PM"),
        *("๒๑/๐๘/๒๕๖๙ ๑๓:๐๕", "21 Aug 2026 13:05", "1787292300", "1787292300000"),
    ],
)
def test_a_received_time_in_any_usual_form(text):
    assert received(text).received.get(1) == datetime(2026, 8, 21, 6, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    "text", ["08/09/2026 10:00", "05:00.0", "46255.5", "0001-01-01", "21/8/69"]
)
def test_a_doubtful_time_is_left_out_with_a_remark(text):
    inbox = received(text)
    assert (inbox.received.get(1), inbox.remarks["unread_times"].line) == (None, 2)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("evt_C3,1.2E+11,", "Line 4 .*not a sequence"),
        ("evt_C3,1.000,", "not a sequence"),
        ("evt_C3,-4,", "not a sequence"),
        (f"evt_C3,{'9' * 5000},", "not a sequence"),
        ("evt_C3,123-4-56789-0,", "“•••-•-••789-0” is not"),
        ("evt_C3,1,002,dep", "more cells"),
        ("evt_C3,999,", "paired differently"),
        ("evt_A1,5,", "paired differently"),
        (",5,", "no event id"),
        ("Somchai,5,", "not an event id"),
        ("evt C3,5,", "not an event id"),
        ('evt_C3,5,"dep\nevt_D4,6,', "Line 4 .*quotation mark"),
    ],
    ids=lambda value: value[:20],
)
def test_a_row_that_could_make_a_false_gap_is_refused_by_line(row, words):
    with pytest.raises(ValidationError, match=words):
        inbox_of(PLAIN + row)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "no header"),
        (b"evt_A1,1\n", "no header"),
        (PLAIN.encode("utf-16"), "CSV UTF-8"),
        ("event_id,sequence,ref\r\nevt_1,1,a\r\n".encode("utf-16"), "CSV UTF-8"),
        (b"event_id,sequence\n", "no row"),
        (b"event_id,sequence,sequence\nevt_1,1,2", "twice"),
        (b"x\n" * (limits.MAX_LINES + 1), "over 2,000,000 lines"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_file_that_is_no_inbox_is_refused(content, words):
    with pytest.raises(ValidationError, match=words):
        inbox_of(content)


@given(st.text(alphabet="ev_1,;|\"'\n\r .-=\x00๑²", max_size=40))
def test_any_text_is_read_or_refused(text):
    with suppress(ValidationError):
        inbox = inbox_of(f"event_id,sequence,received_at,reference\nevt_0,0,{text}")
        assert sorted(n for _, n in inbox.events if n is not None) == list(inbox.received)


def test_a_repeated_row_adds_what_the_first_lacked():
    inbox = inbox_of("event_id,seq,received,ref\nevt_1,,,a\nevt_1,0,2026-08-21T06:05Z,b\nevt_1,0,,")
    assert list(inbox.events) == [("evt_1", 0)]
    assert inbox.received.get(0) == datetime(2026, 8, 21, 6, 5, tzinfo=UTC)
    assert list(inbox.references) == [("evt_1", "a"), ("evt_1", "b")]
