from datetime import datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from deliveries import periods
from deliveries.periods import TICK, DisabledPeriod, Window
from deliveries.replays import planning
from deliveries.replays.planning import Loss
from deliveries.schedule import FULL_SLICE
from tests.support.world import DAY, HOUR, MINUTE
from tests.support.world import START as NOW

moments = st.integers(0, 29 * 86_400_000).map(lambda ms: NOW - timedelta(milliseconds=ms))
leads = st.integers(0, 60_000).map(lambda ms: timedelta(milliseconds=ms))


def is_sent(time, windows):
    """By the strictest reading of the commands themselves: neither bound is inclusive."""
    bounds = [planning.body(window, []) for window in windows]
    return any(
        datetime.fromisoformat(body["created_after"])
        < time
        < datetime.fromisoformat(body["created_before"])
        for body in bounds
    )


@given(st.dictionaries(moments, st.sampled_from(["delivered", "failed", "canceled"])), leads)
def test_every_loss_is_in_a_window_whose_flag_reaches_it(history, lead):
    times = sorted(history)
    losses = [
        Loss(time, time, times[n - 1] if n else None, is_failed=history[time] == "failed")
        for n, time in enumerate(times)
        if history[time] != "delivered"
    ]
    windows = planning.windows(losses, NOW)
    for loss in losses:
        reaching = [window for window in windows if loss.is_failed or not window.only_failed]
        assert is_sent(loss.start - lead, reaching)
    for time in times:
        if all(abs(time - loss.start) > 2 * MINUTE for loss in losses):
            assert not is_sent(time, windows)


@given(
    st.lists(st.tuples(st.integers(0, 3600), st.integers(1, 3000)), max_size=6),
    st.integers(60, 50_000),
    st.integers(1, 2 * 3_600_000 - 1),
)
def test_slices_leave_no_instant_out_and_stay_far_below_the_cap(bursts, peak, instant):
    start = NOW - 2 * HOUR
    window, period = Window(start, NOW, only_failed=False), DisabledPeriod(NOW - HOUR, None)
    tick = TICK
    known = sorted(
        start + timedelta(seconds=at) + n * tick for at, size in bursts for n in range(size)
    )
    slices = planning.slices(window, known, [period], peak)

    windows = [part.window for part in slices]
    assert is_sent(start + instant * tick, windows)
    assert all(is_sent(part.before, windows) for part in windows[:-1])
    for part in slices:
        blind_events = period.within(part.window.after, part.window.before) / HOUR * peak
        assert blind_events <= 1.05 * planning.MAX_SLICE_EVENTS
        assert part.known_events < FULL_SLICE


@given(moments, moments, moments)
def test_halves_cover_their_window(one, other, instant):
    window = Window(min(one, other), max(one, other), only_failed=False)
    if halves := planning.halves(window):
        assert is_sent(instant, halves) == is_sent(instant, [window])
        assert is_sent(halves[0].before, halves)


@given(st.lists(st.tuples(moments, moments), max_size=4), moments)
def test_what_is_left_of_a_gap_is_what_no_window_covered(spans, instant):
    period = DisabledPeriod(NOW - 20 * DAY, NOW - 5 * DAY)
    covered = [Window(min(span), max(span), only_failed=False) for span in spans]
    left = periods.subtract(period, covered, NOW)
    is_left = any(part.start <= instant <= part.end for part in left)
    if is_sent(instant, covered):
        assert not is_left
    elif period.start < instant < period.end and instant not in {t for span in spans for t in span}:
        assert is_left


def test_a_window_stops_at_the_30_day_edge():
    disabled = Loss(NOW - 40 * DAY, NOW - 29 * DAY, None, is_disabled_period=True)
    [window] = planning.windows([Loss(NOW - 50 * DAY, NOW - 50 * DAY, None), disabled], NOW)
    assert (window.after, window.before) == (NOW - 30 * DAY + MINUTE, NOW - 29 * DAY + MINUTE)


def test_the_flag_is_always_sent_and_an_empty_list_of_types_never():
    window = Window(NOW - HOUR, NOW, only_failed=False)
    assert planning.body(window, []) == {
        "created_after": "2026-08-21T02:00:00.000Z",
        "created_before": "2026-08-21T03:00:00.000Z",
        "only_failed": False,
    }
