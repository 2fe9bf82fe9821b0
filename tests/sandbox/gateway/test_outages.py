from collections import Counter

import pytest

from tests.sandbox.api import DAY, HOUR, MILLISECOND, MINUTE, START, column, control, refusal

CONTACT, PROVIDER = "tech@merchant.example.com", "operations@provider.example.com"


def break_under_traffic(sandbox, per_minute=1):
    sandbox.handler(mode=502)
    sandbox.traffic(per_minute)


def test_warnings_come_6_and_12_hours_after_the_first_failure(sandbox, http):
    break_under_traffic(sandbox)
    sandbox.advance(6 * HOUR)
    assert sandbox.endpoint()["warnings"] == []
    assert "The gateway warns" not in http.get("/").text
    sandbox.advance(MINUTE)
    assert sandbox.endpoint()["warnings"] == [6]
    assert "failing for over 6 hours" in http.get("/").text
    sandbox.advance(6 * HOUR)
    assert sandbox.endpoint()["warnings"] == [6, 12]
    hours = [(email["at"] - START - MINUTE) / HOUR for email in sandbox.emails()]
    assert hours == [6, 12, 12]
    assert column(sandbox.emails(), "to") == [CONTACT, CONTACT, PROVIDER]
    assert set(column(sandbox.deliveries(), "status")) == {"pending"}


def test_a_34_hour_outage_leaves_1440_canceled_and_600_with_no_delivery(sandbox):
    break_under_traffic(sandbox)
    sandbox.advance(34 * HOUR)
    rows = sandbox.deliveries()
    assert Counter((row["status"], row["next_retry_at"]) for row in rows) == {
        ("canceled", None): 1440
    }
    assert len(sandbox.events()) == 2040
    assert sandbox.endpoint()["disabled_at"] == START + DAY
    assert sandbox.endpoint()["warnings"] == [6, 12, 24]
    assert column(sandbox.actions(), "action") == ["webhook.endpoint.disabled"]
    assert (sandbox.emails()[-1]["at"], sandbox.emails()[-1]["to"]) == (START + DAY, CONTACT)


def test_the_24_hours_run_from_the_last_success(sandbox):
    sandbox.advance(HOUR)
    sandbox.emit()
    sandbox.advance(20 * HOUR)
    sandbox.emit(50, poison=500)
    sandbox.advance(4 * HOUR - MILLISECOND)
    assert sandbox.endpoint()["enabled"]
    sandbox.advance(MILLISECOND)
    assert not sandbox.endpoint()["enabled"]


def test_disabling_waits_for_the_fiftieth_failing_delivery(sandbox):
    sandbox.emit(49, poison=500)
    now = sandbox.advance(30 * HOUR)
    assert sandbox.endpoint()["enabled"]
    sandbox.emit(poison=500)
    assert sandbox.endpoint()["disabled_at"] == now


def test_one_success_starts_the_count_again(sandbox):
    sandbox.emit(50, poison=500)
    sandbox.advance(23 * HOUR)
    sandbox.emit()
    sandbox.advance(2 * HOUR)
    state = sandbox.endpoint()
    assert (state["enabled"], state["warnings"]) == (True, [])


def test_the_other_endpoints_hear_of_it(sandbox, api):
    sandbox.reset(START, endpoints=["whep_A", "whep_B"])
    sandbox.handler(mode=502)
    event_ids = sandbox.emit(50)
    sandbox.advance(DAY)
    assert sandbox.deliveries("whep_B")[-1]["event_type"] == "webhook.endpoint.disabled"
    sandbox.enable()
    assert api.replayed() == event_ids


def test_a_disabled_endpoint_takes_no_commands(sandbox, api, delivered):
    sandbox.disable()
    assert refusal(api.resend(delivered)) == (409, "endpoint_disabled")
    assert refusal(api.replay()) == (409, "endpoint_disabled")
    sandbox.enable()
    assert api.resend(delivered).is_success


def test_the_72_hour_button_misses_older_failures_and_events_with_no_delivery(sandbox):
    sandbox.handler(mode=410)
    sandbox.emit()
    sandbox.advance(73 * HOUR)
    failed = sandbox.emit()
    sandbox.handler(mode=500)
    canceled = sandbox.emit()
    sandbox.disable()
    sandbox.emit()
    sandbox.handler(mode="ok")
    sandbox.enable(resend_failed=True)
    sandbox.advance(DAY)
    assert list(sandbox.ledger()["processed"]) == failed + canceled


@pytest.mark.parametrize(("failure_rate", "warnings"), [(0.9, 2), (0.5, 0)])
def test_an_endpoint_that_mostly_fails_survives_and_is_warned_daily(
    sandbox, failure_rate, warnings
):
    sandbox.handler(mode=502, failure_rate=failure_rate)
    sandbox.traffic(0.5)
    sandbox.advance(2 * DAY + HOUR)
    assert sandbox.endpoint()["enabled"]
    assert column(sandbox.emails(), "to") == [CONTACT] * warnings


def test_an_endpoint_that_answers_410_is_disabled_with_nothing_to_cancel(sandbox):
    sandbox.emit(50, poison=410)
    sandbox.advance(DAY)
    assert not sandbox.endpoint()["enabled"]
    assert set(column(sandbox.deliveries(), "status")) == {"failed"}


def test_a_reversal_is_emailed_once_no_endpoint_is_left(sandbox):
    sandbox.reset(START, endpoints=["whep_A", "whep_B"])
    sandbox.disable("whep_A")
    sandbox.emit(type="deposit.reversed")
    sandbox.disable("whep_B")
    sandbox.emit()
    [reversal] = sandbox.emit(type="deposit.reversed")
    [email] = sandbox.emails()
    assert email["to"] == CONTACT
    assert reversal in email["subject"]


def test_deleting_an_endpoint_cancels_its_queue_for_good(sandbox, http, api, delivered):
    sandbox.emit(poison=500)
    control(http, "delete")
    sandbox.enable(resend_failed=True)
    sandbox.emit()
    sandbox.advance(HOUR)
    assert column(api.walk(), "status") == ["canceled", "delivered"]
    assert refusal(api.resend(delivered)) == refusal(api.replay()) == (404, "not_found")
    assert column(sandbox.actions(), "action") == ["webhook.endpoint.deleted"]
    assert "Re-enable" not in http.get("/").text
