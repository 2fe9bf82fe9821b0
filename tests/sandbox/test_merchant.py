import csv

import pytest

from tests.sandbox.api import HOUR, column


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


def test_a_duplicate_is_answered_with_200(sandbox, api, delivered):
    api.resend(delivered)
    sandbox.advance(0)
    assert column(sandbox.deliveries(), "response_status") == [200, 200]


def test_no_two_events_of_an_object_share_a_version(sandbox):
    sandbox.emit(2)
    sandbox.emit(3, type="deposit.reversed")
    objects = [event["data"]["object"] for event in sandbox.events()]
    assert len(set(column(objects, "id"))) == 3
    assert len({(each["id"], each["version"]) for each in objects}) == 5
