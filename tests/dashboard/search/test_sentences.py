"""The reader of times, against model-labelled sentences. See tests/support/sentences.py."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.search.moments.reading import MAX_CLOCK_ERROR, read
from tests.support.sentences import NOW, corpus, label_of

WORDS = sorted(
    {word for _label, text in corpus("tuned") + corpus("complaints") for word in text.split()}
)


def answer(text):
    reading = read(text, NOW)
    if reading is None:
        return "none"
    return label_of(reading.minute) if reading.minute else "ask"


@pytest.mark.parametrize(("label", "text"), corpus("tuned"))
def test_a_sentence_is_read_as_labelled(label, text):
    assert answer(text) == label


@pytest.mark.parametrize(("label", "text"), corpus("complaints"))
def test_only_the_clause_about_the_deposit_gives_its_time(label, text):
    assert answer(text) in label.split(" or ")


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        ("On Saturday I paid at 7:05 and waited all night", ["01-02 07:05", "01-02 19:05"]),
        ("I paid at 13:04, please fix it by Friday", ["01-04 13:04", "01-01 13:04"]),
        ("last night 09:05", ["01-03 21:05", "01-03 09:05"]),
        ("11:12 (Tokyo)", ["01-04 09:12", "01-04 11:12"]),
        ("11:12 เวลาพม่า", ["01-04 11:42", "01-04 11:12"]),
    ],
)
def test_a_question_offers_both_readings_first(text, minutes):
    choices = read(text, NOW).choices[:2]
    assert [choice.query for choice in choices] == [f"2027-{minute}" for minute in minutes]


def test_further_sentences_are_read_rightly_or_asked_about():
    answers = [(label, answer(text), text) for label, text in corpus("fresh")]
    assert [text for label, found, text in answers if found not in (label, "ask")] == []
    assert sum(found == label for label, found, _text in answers) >= 0.9 * len(answers)


@given(st.lists(st.sampled_from(WORDS), max_size=6), st.sampled_from([" ", ""]))
def test_any_words_give_a_minute_or_a_question_and_each_link_gives_its_minute(words, joint):
    text = joint.join(words)
    reading = read(text, NOW)
    if reading is None:
        return
    assert bool(reading.minute) != bool(reading.question)
    assert "".join(piece for piece, _is_used in reading.pieces) == text
    for choice in filter(None, [reading.answer, *reading.choices]):
        assert choice.first <= NOW + MAX_CLOCK_ERROR
        assert read(choice.query, NOW).minute == choice.first
