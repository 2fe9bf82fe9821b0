from email.utils import parsedate_to_datetime

import pytest

from tests.sandbox.api import (
    ACTIONS,
    DAY,
    DELIVERIES,
    HOUR,
    MINUTE,
    REPLAY,
    REQUESTS,
    SECOND,
    START,
    at,
    column,
    refusal,
)


@pytest.fixture
def ids(sandbox):
    """Nine deliveries, oldest first. The first is pending, and was the last to be attempted."""
    sandbox.emit(poison=500)
    sandbox.advance(SECOND)
    sandbox.emit(8)
    sandbox.advance(20 * SECOND)
    return column(sandbox.deliveries(), "id")


@pytest.mark.parametrize("cursor_kind", ["keyset", "offset"])
def test_each_order(sandbox, api, ids, cursor_kind):
    def listed(order):
        sandbox.behave(order=order, cursor_kind=cursor_kind)
        return column(api.walk(limit=4), "id")

    assert listed("oldest") == ids
    assert listed("newest") == ids[::-1]
    assert listed("attempted") == [ids[0], *ids[:0:-1]]
    assert listed("shuffled") == listed("shuffled") not in (ids, ids[::-1])
    assert sorted(listed("shuffled")) == sorted(ids)


@pytest.mark.parametrize(("cursor_kind", "place"), [("keyset", -3), ("offset", -2)])
def test_a_new_row_shifts_only_an_offset_cursor(sandbox, api, ids, cursor_kind, place):
    sandbox.behave(cursor_kind=cursor_kind)
    cursor = api.get(limit=2).json()["next_cursor"]
    sandbox.emit()
    assert api.get(cursor=cursor).json()["data"][0]["id"] == ids[place]


def test_the_status_filter_follows_each_change_unless_ignored(sandbox, api, ids):
    assert column(api.walk(status="pending"), "id") == ids[:1]
    assert api.get(status="lost").status_code == 400
    sandbox.disable()
    assert api.walk(status="pending") == []
    sandbox.behave(status_filter="ignored")
    assert len(api.walk(status="pending")) == 9


def test_a_cursor_under_another_name_is_ignored(sandbox, api, ids):
    sandbox.behave(cursor_param="after", order="oldest")
    cursor = api.get(limit=2).json()["next_cursor"]
    assert api.get(cursor=cursor).json()["data"][0]["id"] == ids[0]
    assert api.get(after=cursor).json()["data"][0]["id"] == ids[2]


def test_a_stale_or_made_up_cursor_is_refused(sandbox, api, ids):
    sandbox.behave(cursor_ttl=60)
    cursor = api.get(limit=2).json()["next_cursor"]
    assert api.get(cursor=cursor).is_success
    sandbox.advance(MINUTE)
    for each in (cursor, "c1", "ก"):
        assert refusal(api.get(cursor=each)) == (400, "invalid_cursor")


def test_the_page_size_is_clamped(sandbox, api):
    sandbox.emit(201)
    assert [len(api.get(**query).json()["data"]) for query in ({}, {"limit": 999})] == [50, 200]
    sandbox.behave(max_page_size=7)
    assert len(api.get(limit=50).json()["data"]) == 7
    assert api.get(limit=0).status_code == api.get(limit="x").status_code == 400


def test_a_row_can_be_published_late_under_its_own_time(sandbox, api):
    sandbox.behave(publish_delay=30)
    sandbox.emit()
    assert api.walk() == sandbox.deliveries() == []
    sandbox.advance(30 * SECOND)
    assert [at(row) for row in api.walk()] == [START]


def test_the_error_envelope(api):
    response = api.get("/v1/bo/webhooks/whep_Z/deliveries")
    assert response.status_code == 404
    assert response.json()["error"] == {
        "code": "not_found",
        "type": "invalid_request_error",
        "message": "Nothing was found at this address.",
        "message_th": "ไม่พบรายการ",
        "retryable": False,
        "retry_after_seconds": None,
        "request_id": response.headers["X-Request-Id"],
        "details": {},
    }
    assert refusal(api.get("/v1/elsewhere")) == (404, "not_found")
    assert refusal(api.post(DELIVERIES)) == (405, "method_not_allowed")


@pytest.mark.parametrize(
    ("method", "path"),
    [
        *[("GET", path) for path in (DELIVERIES, ACTIONS, REQUESTS)],
        *[("POST", path) for path in (f"{DELIVERIES}/any/resend", REPLAY)],
    ],
)
def test_the_back_office_takes_no_secret_key(sandbox, http, method, path):
    headers = {"Authorization": f"Bearer {sandbox.info()['secret_key']}"}
    response = http.request(method, path, headers=headers)
    assert (response.status_code, response.json()["error"]["type"]) == (401, "authentication_error")


@pytest.mark.parametrize("place", ["header", "body", "none"])
def test_where_the_request_id_is(sandbox, api, place):
    sandbox.behave(request_id_in=place)
    response = api.get()
    assert ("X-Request-Id" in response.headers) is (place == "header")
    assert ("request_id" in response.json()) is (place == "body")


def test_the_gateways_clock_can_run_ahead(sandbox, api):
    assert parsedate_to_datetime(api.get().headers["Date"]) == START
    sandbox.behave(clock_skew=120)
    sandbox.emit()
    response = api.get()
    assert parsedate_to_datetime(response.headers["Date"]) == START + 2 * MINUTE
    assert (at(response.json()["data"][0]), sandbox.now()) == (START + 2 * MINUTE, START)


def test_the_request_log_holds_failed_reads_and_not_good_ones(api):
    api.get()
    api.get(bearer="made-up")
    [row] = api.walk(REQUESTS)
    assert (row["method"], row["path"], row["status"]) == ("GET", DELIVERIES, 401)
    assert row["error"]["code"] == row["response"]["error"]["code"] == "token_invalid"


def test_the_logs_can_take_another_shape(sandbox, api, delivered):
    api.resend(delivered)
    [action] = sandbox.actions()
    moves = {"actor.id": "who", "actor.email": "mail", "created_at": "meta.at"}
    sandbox.behave(
        action_fields=moves, request_fields={"status": "http.code"}, log_envelope_key="items"
    )
    [moved] = api.get(ACTIONS).json()["items"]
    assert (moved["who"], moved["meta"]) == (action["actor"]["id"], {"at": action["created_at"]})
    assert not {"actor", "created_at"} & moved.keys()
    assert api.get(REQUESTS).json()["items"][0]["http"] == {"code": 200}


def test_events_need_the_secret_key_and_are_kept_30_days(sandbox, api):
    sandbox.emit(5)
    key = sandbox.info()["secret_key"]
    events = api.walk("/v1/pay/events", bearer=key, since_sequence=2, limit=2)
    assert events == sandbox.events()[2:]
    assert column(events, "sequence") == [3, 4, 5]
    assert events[0]["data"]["object"]["qr_payload"].startswith("000201")
    assert api.get("/v1/pay/events").status_code == api.get(bearer=key).status_code == 401
    sandbox.advance(31 * DAY)
    assert api.walk("/v1/pay/events", bearer=key) == []


def test_raw_records_are_served_verbatim_in_their_own_order(sandbox, api):
    odd = {"id": "act_1", "created_at": (START - HOUR).isoformat(), "note": "\x00ไทย\ud83d"}
    sandbox.put("actions", ["not", "an", "object"])
    sandbox.put("actions", odd, publish_at=START + MINUTE)
    assert len(api.walk(ACTIONS)) == 1
    sandbox.advance(MINUTE)
    assert api.walk(ACTIONS) == [["not", "an", "object"], odd]


def test_the_engine_leaves_a_replaced_or_removed_row_alone(sandbox, api):
    sandbox.emit(2, poison=500)
    replaced, removed = api.walk()
    sandbox.put("whep_A", replaced | {"extra": 1})
    sandbox.remove("whep_A", removed["id"])
    sandbox.advance(HOUR)
    assert api.walk() == [replaced | {"extra": 1}]


def test_a_loaded_history_is_credited_and_its_pending_rows_carry_on(sandbox, api):
    sandbox.load(count=1000, pending=20)
    rows = api.walk(limit=200)
    pending = [row for row in rows if row["status"] == "pending"]
    assert (len(rows), len(pending), len(sandbox.ledger()["entries"])) == (1020, 20, 1000)
    assert {row["attempt"] for row in rows if row not in pending} == {1, 2, 3}
    assert all(at(row, "last_attempt_at") <= START < at(row, "next_retry_at") for row in pending)
    assert START - 30 * DAY < at(rows[-1]) < START - 29 * DAY
    sandbox.advance(2 * DAY)
    assert api.walk(status="pending") == []


def test_the_logs_can_be_loaded(sandbox, api):
    sandbox.load_actions(60, days=2)
    sandbox.load_requests(70)
    assert api.walk(ACTIONS) == sandbox.actions()[::-1]
    assert (len(sandbox.actions()), len(api.walk(REQUESTS))) == (60, 70)


def test_the_action_log_has_each_kind_of_action_and_three_facts_of_a_review(sandbox):
    sandbox.load_actions(300)
    actions = sandbox.actions()
    assert set(column(actions, "action")) >= {
        *("withdrawal.approved", "withdrawal.rejected", "deposit.timeout_extended"),
        *("claim.opened", "settings.updated"),
    }
    assert {tuple(action["review"]) for action in actions if "review" in action} == {
        ("escalated", "four_eyes_required", "estimated_resolution_bucket")
    }


def test_the_request_log_holds_what_a_merchant_must_not_keep(sandbox):
    sandbox.load_requests(50)
    created = [row for row in sandbox.requests() if row["status"] == 201]
    deposit = next(row for row in created if "qr_payload" in row["response"])
    assert at(deposit["response"], "expires_at") - at(deposit) == 4 * MINUTE
    assert any("account_number" in row["request"].get("destination", ()) for row in created)


def test_disorder_swaps_close_neighbours(sandbox, api):
    for _ in range(4):
        sandbox.emit()
        sandbox.advance(SECOND)
    a, b, c, d = column(sandbox.deliveries(), "id")
    sandbox.behave(order="oldest", disorder=1.5)
    assert column(api.walk(limit=3), "id") == [b, a, d, c]


@pytest.mark.parametrize("cursor_kind", ["keyset", "offset"])
def test_an_empty_page_leads_on_to_the_rest(sandbox, api, ids, cursor_kind):
    sandbox.behave(empty_page_every=2, cursor_kind=cursor_kind)
    first, second = api.get().json(), api.get().json()
    assert (len(first["data"]), second["data"], second["has_more"]) == (9, [], True)
    assert api.get(cursor=second["next_cursor"]).json()["data"] == first["data"]
    assert column(api.walk(limit=2), "id") == ids[::-1]


def test_a_repeated_id_comes_last_in_an_older_state(sandbox, api, ids):
    sandbox.behave(repeats_ids=True)
    first, *_, last = api.get().json()["data"]
    assert (first["id"], first["status"]) == (ids[-1], "delivered")
    assert (last["id"], last["status"], last["last_attempt_at"]) == (ids[-1], "pending", None)


def test_all_lists_share_a_limit_that_is_renewed_on_the_minute(sandbox, api):
    sandbox.behave(reads_per_minute=2)
    sandbox.advance(15 * SECOND)
    assert [api.get(path).status_code for path in (DELIVERIES, ACTIONS)] == [200, 200]
    assert api.get(REQUESTS).json()["error"]["retry_after_seconds"] == 45
    sandbox.advance(45 * SECOND)
    assert api.get().status_code == 200


def test_the_request_log_can_list_back_office_reads(sandbox, api):
    sandbox.behave(logs_reads=True)
    request_id = api.get().headers["X-Request-Id"]
    assert column(api.get(REQUESTS).json()["data"], "request_id") == [request_id]
