from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deliveries import schedule
from deliveries.causes import FIXES, Cause, cause_of, may_have_run
from deliveries.health.rules import assess
from deliveries.models.health import Facts
from tests.support.world import HOUR, MINUTE
from tests.support.world import START as NOW

SECOND = timedelta(seconds=1)


def health(**facts):
    usual = {"fresh_until": NOW, "is_read_far_enough": True, "last_success_at": NOW - MINUTE}
    return assess(Facts(**usual | facts), NOW)


def failing(events, since, **facts):
    began = NOW - since
    outage = {"first_new_failure_at": began, "first_failure_at": began, "failing": events}
    return health(**outage | {"last_success_at": began - MINUTE} | facts, new_failing_events=events)


@pytest.mark.parametrize(
    ("events", "wait"), [(1, 6 * HOUR), (2, HOUR), (3, 2 * MINUTE), (90, 2 * MINUTE)]
)
def test_the_fewer_events_fail_the_longer_it_takes_to_be_down(events, wait):
    assert failing(events, wait - SECOND).state == "healthy"
    assert failing(events, wait).state == "down"


@pytest.mark.parametrize(
    ("hours", "rung"), [(5.99, 0), (6, 6), (11.99, 6), (12, 12), (24, 24), (70, 24)]
)
def test_the_warning_is_the_rung_reached(hours, rung):
    assert failing(3, hours * HOUR).warning_hours == rung


def test_the_disable_clock_runs_from_the_last_success():
    found = failing(3, HOUR, last_success_at=NOW - 9 * HOUR)
    assert (found.down_since, found.disable_at) == (NOW - HOUR, NOW + 15 * HOUR)
    assert health().disable_at is None


def test_stale_or_unread_data_is_unknown_whatever_it_says():
    assert health(fresh_until=NOW - SECOND).state == "unknown"
    assert health(fresh_until=None).state == "unknown"
    assert health(is_read_far_enough=False, last_success_at=None).state == "unknown"
    assert failing(3, HOUR, is_read_far_enough=False).state == "unknown"
    assert failing(3, 7 * HOUR, fresh_until=None).warning_hours == 0


def test_gone_and_disabled_last_until_something_disproves_them():
    assert health(last_gone_at=NOW - SECOND).state == "gone"
    assert health(last_gone_at=NOW - HOUR).state == "healthy"
    assert (
        failing(60, 25 * HOUR, disabled_at=NOW - HOUR, last_attempt_at=NOW - HOUR).state
        == "disabled"
    )
    assert failing(60, 25 * HOUR, disabled_at=NOW - HOUR, last_attempt_at=NOW).state == "down"


@pytest.mark.parametrize(
    ("facts", "state"),
    [
        ({"recent_attempts": 499, "recent_failures": 5, "recent_failed_events": 5}, "degraded"),
        ({"recent_attempts": 500, "recent_failures": 5, "recent_failed_events": 5}, "healthy"),
        ({"recent_attempts": 20, "recent_failures": 12, "recent_failed_events": 4}, "healthy"),
        ({"newest_undelivered": [NOW - 2 * MINUTE] * 10}, "degraded"),
        ({"newest_undelivered": [NOW - 2 * MINUTE] * 9 + [NOW - MINUTE]}, "healthy"),
        ({"strained_at": NOW - 29 * MINUTE}, "degraded"),
        ({"strained_at": NOW - 30 * MINUTE}, "healthy"),
    ],
)
def test_degraded(facts, state):
    assert health(**facts).state == state


@pytest.mark.parametrize(
    ("error", "status", "excerpt", "cause"),
    [
        ("response_timeout", 504, "", "timeout"),
        ("connect_timeout", None, "", "connection"),
        ("connection_refused", None, "", "connection"),
        ("tls_handshake_timeout", None, "", "tls"),
        ("dns_error", None, "", "dns"),
        ("", 504, "", "server_error"),
        ("http_error", 301, "", "redirect"),
        ("", 401, "", "signature"),
        ("", 400, "ลายเซ็นไม่ถูกต้อง", "signature"),
        ("", 500, "signature", "server_error"),
        ("", 404, "", "client_error"),
        ("", 410, "", "gone"),
        ("", 429, "", "throttled"),
        ("", 203, "", "uncounted"),
        ("", 206, "", "uncounted"),
        ("something_new", None, "", "unknown"),
    ],
)
def test_causes(error, status, excerpt, cause):
    assert cause_of(error=error, status=status, excerpt=excerpt) == cause


NEVER_SENT = [
    *("connection_timeout", "connect_timeout", "conn_timed_out", "Connection timed out"),
    *("ConnectTimeout", "connection-time-out", "CONNECTION_TIMEDOUT", "timeout_connecting"),
    *("tcp_connect_timeout", "open_timeout", "dial tcp: i/o timeout", "connect_failed"),
    *("tls_handshake_timeout", "handshake_timeout", "reset_during_handshake", "tls_error"),
    *("dns_timeout", "lookup_timeout", "ECONNREFUSED", "EHOSTUNREACH", "no_route_to_host"),
    *("couldn't connect", "certificate_expired", "something_new", ""),
]
MAYBE_SENT = [
    *("connection_reset", "ECONNRESET", "connection_closed", "connection_error", "broken_pipe"),
    *("read_timeout", "response_timeout", "timeout", "timed out", "ReadTimeout", "ETIMEDOUT"),
    *("connection_read_timeout", "ssl_read_timeout", "tls_connection_reset", "unexpected_eof"),
    *("connection timed out while reading response header", "first_byte_timeout"),
]


@pytest.mark.parametrize("error", NEVER_SENT + MAYBE_SENT)
def test_the_handler_may_have_run_only_if_the_request_may_have_been_sent(error):
    cause = cause_of(error=error, status=None, excerpt="")
    assert may_have_run(cause, error) == (error in MAYBE_SENT)


def test_every_cause_has_a_fix():
    assert FIXES.keys() == set(Cause)


def test_the_schedule_adds_up_to_the_gateways_total():
    assert schedule.wait_between(1, 11) == timedelta(hours=92, minutes=36, seconds=10)


@given(
    st.lists(st.floats(0.9, 1.1), min_size=10, max_size=10),
    st.integers(1, 10),
    st.sets(st.integers(1, 10)),
)
def test_projections_hold_the_true_times_and_inferences_are_near_them(jitters, made, seen):
    true = {1: NOW}
    for number, jitter in enumerate(jitters, start=2):
        true[number] = true[number - 1] + schedule.DELAYS[number] * jitter
    observed = {number: true[number] for number in seen | {made} if number <= made}
    steps = schedule.steps(
        created_at=NOW, made=made, observed=observed, is_retrying=True, next_retry_at=true[made + 1]
    )
    assert [step.number for step in steps] == list(range(1, 12))
    assert [step.at for step in steps] == sorted(step.at for step in steps)
    for step in steps:
        is_inferred = step.number < made and step.number not in observed
        assert (step.certainty == "inferred") == is_inferred
        allowed = schedule.wait_between(1, step.number) * 0.21 if is_inferred else step.spread
        assert abs(step.at - true[step.number]) <= allowed + SECOND
    assert true[made + 1] <= schedule.next_due_at_latest(made, true[made]) + SECOND


def test_a_delivery_that_has_stopped_has_no_future_steps():
    steps = schedule.steps(
        created_at=NOW, made=1, observed={1: NOW}, is_retrying=False, next_retry_at=None
    )
    assert [step.at for step in steps] == [NOW] + [None] * 10
