from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from auditlog.models import Entry, Request
from deliveries.models import Delivery, FailedAttempt
from gateway.models import SetAside
from gateway.schemas import stamp
from tests.support import records
from tests.support.world import ENDPOINT, HOUR, MINUTE

ORDERS = ["newest", "oldest", "attempted"]


def mirrored_actions():
    return sorted(Entry.objects.filter(source="gateway").values_list("gateway_id", flat=True))


@pytest.mark.parametrize("order", ORDERS)
def test_a_third_action_in_the_same_millisecond_is_stored_once(world, settings, order):
    settings.GATEWAY_PAGE_SIZE = 2
    world.sandbox.behave(order=order)
    world.sandbox.load_actions(24)
    at = timezone.now()
    for name in "AC":
        world.sandbox.put("actions", records.action(name, at))
    world.sync("actions")
    world.sandbox.put("actions", records.action("B", at))
    world.sync("actions")
    world.sync("actions")
    assert [name for name in mirrored_actions() if len(name) == 5] == ["act_A", "act_B", "act_C"]


@pytest.mark.parametrize("order", ORDERS)
def test_an_action_published_late_is_stored_once(world, settings, order):
    settings.GATEWAY_PAGE_SIZE = 2
    world.sandbox.behave(order=order)
    world.sandbox.load_actions(24)
    start = timezone.now()
    for minute in (2, 3, 4, 4, 5, 5):
        name = f"{minute}{len(world.sandbox.actions())}"
        world.sandbox.put("actions", records.action(name, start + minute * MINUTE))
    world.advance(5 * MINUTE)
    world.sync("actions")
    world.sandbox.put("actions", records.action("LATE", start + MINUTE))
    for _ in range(2):
        world.advance(MINUTE)
        world.sync("actions")
    assert mirrored_actions().count("act_LATE") == 1


@pytest.mark.parametrize("order", ORDERS)
def test_a_delivery_that_fails_100_hours_later_behind_500_rows(world, order):
    world.sandbox.behave(order=order)
    [event_id] = world.sandbox.emit(poison=500)
    world.sync("deliveries")
    world.sandbox.traffic(per_minute=500 / 6000)
    for _ in range(4):
        world.advance(26 * HOUR)
        world.sync("deliveries")
    assert Delivery.objects.count() > 500
    assert Delivery.objects.get(event_id=event_id).status == "failed"


def test_every_attempt_that_is_seen_is_kept(world):
    [event_id] = world.sandbox.emit(poison=502)
    world.sync("deliveries")
    world.sandbox.poison(event_id, "timeout")
    world.advance(30)
    world.sync("deliveries")
    world.sandbox.poison(event_id, None)
    world.advance(2 * MINUTE)
    world.sync("deliveries")
    kept = FailedAttempt.objects.order_by("at").values_list("number", "cause")
    assert list(kept) == [(1, "server_error"), (2, "timeout")]
    assert (Delivery.objects.get().status, Delivery.objects.get().attempt) == ("delivered", 3)


def test_an_older_read_never_overwrites_a_newer_state(world):
    at = timezone.now()
    newer = records.delivery("X", at, attempt=2, last_attempt_at=stamp(at + timedelta(seconds=10)))
    world.sandbox.put(ENDPOINT, newer)
    world.sync("deliveries")
    for older in ({"last_attempt_at": stamp(at)}, {"last_attempt_at": None}, {}):
        world.sandbox.put(ENDPOINT, newer | {"status": "pending", "response_status": 500} | older)
        world.sync("deliveries", "--full")
        assert Delivery.objects.get().status == "delivered"


def test_an_attempt_seen_in_flight_is_not_kept_as_a_failure(world):
    row = records.delivery("X")
    world.sandbox.put(ENDPOINT, row | {"status": "pending", "response_status": None})
    world.sync("deliveries")
    world.sandbox.put(ENDPOINT, row)
    world.sync("deliveries")
    assert not FailedAttempt.objects.exists()
    records.assert_rollups_equal_a_recount()


def test_a_row_that_vanishes_stays_and_is_not_hunted_for_ever(world):
    world.sandbox.load(count=400, pending=2)
    world.sync("deliveries")
    lost = Delivery.objects.filter(status="pending").earliest("created_at")
    world.sandbox.remove(ENDPOINT, lost.pk)
    world.advance(27 * HOUR)
    world.sync("deliveries")
    world.sandbox.calls(clear=True)
    world.sync("deliveries")

    assert len(world.sandbox.calls()) == 1
    assert "no longer lists it" in world.visitor("support").read(lost.get_absolute_url())


def test_an_unknown_type_and_a_new_field_do_not_stop_the_page(world):
    world.sandbox.emit(3)
    world.sandbox.put(ENDPOINT, records.delivery("X", event_type="x" * 120, region={"new": [1]}))
    nulls = dict.fromkeys(["attempt", "resend", "response_status", "response_body_excerpt"])
    world.sandbox.put(ENDPOINT, records.delivery("Y/1", **nulls, duration_ms=None, event_type=None))
    world.sync("deliveries")
    assert Delivery.objects.count() == 5
    assert Delivery.objects.get(pk="whd_X").event_type == "x" * 120
    support = world.visitor("support")
    assert "whd_Y/1" in support.read("/deliveries/")
    assert "evt_Y/1" in support.read("/deliveries/whd_Y/1/")


def test_text_that_no_database_takes_is_stored_with_replacement_marks(world):
    text = "ok\u0000ผิดพลาด\ud83d"
    world.sandbox.put(ENDPOINT, records.delivery("X", response_body_excerpt=text, error=text))
    world.sandbox.put("actions", records.action("X", note={text: [text]}, action=text))
    world.sandbox.put("requests", records.request("X", path=text))
    world.sync()
    for name in ("deliveries", "actions", "requests"):
        assert "ok\ufffdผิดพลาด\ufffd" in world.command("export", name)


@pytest.mark.parametrize(
    "broken",
    [
        {"status": "exploded"},
        {"created_at": "yesterday"},
        {"created_at": "2026-08-21T10:00:00"},
        {"last_attempt_at": "9999-12-31T23:59:59Z"},
        {"event_id": None},
        {"id": "whd_\ud83d"},
        {"id": "w" * 5000},
    ],
    ids=lambda broken: next(iter(broken)),
)
def test_an_unreadable_record_is_set_aside_and_the_rest_is_stored(world, broken):
    world.sandbox.emit(3)
    world.sandbox.put(ENDPOINT, records.delivery("X", qr_payload="SECRET") | broken)
    with pytest.raises(CommandError, match="1 records could not be read"):
        world.sync("deliveries")
    world.sync("deliveries")

    assert Delivery.objects.count() == 3
    support = world.visitor("support")
    assert "there may be more" in support.read("/needs-action/")
    assert "could not be read" in support.read("/search/", q="evt_X")
    page = world.visitor("admin").read("/system/")
    assert "Records set aside 1" in page
    assert '"qr_payload":"[redacted]"' in page


def test_an_oddly_written_detail_does_not_hide_its_delivery(world):
    odd = {"duration_ms": 15002.4, "attempt": 2**40, "response_status": "n/a", "error": {"code": 7}}
    world.sandbox.put(ENDPOINT, records.delivery("X", status="failed", next_retry_at="", **odd))
    world.sync("deliveries")
    row = Delivery.objects.get(status="failed")
    assert (row.duration_ms, row.attempt, row.error) == (15002, None, '{"code":7}')


def test_a_record_that_becomes_readable_leaves_the_set_aside(world):
    world.sandbox.put(ENDPOINT, records.delivery("X", status="exploded"))
    world.sandbox.put(ENDPOINT, "not even an object")
    with pytest.raises(CommandError):
        world.sync("deliveries")
    world.sandbox.put(ENDPOINT, records.delivery("X"))
    world.sync("deliveries")
    assert [record.body for record in SetAside.objects.all()] == ['"not even an object"']


def test_other_field_names_need_a_setting_and_then_everything_is_read_again(world, settings):
    world.sandbox.behave(
        action_fields={"actor.email": "user.mail"}, request_fields={"created_at": "meta.time"}
    )
    world.sandbox.load_actions(30)
    world.sandbox.load_requests(30)
    with pytest.raises(CommandError, match="requests: 30 records could not be read"):
        world.sync()

    settings.GATEWAY_ACTION_FIELDS = settings.GATEWAY_ACTION_FIELDS | {"actor_name": "user.mail"}
    settings.GATEWAY_REQUEST_FIELDS = settings.GATEWAY_REQUEST_FIELDS | {"created_at": "meta.time"}
    world.advance(MINUTE)
    world.sync()
    assert not SetAside.objects.exists()
    assert Request.objects.filter(source="gateway").count() == 30
    names = Entry.objects.current().filter(source="gateway").values_list("actor_name", flat=True)
    assert len(names) == 30
    assert any("@" in name for name in names)
