import pytest

from tests.sandbox.api import DAY, DELIVERIES, MILLISECOND, MINUTE, SECOND, START, column, refusal


def test_a_resend_is_a_new_row_for_the_same_event(sandbox, api):
    sandbox.handler(mode=410)
    [event_id] = sandbox.emit()
    sandbox.handler(mode="ok")
    reply = api.resend(sandbox.deliveries()[0]).json()
    _, new = sandbox.deliveries()
    assert reply == {
        "delivery_id": new["id"],
        "event_id": event_id,
        "status": "pending",
        "attempt": 1,
        "resend": True,
        "created_at": new["created_at"],
    }
    assert (new["resend"], new["last_attempt_at"]) == (True, None)
    sandbox.advance(0)
    assert column(sandbox.deliveries(), "status") == ["failed", "delivered"]


def test_a_resend_is_recorded_under_its_person_and_request(sandbox, api, delivered):
    request_id = api.resend(delivered, key="k-1").headers["X-Request-Id"]
    subject = sandbox.info()["people"][0]["subject"]
    [action], [request], [command] = sandbox.actions(), sandbox.requests(), sandbox.commands()
    assert (action["action"], action["target"]) == (
        "webhook.delivery.resend",
        {"id": delivered["id"]},
    )
    assert action["actor"]["id"] == command["subject"] == subject
    assert action["request_id"] == request["request_id"] == command["request_id"] == request_id
    assert (command["key"], command["at"], command["delivery_id"]) == (
        "k-1",
        START,
        delivered["id"],
    )


def test_an_unknown_delivery_is_not_found(api):
    assert refusal(api.resend({"id": "whd_nothing"})) == (404, "not_found")


def test_the_gateway_may_resend_only_failed_deliveries(sandbox, api, delivered):
    sandbox.behave(resendable="failed")
    assert refusal(api.resend(delivered)) == (409, "delivery_not_failed")


def test_the_30_days_run_from_the_event(sandbox, api, delivered):
    sandbox.advance(30 * DAY)
    assert api.resend(delivered).is_success
    sandbox.advance(MILLISECOND)
    assert refusal(api.resend(sandbox.deliveries()[-1])) == (422, "event_expired")


def test_the_quota_is_ten_in_any_minute_and_spares_replays(sandbox, api, delivered):
    api.resend(delivered, key="first")
    sandbox.advance(40 * SECOND)
    assert all(api.resend(delivered).is_success for _ in range(9))
    error = api.resend(delivered, key="late").json()["error"]
    assert (error["code"], error["retryable"], error["retry_after_seconds"]) == (
        "rate_limited",
        True,
        20,
    )
    assert api.resend(delivered, key="first").is_success
    assert api.replay().is_success
    sandbox.advance(20 * SECOND)
    assert api.resend(delivered, key="late").is_success
    assert api.resend(delivered).status_code == 429


def test_a_replay_spends_no_quota_and_each_endpoint_has_its_own(sandbox, api):
    sandbox.reset(START, endpoints=["whep_A", "whep_B"])
    sandbox.emit()
    [ours], [theirs] = sandbox.deliveries(), sandbox.deliveries("whep_B")
    assert all(api.replay().is_success for _ in range(11))
    assert [api.resend(ours).status_code for _ in range(11)] == [200] * 10 + [429]
    assert api.post(f"/v1/bo/webhooks/whep_B/deliveries/{theirs['id']}/resend").is_success


def test_a_resend_gets_eleven_attempts_of_its_own(sandbox, api):
    sandbox.emit(poison=500)
    sandbox.advance(5 * DAY)
    api.resend(sandbox.deliveries()[0])
    sandbox.advance(5 * DAY)
    assert [(row["status"], row["attempt"]) for row in sandbox.deliveries()] == [("failed", 11)] * 2


@pytest.mark.parametrize("key", ["", "k" * 40, "under_score"])
def test_a_well_formed_idempotency_key_is_required(api, delivered, key):
    assert refusal(api.resend(delivered, key=key)) == (400, "idempotency_key_invalid")


def test_a_key_replays_its_reply_for_seven_days(sandbox, api, delivered):
    key = "k" * 39
    first = api.resend(delivered, key=key)
    sandbox.advance(7 * DAY - MILLISECOND)
    again = api.resend(delivered, key=key)
    assert (again.json(), again.headers["X-Request-Id"]) == (
        first.json(),
        first.headers["X-Request-Id"],
    )
    assert len(sandbox.commands()) == 1
    sandbox.advance(MILLISECOND)
    assert api.resend(delivered, key=key).json() != first.json()


def test_a_key_is_for_one_request_and_is_checked_after_authentication(api):
    assert api.replay(key="k", only_failed=True).is_success
    assert refusal(api.replay(key="k", only_failed=False)) == (409, "idempotency_key_reused")
    assert api.post(f"{DELIVERIES}/any/resend", key="k", step_up="").status_code == 403


def test_only_the_persons_own_step_up_will_do(sandbox, api, delivered):
    ordinary, anothers = sandbox.tokens("support"), sandbox.tokens("lead", step_up=True)
    for token in (
        "",
        "made-up",
        ordinary["access_token"],
        ordinary["id_token"],
        anothers["access_token"],
    ):
        assert refusal(api.resend(delivered, step_up=token)) == (403, "step_up_required")
    own = sandbox.tokens("support", step_up=True)
    assert api.resend(delivered, step_up=own["id_token"]).is_success


@pytest.mark.parametrize(("switches", "life"), [({}, 5 * MINUTE), ({"step_up_ttl": 9}, 9 * SECOND)])
def test_a_step_up_expires(sandbox, api, delivered, switches, life):
    sandbox.behave(**switches)
    token = api.token
    sandbox.advance(life - MILLISECOND)
    assert api.resend(delivered, step_up=token).is_success
    sandbox.advance(MILLISECOND)
    assert api.resend(delivered, step_up=token).status_code == 403


def test_a_single_use_step_up_is_spent_by_a_command_and_not_by_a_refusal(sandbox, api, delivered):
    sandbox.behave(step_up_single_use=True)
    replies = [api.resend(each) for each in ({"id": "whd_nothing"}, delivered, delivered)]
    assert [reply.status_code for reply in replies] == [404, 200, 403]
