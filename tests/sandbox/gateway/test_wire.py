"""Attempts that are sent over real HTTP."""

import json

import pytest

from sandbox.webhooks import wire
from tests.sandbox.api import HOUR, MINUTE, START, column, control


@pytest.fixture(autouse=True)
def _wired(sandbox):
    sandbox.reset(START, wire=True)


def test_a_resend_has_the_same_bytes_and_fresh_headers(sandbox, api):
    [event_id] = sandbox.emit()
    sandbox.advance(HOUR)
    api.resend(sandbox.deliveries()[0])
    sandbox.advance(0)
    first, second = sandbox.webhooks()
    assert first["body"] == second["body"]
    assert json.loads(first["body"]) == sandbox.events()[0]
    assert "x-pg-resend" not in first["headers"]
    assert first["headers"]["x-pg-signature"] != second["headers"]["x-pg-signature"]
    expected = {
        "content-type": "application/json; charset=utf-8",
        "user-agent": "PG-Webhooks/1.0",
        "x-pg-event-id": event_id,
        "x-pg-event-type": "deposit.settled",
        "x-pg-delivery-id": sandbox.deliveries()[1]["id"],
        "x-pg-attempt": "1",
        "x-pg-resend": "manual",
        "x-pg-api-version": "2026-08-01",
        "x-pg-livemode": "true",
    }
    assert expected.items() <= second["headers"].items()
    assert sandbox.ledger()["processed"] == {event_id: 1}


@pytest.fixture
def post_again(sandbox, http):
    """Sends the handler its first webhook again, with changes, and gives the status."""
    sandbox.emit()
    [webhook] = sandbox.webhooks()
    ours = {name: value for name, value in webhook["headers"].items() if "x-pg" in name}

    def post(headers=None, appended=""):
        content, headers = webhook["body"] + appended, ours | (headers or {})
        return http.post("/merchant/whep_A", content=content, headers=headers).status_code

    return post


def signature(webhook):
    return webhook["headers"]["x-pg-signature"]


def test_the_signature_covers_the_raw_bytes_and_the_time(sandbox, post_again):
    assert (post_again(), post_again(appended=" ")) == (200, 401)
    sandbox.advance(HOUR)
    assert post_again() == 401


def test_the_signature_is_read_by_name_and_not_by_position(sandbox, post_again):
    version, *fields = signature(sandbox.webhooks()[0]).split(",")
    assert (version, [field.split("=")[0] for field in fields]) == ("v1", ["kid", "t", "s"])
    assert post_again({"x-pg-signature": ",".join([version, "new=1", *fields[::-1]])}) == 200


def test_unsigned_headers_move_no_money(sandbox, post_again):
    before = sandbox.ledger()
    assert post_again({"x-pg-event-id": "evt_other", "x-pg-event-type": "deposit.reversed"}) == 200
    assert sandbox.ledger() == before


def test_a_resend_is_signed_with_the_key_of_the_day(sandbox, http, api, post_again):
    control(http, "rotate_key", key_id="whk_2026b")
    api.resend(sandbox.deliveries()[0])
    sandbox.advance(0)
    old, new = map(signature, sandbox.webhooks())
    assert (old.split(",")[1], new.split(",")[1]) == ("kid=whk_2026a", "kid=whk_2026b")
    assert column(sandbox.deliveries(), "status") == ["delivered"] * 2
    assert post_again({"x-pg-signature": old.replace("kid=whk_2026a", "kid=whk_2026b")}) == 401


def test_retries_are_numbered_and_ignore_retry_after(sandbox):
    sandbox.emit(poison=429)
    sandbox.advance(2 * MINUTE)
    headers = column(sandbox.webhooks(), "headers")
    assert column(headers, "x-pg-attempt") == ["1", "2", "3"]
    assert set(column(headers, "x-pg-delivery-id")) == {sandbox.deliveries()[0]["id"]}


def test_at_most_256_kb_is_sent_and_8_kb_kept(sandbox):
    sandbox.handler(body="x" * 100_000)
    sandbox.emit()
    assert len(sandbox.webhooks()[0]["body"].encode()) <= 256 * 1024
    assert sandbox.deliveries()[0]["response_body_excerpt"] == "x" * 8192


def test_an_answer_that_ends_past_the_total_limit_is_a_timeout(sandbox, monkeypatch):
    url = f"{sandbox.url}/merchant/whep_A"
    assert wire.post(url, {}, b"{}").status == 401
    monkeypatch.setattr(wire, "TOTAL_TIMEOUT", -1)
    assert wire.post(url, {}, b"{}").error == "response_timeout"


@pytest.mark.parametrize(
    ("mode", "seen"),
    [(204, (204, None)), (301, (301, None)), (500, (500, None)), ("tls", (None, "tls_error"))],
)
def test_the_answer_is_recorded_and_no_redirect_is_followed(sandbox, mode, seen):
    sandbox.emit(poison=mode)
    [row] = sandbox.deliveries()
    assert (row["response_status"], row["error"]) == seen


def test_the_first_byte_may_take_ten_seconds(sandbox):
    [event_id] = sandbox.emit(poison="timeout")
    [row] = sandbox.deliveries()
    assert (row["response_status"], row["error"]) == (504, "response_timeout")
    assert row["duration_ms"] >= 10_000
    assert sandbox.ledger()["processed"] == {event_id: 1}
