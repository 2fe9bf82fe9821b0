"""Whatever really happened, a verdict is true of it."""

from dataclasses import replace
from datetime import timedelta
from operator import attrgetter

from hypothesis import given, settings
from hypothesis import strategies as st

from deliveries.models.reconcile_report import Gap, MissingEvent, Reason
from deliveries.receipts.traces import Fate, Trace
from deliveries.receipts.upload import Event
from deliveries.receipts.verdicts import Evidence, Timeline, holes_between, judge
from tests.support.world import DAY, START

FATES = {"retrying": Fate.RETRYING, "stopped": Fate.STOPPED}
TRUTHS = ["received", "received", "retrying", "stopped", "undelivered", "lost"]

# What became of each event, and the seconds since the one before. Many share an instant.
histories = st.lists(
    st.tuples(st.sampled_from(TRUTHS), st.sampled_from([0, 0, 1, 90])), max_size=14
)
ages = st.sampled_from([DAY, 10 * DAY, 40 * DAY])


def stage(history, *, listed=range(0), is_fresh=True):
    truth, at, known, named, strays, dated = {}, START, [], [], [], Timeline()
    for sequence, (what, wait) in enumerate([("received", 0), *history, ("received", 1)], 1):
        truth[sequence], event_id = what, f"evt_{sequence * 7919 % 101}"
        at += timedelta(seconds=wait)
        trace = Trace(event_id, FATES[what], at) if what in FATES else None
        event = Event(event_id, sequence, is_in_inbox=what == "received")
        is_listed = what != "lost" and sequence in listed
        if is_listed:
            event.created_at, event.replies = at, {1}
        if event.is_in_inbox or is_listed:
            known.append(event)
        elif trace:
            strays.append(trace)
        if is_listed and not event.is_in_inbox:
            named.append((event, trace))
        if event.is_in_inbox or (trace and is_listed):
            dated.append(sequence, at)
    return truth, Evidence(
        first=1,
        dated=dated,
        named=named,
        holes=list(holes_between(known)),
        strays=sorted(strays, key=attrgetter("since", "event_id")),
        fresh_at=at + DAY if is_fresh else None,
    )


def gaps_of(evidence, now):
    gaps = [each for each in judge(evidence, now) if isinstance(each, Gap)]
    return sorted(gaps, key=attrgetter("first"))


def verdicts(gaps):
    return [(n, gap.reason.verdict) for gap in gaps for n in range(gap.first, gap.last + 1)]


@settings(max_examples=500)
@given(histories, ages, st.integers(0, 17), st.integers(0, 17))
def test_each_missing_sequence_gets_one_verdict_and_none_is_false(history, age, start, stop):
    truth, evidence = stage(history, listed=range(start, stop))
    gaps = gaps_of(evidence, START + age)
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


@given(histories, ages, st.integers(0, 17), st.integers(0, 17))
def test_each_event_with_a_delivery_is_listed_once_and_counted_once(history, age, start, stop):
    truth, evidence = stage(history, listed=range(start, stop))
    gaps = gaps_of(evidence, START + age)
    events = [each for each in judge(evidence, START + age) if isinstance(each, MissingEvent)]
    listed = [pk for gap in gaps for pk in gap.event_ids] + [each.event_id for each in events]
    assert len(set(listed)) == len(listed)
    assert set(listed) >= {f"evt_{n * 7919 % 101}" for n, what in truth.items() if what in FATES}
    assert all(each.may_be_in_gap for each in events)


@given(histories)
def test_with_all_the_events_nothing_is_left_unknown(history):
    truth, evidence = stage(history, listed=range(99))
    missing = [(n, what) for n, what in truth.items() if what != "received"]
    assert verdicts(gaps_of(evidence, START + 10 * DAY)) == missing


@given(histories, ages, st.integers(0, 17))
def test_without_a_fresh_mirror_everything_is_unknown(history, age, stop):
    _, evidence = stage(history, listed=range(stop), is_fresh=False)
    assert {gap.reason for gap in gaps_of(evidence, START + age)} <= {Reason.STALE}


def test_an_event_newer_than_all_that_is_mirrored_may_yet_get_its_delivery():
    _, evidence = stage([("undelivered", 0)], listed=range(99))
    dated = Timeline()
    dated.append(1, START)
    evidence = replace(evidence, dated=dated, fresh_at=START)
    assert [gap.reason for gap in gaps_of(evidence, START)] == [Reason.NOT_YET_MIRRORED]
