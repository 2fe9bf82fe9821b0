"""Each container does what Python's own would, across the edges of its blocks and pages."""

import json
import tracemalloc
from operator import itemgetter
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deliveries.receipts import compact
from deliveries.receipts.compact import Numbers, Packed
from tests.deliveries.receipts.files import events_of, inbox_of

numbers = st.integers(-20, 20)
pairs = st.lists(st.tuples(numbers, numbers), max_size=60)
small_parts = mock.patch.multiple(compact, BLOCK=3, RUN=7, PAGE=4)


@small_parts
@given(pairs)
def test_a_packed_list_indexes_sorts_stably_and_drains(items):
    packed = Packed(tuple[int, int], items)
    assert [packed[place] for place in range(len(packed))] == items
    packed.sort(key=itemgetter(0))
    items.sort(key=itemgetter(0))
    assert [packed[place] for place in range(len(packed))] == list(packed) == items
    assert (list(packed.drain()), len(packed)) == (items, 0)


@small_parts
@given(pairs, st.booleans())
def test_numbers_are_a_sorted_dict_that_knows_its_neighbours(items, replace):
    ours, plain = Numbers(), {}
    for key, value in items:
        assert ours.put(key, value, replace=replace) == plain.get(key)
        plain[key] = value if replace else plain.get(key, value)
    ordered = sorted(plain.items())
    assert list(zip(ours, ours.values(), strict=True)) == ordered
    for key in range(-21, 22):
        assert ours.get(key) == plain.get(key)
        assert ours.before(key) == next((v for k, v in reversed(ordered) if k < key), None)
        assert ours.after(key) == next((v for k, v in ordered if k > key), None)


@pytest.mark.slow
def test_an_event_in_both_files_is_held_in_under_a_hundred_bytes():
    ids = [f"evt_{number * 7**40 % 10**26:026}" for number in range(20_000)]
    text = "event_id,sequence\n" + "".join(f"{pk},{n}\n" for n, pk in enumerate(ids))
    reply = json.dumps({"data": [{"id": pk, "sequence": n} for n, pk in enumerate(ids)]})
    tracemalloc.start()
    try:
        inbox = inbox_of(text)
        fetched = events_of(reply, inbox)
        held, _peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(inbox) == fetched.count == len(ids)
    assert held < 100 * len(ids)
