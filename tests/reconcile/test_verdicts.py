"""Whatever really happened, a verdict is true of it."""

from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from deliveries.reconcile.fetched import Event, Fetched, holes
from deliveries.reconcile.report import Reason
from deliveries.reconcile.verdicts import Evidence, Fate, Trace, judge
from tests.support.world import DAY, START

FATES = {"retrying": Fate.RETRYING, "stopped": Fate.STOPPED}
TRUTHS = ["received", "received", "retrying", "stopped", "undelivered", "lost"]

# What became of each event, and the seconds since the one before. Many share an instant.
histories = st.lists(
    st.tuples(st.sampled_from(TRUTHS), st.sampled_from([0, 0, 1, 90])), max_size=14
)
ages = st.sampled_from([DAY, 10 * DAY, 40 * DAY])


def stage(history, *, listed=range(0), is_fresh=True):
    truth, at, dated, traces, events = {}, START, {}, {}, {}
    for sequence, (what, wait) in enumerate([("received", 0), *history, ("received", 1)], 1):
        truth[sequence], event_id = what, f"evt_{sequence * 7919 % 101}"
        at += timedelta(seconds=wait)
        if what != "lost" and sequence in listed:
            events[sequence] = Event(event_id, sequence, "", at)
        if what in FATES:
            traces[event_id] = Trace(event_id, FATES[what], at)
        if what == "received" or (what in FATES and sequence in events):
            dated[sequence] = at
    return truth, Evidence(
        sequences=[sequence for sequence, what in truth.items() if what == "received"],
        fetched=Fetched(events, set(holes(sorted(events)))),
        dated=dated,
        traces=traces,
        fresh_at=at + DAY if is_fresh else None,
    )


def verdicts(gaps):
    return [(n, gap.reason.verdict) for gap in gaps for n in range(gap.first, gap.last + 1)]


@settings(max_examples=500)
@given(histories, ages, st.integers(0, 17), st.integers(0, 17))
def test_each_missing_sequence_gets_one_verdict_and_none_is_false(history, age, start, stop):
    truth, evidence = stage(history, listed=range(start, stop))
    gaps = judge(evidence, START + age)
    assert [n for n, _ in verdicts(gaps)] == [n for n, what in truth.items() if what != "received"]
    for gap in gaps:
        facts = {truth[n] for n in range(gap.first, gap.last + 1)}
        if gap.reason is Reason.PARTLY_STOPPED:
            assert "stopped" in facts
        elif gap.reason is Reason.EXPIRED:
            assert age > 30 * DAY
            assert "retrying" not in facts
        elif gap.reason.verdict != "unknown":
            assert facts == {gap.reason.verdict}
        if gap.reason is Reason.LOST:
            assert age > 4 * DAY
            assert start < gap.first <= gap.last < stop - 1


@given(histories)
def test_with_all_the_events_nothing_is_left_unknown(history):
    truth, evidence = stage(history, listed=range(99))
    missing = [(n, what) for n, what in truth.items() if what != "received"]
    assert verdicts(judge(evidence, START + 10 * DAY)) == missing


@given(histories, ages, st.integers(0, 17))
def test_without_a_fresh_mirror_everything_is_unknown(history, age, stop):
    _, evidence = stage(history, listed=range(stop), is_fresh=False)
    assert {gap.reason for gap in judge(evidence, START + age)} <= {Reason.STALE}


def test_an_event_newer_than_all_that_is_mirrored_may_yet_get_its_delivery():
    fetched = Fetched({2: Event("evt_2", 2, "", START)})
    evidence = Evidence(sequences=[1, 3], fetched=fetched, dated={1: START}, fresh_at=START)
    assert [gap.reason for gap in judge(evidence, START)] == [Reason.NOT_YET_MIRRORED]
