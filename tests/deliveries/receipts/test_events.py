import json
from itertools import pairwise

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st

from deliveries.receipts import fetched
from tests.deliveries.receipts.files import USES_DATABASE, events_of, inbox_of

pytestmark = USES_DATABASE

in_one_window_or_many = pytest.mark.parametrize("window", [fetched.CHUNK_LENGTH, 40], indirect=True)


@pytest.fixture
def window(request, monkeypatch):
    monkeypatch.setattr(fetched, "CHUNK_LENGTH", request.param)


def event(sequence):
    payload = {"id": "dep_1", "sequence": 77, "qr_payload": "00020101021229"}
    return {"id": f"evt_{sequence}", "sequence": sequence, "data": {"object": payload}}


def skipped_in(events):
    """The holes whose two neighbours one reply lists."""
    return {
        (one.sequence + 1, other.sequence - 1)
        for one, other in pairwise(events)
        if one.replies & other.replies
    }


ONE, TWO = {"data": [event(1), event(3)]}, {"data": [event(6)], "has_more": False}


@in_one_window_or_many
@pytest.mark.parametrize(
    ("text", "skipped"),
    [
        (json.dumps(ONE) + json.dumps(TWO), {(2, 2)}),
        ("\ufeff" + json.dumps(TWO, indent=2) + "\r\n" + json.dumps(ONE, indent=2), {(2, 2)}),
        (json.dumps([ONE, TWO]), {(2, 2)}),
        (json.dumps([event(6), event(1), event(3)]), {(2, 2), (4, 5)}),
        ("\n".join(json.dumps(event(n)) for n in (1, 3, 6)), {(2, 2), (4, 5)}),
    ],
    ids=["joined", "pretty", "listed", "bare", "lines"],
)
def test_events_in_any_arrangement_and_without_their_payloads(text, skipped, window):
    found = events_of(text)
    assert [(each.sequence, each.event_id) for each in found] == [
        (n, f"evt_{n}") for n in (1, 3, 6)
    ]
    assert skipped_in(found) == skipped
    assert "000201" not in repr(found)


@in_one_window_or_many
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        (json.dumps(ONE)[:-9], "cut off"),
        ("[" * 100_000, "not JSON"),
        ('{"error": {"code": "token_invalid"}}', "an error from the gateway"),
        ('{"data": [{"id": "whd_1", "event_id": "evt_1"}]}', "an id and a sequence"),
        ('{"data": [7]}', "an id and a sequence"),
        (json.dumps([event(1), event(2) | {"sequence": 1}]), "to two events"),
        (json.dumps([event(1), event(1) | {"sequence": 2}]), "another sequence"),
        ('{"data": [], "total": NaN}', "not JSON"),
        (f'{{"data": [], "total": {"9" * 5000}}}', "not JSON"),
        ('{"data": [], "total": 1e99999999999999999999}', "not JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_is_not_events_is_refused_without_being_quoted(text, words, window):
    with pytest.raises(ValidationError, match=words) as refusal:
        events_of(text)
    assert "000201" not in str(refusal.value)


@in_one_window_or_many
def test_broken_json_is_refused_by_its_line(window):
    lines = json.dumps(ONE, indent=2).splitlines()
    lines[14] = lines[14].replace(":", "")
    with pytest.raises(ValidationError, match="Line 15 of the events file"):
        events_of("\n".join(lines))


payloads = st.recursive(
    st.none()
    | st.booleans()
    | st.floats(allow_nan=False, allow_infinity=False)  # which JSON does not have
    | st.integers()
    | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@given(st.lists(payloads, max_size=4), st.integers(60, 99), st.sampled_from([None, 1]))
def test_a_window_may_end_anywhere(contents, size, indent):
    events = [event(n) | {"data": {"object": each}} for n, each in enumerate(contents)]
    text = json.dumps({"links": contents, "data": events, "total": 1.5e300}, indent=indent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fetched, "CHUNK_LENGTH", size)
        assert [each.event_id for each in events_of(text)] == [each["id"] for each in events]


def test_events_fill_in_a_blank_sequence_and_a_repeated_one_counts_once():
    inbox, events = "event_id,sequence\nevt_1,1\nevt_3,\n", json.dumps([ONE, TWO, TWO])
    assert inbox_of(inbox, events).events == [("evt_1", 1), ("evt_3", 3)]
    found = [(each.event_id, each.is_in_inbox) for each in events_of(events, inbox)]
    assert found == [("evt_1", True), ("evt_3", True), ("evt_6", False)]


@pytest.mark.parametrize("rows", ["evt_1,2", "evt_2,1", "evt_1,\nevt_2,1"])
def test_an_event_that_the_inbox_pairs_differently_is_refused(rows):
    with pytest.raises(ValidationError, match="disagree about sequence 1"):
        events_of(json.dumps(ONE), f"event_id,sequence\n{rows}")


def test_times_from_both_files_are_stored_in_utc():
    inbox = "event_id,sequence,received_at\nevt_1,1,2026-08-21 13:05"
    [found] = events_of(json.dumps(event(1) | {"created_at": "2026-08-21T11:35:00+05:30"}), inbox)
    assert str(found.received_at) == str(found.created_at) == "2026-08-21 06:05:00+00:00"


def test_a_hole_is_skipped_only_by_the_reply_that_has_both_its_neighbours():
    wide, narrow = {"data": [event(1), event(6)]}, ONE
    for replies in ([wide, narrow], [narrow, wide]):
        found = events_of(json.dumps(replies))
        assert skipped_in(found) == {(2, 2)}
