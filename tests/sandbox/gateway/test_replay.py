import pytest

from tests.sandbox.api import DAY, HOUR, MINUTE, REPLAY, SECOND, START, at, column, refusal


@pytest.fixture
def one_of_each(sandbox):
    """An event for each fate, by name."""
    events = {"delivered": sandbox.emit(), "failed": sandbox.emit(poison=410)}
    events["canceled"] = sandbox.emit(poison=500)
    sandbox.disable()
    events["invisible"] = sandbox.emit()
    sandbox.enable()
    events["pending"] = sandbox.emit(poison=500)
    return {event_id: fate for fate, [event_id] in events.items()}


@pytest.mark.parametrize(
    ("switches", "only_failed", "fates"),
    [
        ({}, True, "failed"),
        ({"only_failed_covers": "undelivered"}, True, "failed canceled pending"),
        ({}, False, "delivered failed canceled invisible pending"),
        ({"replay_reaches_undelivered": False}, False, "delivered failed canceled pending"),
    ],
)
def test_what_a_replay_covers(sandbox, api, one_of_each, switches, only_failed, fates):
    sandbox.behave(**switches)
    assert [one_of_each[each] for each in api.replayed(only_failed=only_failed)] == fates.split()


def test_rows_appear_at_fifty_a_second_and_one_for_each_event(sandbox, api):
    event_ids = sandbox.emit(120)
    api.resend(sandbox.deliveries()[0])
    api.replay()
    sandbox.advance(0.999)
    assert len(sandbox.deliveries()[121:]) == 50
    sandbox.advance(MINUTE)
    rows = sandbox.deliveries()[121:]
    assert column(rows, "event_id") == event_ids
    assert all(column(rows, "resend"))


def test_a_replay_is_recorded_with_its_body(sandbox, api):
    api.replay(only_failed=True)
    [action], [command] = sandbox.actions(), sandbox.commands()
    assert (action["action"], action["target"]["id"]) == ("webhook.endpoint.replay", "whep_A")
    assert action["details"] == command["body"] == sandbox.requests()[0]["request"]
    assert command["body"]["only_failed"] is True


@pytest.mark.parametrize(("bounds", "taken"), [("exclusive", slice(1, 2)), ("inclusive", slice(3))])
def test_the_bounds(sandbox, api, bounds, taken):
    sandbox.behave(bounds=bounds)
    sandbox.traffic(1)
    sandbox.advance(4 * MINUTE)
    assert api.replayed(START + MINUTE, START + 3 * MINUTE) == column(sandbox.events(), "id")[taken]


def test_the_window_is_on_the_events_time(sandbox, api):
    sandbox.behave(event_lead=45)
    event_ids = sandbox.emit()
    assert at(sandbox.deliveries()[0]) - at(sandbox.events()[0]) == 45 * SECOND
    assert api.replayed(START - SECOND, START + SECOND) == []
    assert api.replayed(START - MINUTE, START - SECOND) == event_ids


def test_event_types(sandbox, api):
    sandbox.emit()
    expired = sandbox.emit(type="deposit.expired")
    assert api.replayed(event_types=["deposit.expired"]) == expired
    assert api.replay(event_types=[]).status_code == 400
    sandbox.behave(event_types_required=True)
    assert api.replay().status_code == 400


@pytest.mark.parametrize(
    "body",
    [
        None,
        [],
        {"created_after": "2026-08-21T00:00:00Z"},
        {"created_after": "2026-08-21", "created_before": "2026-08-22"},
        {"created_after": "2026-08-21T00:00:00Z", "created_before": "2026-08-20T00:00:00Z"},
    ],
)
def test_a_malformed_body_is_refused(api, body):
    assert api.post(REPLAY, body).status_code == 400


def test_an_old_window_is_refused_or_clipped(sandbox, api):
    sandbox.emit()
    sandbox.advance(30 * DAY + HOUR)
    recent = sandbox.emit()
    assert refusal(api.replay()) == (422, "window_too_old")
    sandbox.behave(old_window="clip")
    assert api.replayed() == recent


def test_each_reading_of_the_cap(sandbox, api):
    sandbox.load(count=10_001, days=1)
    event_ids = list(sandbox.ledger()["processed"])
    assert api.replayed(START - DAY) == event_ids[:-1]
    sandbox.behave(over_cap="truncate_oldest")
    assert api.replayed(START - DAY) == event_ids[1:]
    sandbox.behave(over_cap="refuse")
    assert refusal(api.replay(START - DAY)) == (422, "too_many_events")
