"""The reader of times, against model-labelled sentences. See tests/support/sentences.py."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.moments.reading import MAX_CLOCK_ERROR, read
from tests.support.sentences import NOW, corpus, label_of

WORDS = sorted({word for _label, text in corpus("tuned") for word in text.split()})


def answer(text):
    reading = read(text, NOW)
    if reading is None:
        return "none"
    return label_of(reading.minute) if reading.minute else "ask"


@pytest.mark.parametrize(("label", "text"), corpus("tuned"))
def test_a_sentence_is_read_as_labelled(label, text):
    assert answer(text) == label


def test_sentences_it_was_not_tuned_on_are_read_rightly_or_asked_about():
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
