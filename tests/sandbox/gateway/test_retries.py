from datetime import timedelta

import pytest

from tests.sandbox.api import DAY, HOUR, MINUTE, SECOND, START, at, column

DELAYS = [10 * SECOND, MINUTE, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 6 * HOUR, 12 * HOUR, *[DAY] * 3]


def test_a_delivery_has_the_documented_fields(sandbox):
    [event_id] = sandbox.emit()
    [row] = sandbox.deliveries()
    assert row.pop("id").startswith("whd_")
    assert row.pop("duration_ms") > 0
    assert row == {
        "object": "webhook_delivery",
        "endpoint_id": "whep_A",
        "event_id": event_id,
        "event_type": "deposit.settled",
        "status": "delivered",
        "attempt": 1,
        "resend": False,
        "created_at": "2026-08-21T04:00:00.000Z",
        "last_attempt_at": "2026-08-21T04:00:00.000Z",
        "next_retry_at": None,
        "response_status": 200,
        "response_body_excerpt": "ok",
        "error": None,
    }


def test_eleven_attempts_follow_the_schedule_with_jitter(sandbox):
    sandbox.emit(poison=500)
    stretches = []
    for attempt, delay in enumerate(DELAYS, start=1):
        [row] = sandbox.deliveries()
        assert (row["status"], row["attempt"]) == ("pending", attempt)
        stretches.append((at(row, "next_retry_at") - at(row, "last_attempt_at")) / delay)
        sandbox.advance(at(row, "next_retry_at") - sandbox.now())
    [row] = sandbox.deliveries()
    assert (row["status"], row["attempt"], row["next_retry_at"]) == ("failed", 11, None)
    assert 0.9 <= min(stretches) < 1 < max(stretches) <= 1.1


@pytest.mark.parametrize(
    ("mode", "status", "response_status", "error"),
    [
        *[(code, "delivered", code, None) for code in (200, 201, 202, 204)],
        *[(code, "pending", code, None) for code in (203, 206, 301, 401, 429, 500)],
        (410, "failed", 410, None),
        ("timeout", "pending", 504, "response_timeout"),
        ("connect_timeout", "pending", None, "connect_timeout"),
        ("tls", "pending", None, "tls_error"),
        ("dns", "pending", None, "dns_error"),
        ("refused", "pending", None, "connection_refused"),
    ],
)
def test_what_each_answer_counts_as(sandbox, mode, status, response_status, error):
    sandbox.handler(mode=mode)
    sandbox.emit()
    [row] = sandbox.deliveries()
    assert (row["status"], row["response_status"], row["error"]) == (status, response_status, error)
    assert sandbox.endpoint()["gone"] is (mode == 410)


def test_the_excerpt_is_the_first_8_kb_of_whatever_was_said(sandbox):
    for body in ("ok\x00ผิดพลาด\ud83d", "x" * 9000):
        sandbox.handler(mode=500, body=body)
        sandbox.emit()
        assert sandbox.deliveries()[-1]["response_body_excerpt"] == body[:8192]


def test_what_a_handler_says_decides_nothing(sandbox):
    for mode, body in ((200, '{"error": "failed"}'), (500, "ok")):
        sandbox.handler(mode=mode, body=body)
        sandbox.emit()
    assert column(sandbox.deliveries(), "status") == ["delivered", "pending"]


@pytest.mark.parametrize(("mode", "seconds"), [("connect_timeout", 5), ("timeout", 15)])
def test_an_acted_timeout_takes_its_whole_limit(sandbox, mode, seconds):
    sandbox.emit(poison=mode)
    assert sandbox.deliveries()[0]["duration_ms"] // 1000 == seconds


def test_a_failure_rate_applies_to_that_share_of_attempts(sandbox):
    sandbox.handler(mode=502, failure_rate=0.3)
    sandbox.emit(1000)
    assert 250 < column(sandbox.deliveries(), "status").count("pending") < 350


def test_a_poisoned_event_fails_until_the_poison_is_lifted(sandbox):
    [event_id] = sandbox.emit(poison=503)
    sandbox.emit()
    sandbox.advance(HOUR)
    assert column(sandbox.deliveries(), "response_status") == [503, 200]
    sandbox.poison(event_id, None)
    sandbox.advance(3 * HOUR)
    assert column(sandbox.deliveries(), "status") == ["delivered"] * 2


def test_attempt_can_mean_the_next_one(sandbox):
    sandbox.behave(attempt_means="next")
    sandbox.emit(poison=500)
    sandbox.emit()
    assert column(sandbox.deliveries(), "attempt") == [2, 1]


def test_traffic_is_evenly_spaced_reaches_every_endpoint_and_stops(sandbox):
    sandbox.reset(START, endpoints=["whep_A", "whep_B"])
    sandbox.traffic(2, types={"deposit.expired": 1, "withdrawal.completed": 0})
    assert sandbox.advance(MINUTE) == START + MINUTE
    sandbox.traffic(0)
    sandbox.advance(HOUR)
    rows = sandbox.deliveries("whep_B")
    assert [at(row) - START for row in rows] == [timedelta(seconds=30), MINUTE]
    assert column(rows, "event_type") == ["deposit.expired"] * 2
    assert column(rows, "event_id") == column(sandbox.deliveries(), "event_id")


def test_a_seed_decides_everything(sandbox):
    def run(seed):
        sandbox.reset(START, seed=seed)
        sandbox.handler(mode=500, failure_rate=0.5)
        sandbox.emit(20)
        sandbox.advance(HOUR)
        return sandbox.deliveries()

    assert run(1) == run(1) != run(2)
