import json

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st

from deliveries.receipts import json_stream
from tests.deliveries.receipts.files import events_of, inbox_of

in_one_window_or_many = pytest.mark.parametrize("window", [json_stream.WINDOW, 40], indirect=True)


@pytest.fixture
def window(request, monkeypatch):
    monkeypatch.setattr(json_stream, "WINDOW", request.param)


def event(sequence):
    payload = {"id": "dep_1", "sequence": 77, "qr_payload": "00020101021229"}
    return {"id": f"evt_{sequence}", "sequence": sequence, "data": {"object": payload}}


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
    assert [(each.sequence, each.id) for each in found.events] == [
        (n, f"evt_{n}") for n in (1, 3, 6)
    ]
    assert set(filter(found.skips, [(2, 2), (4, 5)])) == skipped
    assert "000201" not in repr(list(found.events))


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
    st.none() | st.booleans() | st.floats() | st.integers(-(2**40), 2**40) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@given(st.lists(payloads, max_size=4), st.integers(60, 99), st.sampled_from([None, 1]))
def test_a_window_may_end_anywhere(contents, size, indent):
    events = [event(n) | {"data": {"object": each}} for n, each in enumerate(contents)]
    text = json.dumps({"links": contents, "data": events, "total": 1.5e300}, indent=indent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "WINDOW", size)
        assert [each.id for each in events_of(text).events] == [each["id"] for each in events]


def test_events_fill_in_a_blank_sequence_and_only_those_that_the_inbox_lacks_are_held():
    inbox = inbox_of("event_id,sequence\nevt_1,1\nevt_3,\n")
    found = events_of(json.dumps([ONE, TWO, TWO]), inbox)
    assert dict(inbox.events()) == {"evt_1": 1, "evt_3": 3}
    assert (found.count, [each.id for each in found.events]) == (3, ["evt_6"])


def test_a_hole_is_skipped_only_by_the_reply_that_has_both_its_neighbours():
    wide, narrow = {"data": [event(1), event(6)]}, ONE
    for replies in ([wide, narrow], [narrow, wide]):
        found = events_of(json.dumps(replies))
        assert (found.skips((2, 2)), found.skips((4, 5))) == (True, False)
