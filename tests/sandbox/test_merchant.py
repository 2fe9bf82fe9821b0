import csv
import json

import pytest

from tests.sandbox.api import HOUR, START, column


def amount(sandbox):
    return sandbox.events()[0]["data"]["object"]["amount"]


@pytest.mark.parametrize(("deduplicates", "times"), [(True, 1), (False, 2)])
def test_a_resend_credits_again_only_without_deduplication(
    sandbox, api, delivered, deduplicates, times
):
    sandbox.dedupe(on=deduplicates)
    api.resend(delivered)
    sandbox.advance(0)
    assert sandbox.ledger() == {
        "balance": times * amount(sandbox),
        "entries": [{"event_id": delivered["event_id"], "amount": amount(sandbox)}] * times,
        "processed": {delivered["event_id"]: times},
    }


def test_a_reversal_takes_the_credit_back(sandbox):
    sandbox.emit()
    sandbox.emit(type="deposit.reversed")
    assert column(sandbox.ledger()["entries"], "amount") == [amount(sandbox), -amount(sandbox)]


def test_a_settlement_that_arrives_after_its_reversal_credits_nothing(sandbox):
    [settled] = sandbox.emit(poison=500)
    [reversal] = sandbox.emit(type="deposit.reversed")
    sandbox.poison(settled, None)
    sandbox.advance(HOUR)
    ledger = sandbox.ledger()
    assert (ledger["balance"], ledger["processed"]) == (0, {reversal: 1, settled: 1})


def test_a_handler_that_times_out_has_done_the_work(sandbox):
    [event_id] = sandbox.emit(poison="timeout")
    sandbox.advance(HOUR)
    assert sandbox.deliveries()[0]["status"] == "pending"
    assert sandbox.ledger()["processed"] == {event_id: 1}


def test_the_inbox_lists_what_arrived(sandbox):
    sandbox.emit(poison=500)
    [event_id] = sandbox.emit()
    assert list(csv.DictReader(sandbox.inbox_csv().splitlines())) == [
        {
            "event_id": event_id,
            "sequence": "2",
            "received_at": "2026-08-21T04:00:00.000Z",
            "reference": sandbox.events()[1]["data"]["object"]["reference"],
        }
    ]


class TestOnTheWire:
    @pytest.fixture(autouse=True)
    def _wired(self, sandbox):
        sandbox.reset(START, wire=True)

    def test_a_resend_has_the_same_bytes_and_fresh_headers(self, sandbox, api):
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

    def test_the_signature_covers_the_raw_bytes_and_the_time(self, sandbox, http):
        sandbox.emit()
        [webhook] = sandbox.webhooks()
        headers = {name: value for name, value in webhook["headers"].items() if "x-pg" in name}

        def post(body):
            return http.post("/merchant/whep_A", content=body, headers=headers).status_code

        assert (post(webhook["body"]), post(webhook["body"] + " ")) == (200, 401)
        sandbox.advance(HOUR)
        assert post(webhook["body"]) == 401

    @pytest.mark.parametrize(
        ("mode", "seen"),
        [(204, (204, None)), (301, (301, None)), (500, (500, None)), ("tls", (None, "tls_error"))],
    )
    def test_the_answer_is_recorded_and_no_redirect_is_followed(self, sandbox, mode, seen):
        sandbox.emit(poison=mode)
        [row] = sandbox.deliveries()
        assert (row["response_status"], row["error"]) == seen

    def test_the_first_byte_may_take_ten_seconds(self, sandbox):
        [event_id] = sandbox.emit(poison="timeout")
        [row] = sandbox.deliveries()
        assert (row["response_status"], row["error"]) == (504, "response_timeout")
        assert 10_000 <= row["duration_ms"] < 15_000
        assert sandbox.ledger()["processed"] == {event_id: 1}
