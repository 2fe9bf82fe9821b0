import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditlog.models import Entry, Request
from config import environment
from dashboard.doctor import mapping
from gateway.schemas import ACTION_FIELDS, REQUEST_FIELDS

AT = "2026-08-21T02:00:00Z"


@pytest.fixture
def apply(settings, monkeypatch):
    """Takes a suggestion the way that an admin would: through the environment."""

    def take(report, name, defaults):
        monkeypatch.setenv(name, report.suggestion(name))
        setattr(settings, name, environment.field_paths(name, defaults))
        return getattr(settings, name)

    return take


@pytest.mark.parametrize(
    "moves",
    [
        {"id": "log_id"},
        {"created_at": "meta.when"},
        {"actor.id": "user.sub", "actor.email": "user.mail"},
        {"id": "ref", "created_at": "t", "action": "what", "request_id": "cause"},
        {
            "id": "auditId",
            "created_at": "occurredAt",
            "actor.id": "operatorId",
            "actor.email": "operatorEmail",
            "action": "eventType",
            "target.id": "resourceId",
            "request_id": "requestId",
        },
    ],
    ids=str,
)
def test_the_suggested_action_fields_make_sync_work(busy, doctor, apply, moves):
    truth = {action["id"]: action for action in busy.sandbox.actions()}
    busy.sandbox.behave(action_fields=moves)
    report = doctor()
    assert report.failures == ["action log"]
    assert all(path in report.lines["action log"].text for path in moves.values())

    paths = apply(report, "GATEWAY_ACTION_FIELDS", ACTION_FIELDS)
    assert paths == {field: moves.get(path, path) for field, path in ACTION_FIELDS.items()}
    assert doctor().failures == []
    busy.sync("actions")
    mirrored = Entry.objects.filter(source="gateway").values_list("gateway_id", "action")
    assert dict(mirrored) == {pk: action["action"] for pk, action in truth.items()}


@pytest.mark.parametrize(
    "moves",
    [
        {"request_id": "id", "created_at": "timestamp"},
        {"method": "http.verb", "path": "http.target", "status": "http.code"},
        {"request": "req_body", "response": "res_body", "error.code": "error_code"},
    ],
    ids=str,
)
def test_the_suggested_request_fields_and_envelope_make_sync_work(busy, doctor, apply, moves):
    truth = {(each["request_id"], each["status"]) for each in busy.sandbox.requests()}
    busy.sandbox.behave(request_fields=moves, log_envelope_key="rows")
    report = doctor()
    assert report.suggestion("GATEWAY_ACTION_FIELDS") == "records=rows"

    paths = apply(report, "GATEWAY_REQUEST_FIELDS", REQUEST_FIELDS)
    moves = moves | {"data": "rows"}
    assert paths == {field: moves.get(path, path) for field, path in REQUEST_FIELDS.items()}
    busy.sync("requests")
    assert truth <= set(Request.objects.values_list("request_id", "status"))


def test_a_suggestion_keeps_what_is_already_set_right(busy, doctor, settings):
    settings.GATEWAY_ACTION_FIELDS = ACTION_FIELDS | {"target": "x"}
    busy.sandbox.behave(action_fields={"target.id": "x", "id": "uuid"})
    assert doctor().suggestion("GATEWAY_ACTION_FIELDS") == "id=uuid,target=x"


def test_an_id_that_records_share_would_merge_them_so_it_fails(busy, doctor):
    busy.sandbox.behave(action_fields={"id": "log_id", "action": "id"})
    assert "id=log_id" in doctor().suggestion("GATEWAY_ACTION_FIELDS")


def test_a_nested_envelope(world, doctor):
    body = {"result": {"logs": []}, "paging": {"more": False, "next": None}}
    world.sandbox.fault("raw", path="action-logs", body=json.dumps(body), times=None)
    expected = "records=result.logs,has_more=paging.more,next_cursor=paging.next"
    assert doctor().suggestion("GATEWAY_ACTION_FIELDS") == expected


def test_a_time_with_no_zone_is_not_guessed_at(world, doctor):
    world.sandbox.put("actions", {"id": "act_1", "created_at": "2026-08-21 09:00"})
    assert doctor().says("action log", "fail", "GATEWAY_ACTION_FIELDS=created_at=PATH")


def test_optional_fields_that_the_log_lacks_do_not_fail_it(world, doctor):
    world.sandbox.put("actions", {"id": "act_1", "created_at": AT})
    assert doctor().says("action log", "not enough data", "left blank: actor_name")


def test_only_keys_are_shown_and_those_are_redacted(world, doctor):
    details = {"123-4-56789-0": 1, "sk_live_abc": 1, "\x1b[2Jnote": "the value"}
    world.sandbox.put("actions", {"id": "act_1", "created_at": AT, "details": details})
    output = doctor().output
    assert "details.•••-•-••789-0" in output
    assert not any(each in output for each in ("56789", "sk_live_abc", "\x1b", "the value"))


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just(AT),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["id", "at", "a.b", "=,"]), inner)
    ),
    max_leaves=8,
)


@pytest.mark.slow
@given(st.lists(json_values, min_size=1, max_size=4))
def test_whatever_the_records_a_suggestion_is_a_setting_that_can_be_read(records):
    found = mapping.survey(records, ACTION_FIELDS)
    value = mapping.setting_value(ACTION_FIELDS | found.moved, ACTION_FIELDS)
    assert dict(pair.split("=") for pair in value.split(",") if pair) == found.moved
    assert len(set(found.moved.values())) == len(found.moved)
