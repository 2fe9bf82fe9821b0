"""Lists that are nearly sorted, have empty pages, repeat an id, or hold far too much."""

import json
from datetime import timedelta
from unittest import mock

import pytest
from django.core.management import CommandError
from django.utils import timezone

from auditlog.models import Entry, Request
from deliveries import passes
from deliveries.models import Delivery, FailedAttempt
from gateway.feeds.order import Order, Position, narrow
from gateway.feeds.walker import Walk
from gateway.models import Feed, SetAside
from gateway.truncation import MAX_RECORD_LENGTH, MAX_TEXT_LENGTH
from tests.support import records
from tests.support.world import DAY, ENDPOINT, HOUR, START

KEY = f"deliveries:{ENDPOINT}"
ORDERS = ["newest", "oldest", "attempted"]
MILLISECOND = timedelta(milliseconds=1)
HUGE = "The handler broke. " * 42_000


@pytest.mark.parametrize("order", ORDERS)
def test_two_rows_a_millisecond_out_of_order_cost_nothing(world, order):
    world.sandbox.behave(order=order, disorder=0.002)
    at = timezone.now() - 9 * DAY
    world.sandbox.put(ENDPOINT, records.delivery("A", at))
    world.sandbox.put(ENDPOINT, records.delivery("B", at + MILLISECOND))
    world.sandbox.load(count=1000)
    world.sync("deliveries")
    assert passes.read(KEY, walk=Walk.NO).requests <= 2
    assert "full walk" not in world.visitor("admin").read("/system/")


@pytest.mark.slow
@pytest.mark.parametrize("order", ["newest", "oldest"])
def test_an_open_row_that_is_out_of_place_across_pages_is_still_found(world, settings, order):
    settings.GATEWAY_PAGE_SIZE = 2
    world.sandbox.behave(order=order, disorder=8)
    world.sandbox.load(count=30, days=0.5)
    times = [timezone.now() - DAY + timedelta(seconds=n) for n in range(12)]
    for number, at in enumerate(times):
        world.sandbox.put(ENDPOINT, records.delivery(number, at, status="pending"))
    world.sync("deliveries")
    for number, at in enumerate(times):
        world.sandbox.put(ENDPOINT, records.delivery(number, at))
        world.sync("deliveries")
        records.assert_deliveries_equal(world.sandbox)
        assert not Delivery.objects.filter(is_unlisted=True).exists()


@pytest.mark.parametrize(
    ("seconds", "orders"),
    [
        ([9, 8, 7, 5, 6, 4, 3, 2], ["newest"]),
        ([1, 2, 4, 3, 5, 6, 7, 8], ["oldest"]),
        ([900, 800, 25_000, 600, 500, 400, 300], ["newest"]),
        ([900, 25_000, 700, 600, 26_000, 400, 300], []),
        ([0, 50, 40, 90, 80, 130, 120], ["oldest"]),
        ([1, 2], ["newest", "oldest"]),
    ],
)
def test_the_orders_that_a_page_leaves_possible(seconds, orders):
    page = [Position("", START + timedelta(seconds=n), None, START) for n in seconds]
    assert narrow([Order.NEWEST, Order.OLDEST], page) == orders


def test_falling_back_to_full_walks_is_shown(world):
    world.sandbox.behave(order="shuffled")
    world.sandbox.load(count=60)
    world.sync()
    assert "every pass is a full walk" in world.visitor("admin").read("/system/")


@pytest.mark.parametrize("order", ORDERS)
def test_a_walk_finishes_through_empty_pages(world, order):
    world.sandbox.behave(order=order, empty_page_every=2)
    world.sandbox.load(count=400, pending=10)
    world.sync("deliveries")
    world.advance(30 * HOUR)
    world.sync("deliveries")
    records.assert_deliveries_equal(world.sandbox)


def test_empty_pages_without_end_are_an_error(world):
    body = json.dumps({"data": [], "has_more": True, "next_cursor": "c"})
    world.sandbox.fault("raw", "/deliveries", times=None, body=body)
    with pytest.raises(CommandError, match="cursor_loop"):
        world.sync("deliveries")
    assert Feed.objects.get(pk=KEY).complete_since is None


def test_of_an_id_that_a_page_repeats_the_newer_state_is_stored(world):
    world.sandbox.behave(repeats_ids=True)
    world.sandbox.load(count=120)
    world.sync("deliveries")
    records.assert_deliveries_equal(world.sandbox)
    assert Feed.objects.get(pk=KEY).order


def test_a_huge_excerpt_is_cut_and_says_so(world):
    failed = {"status": "failed", "response_status": 500}
    world.sandbox.put(ENDPOINT, records.delivery("X", response_body_excerpt=HUGE, **failed))
    world.sync("deliveries")
    assert len(FailedAttempt.objects.get().response_body_excerpt) == MAX_TEXT_LENGTH
    page = world.visitor("support").get("/deliveries/whd_X/").content.decode()
    assert len(page) < 100_000
    assert "[cut to 8,000 characters]" in page
    assert "0 new or changed" in world.sync("deliveries")


def test_what_an_earlier_release_stored_whole_is_cut_on_its_page(world):
    failed = {"status": "failed", "response_status": 500}
    world.sandbox.put(ENDPOINT, records.delivery("X", response_body_excerpt="Oops", **failed))
    world.sandbox.put("requests", records.request("X"))
    world.sync()
    Delivery.objects.update(response_body_excerpt=HUGE)
    FailedAttempt.objects.update(response_body_excerpt=HUGE)
    call = Request.objects.get(request_id="req_X")
    Request.objects.filter(pk=call.pk).update(body=json.dumps({"more": HUGE}))
    for path in ["/deliveries/whd_X/", f"/requests/{call.pk}/"]:
        page = world.visitor("lead").get(path).content.decode()
        assert len(page) < 150_000
        assert "[cut to " in page


def test_no_cut_leaves_part_of_an_account_number(world):
    for shift in range(20, 45):
        text = "x" * (MAX_TEXT_LENGTH - shift) + " 9876501234 " + "y" * 100
        world.sandbox.put(ENDPOINT, records.delivery(shift, response_body_excerpt=text))
    world.sync("deliveries")
    assert not Delivery.objects.filter(response_body_excerpt__contains="98").exists()


@pytest.mark.parametrize("bulk", [HUGE[:200_000], ["word"] * 30_000], ids=["text", "list"])
def test_huge_records_and_errors_are_cut(world, bulk):
    world.sandbox.put(ENDPOINT, records.delivery("X", status=HUGE[:90_000], more=bulk))
    world.sandbox.put("actions", records.action("X", details=bulk))
    world.sandbox.put("requests", records.request("X", response=bulk))
    refusal = json.dumps({"error": {"message": HUGE[:90_000], "details": bulk}})
    world.sandbox.fault("raw", "/deliveries", status=500, body=refusal)
    with pytest.raises(CommandError, match="set aside"):
        world.sync()
    requests = Request.objects.filter(is_routine=False)
    for row in [SetAside.objects.get(), Entry.objects.get(gateway_id="act_X"), *requests]:
        assert len(row.body) <= MAX_RECORD_LENGTH
        assert "[cut to" in row.body
    assert len(SetAside.objects.get().reason) <= 500


def test_a_cut_is_no_change_to_an_action_and_hides_none(world):
    record = records.action("X", details=HUGE[:100_000])
    world.sandbox.put("actions", record)
    with mock.patch("gateway.schemas.cut_record", lambda whole: whole):
        world.sync("actions")
    world.sync("actions")
    versions = Entry.objects.filter(gateway_id="act_X")
    assert versions.count() == 1

    for ending in "AB":
        world.sandbox.put("actions", record | {"details": record["details"] + ending})
        world.sync("actions")
    assert versions.filter(is_reread=False).count() == 3
