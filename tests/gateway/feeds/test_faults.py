from datetime import timedelta

import pytest
from django.core.management import CommandError

from deliveries import passes
from deliveries.mirror import retention
from deliveries.mirror.store import DeliveryMirror
from deliveries.models import Delivery
from gateway import client
from gateway.errors import NoReplyError
from gateway.feeds.paging import LEASE_TIMEOUT, LeaseLostError, Pager, take_lease
from gateway.feeds.walker import Walk
from gateway.models import Feed
from tests.support import records
from tests.support.programs import wait_until
from tests.support.world import ENDPOINT, HOUR, MINUTE, at_once

KEY = f"deliveries:{ENDPOINT}"


def feed():
    return Feed.objects.get(pk=KEY)


@pytest.fixture(autouse=True)
def three_pages(world):
    world.sandbox.load(count=150)


def test_cursors_that_go_in_a_circle_end_the_pass_with_a_named_error(world):
    world.sandbox.load(count=150)
    world.sandbox.fault("cursor_loop", "/deliveries", times=None)
    with pytest.raises(CommandError, match=r"did not finish.*cursor_loop"):
        world.sync("deliveries")
    assert len(world.sandbox.calls()) < 10
    assert feed().complete_since is None

    world.sandbox.clear_faults()
    world.sync("deliveries")
    records.assert_deliveries_equal(world.sandbox)


def test_a_cursor_under_the_wrong_name_names_the_setting(world, settings):
    world.sandbox.behave(cursor_param="starting_after")
    with pytest.raises(CommandError, match="GATEWAY_CURSOR_PARAM"):
        world.sync("deliveries")
    settings.GATEWAY_CURSOR_PARAM = "starting_after"
    world.sync("deliveries")
    records.assert_deliveries_equal(world.sandbox)


@pytest.mark.parametrize("kind", ["hang", "drip"])
def test_a_server_that_never_finishes_its_answer_times_out(world, settings, kind):
    settings.GATEWAY_TIMEOUT = 0.3
    world.sandbox.fault(kind, "/deliveries", skip=1, times=None, seconds=2)
    with pytest.raises(CommandError, match=r"did not finish.*timeout"):
        world.sync("deliveries")
    assert feed().complete_since is None
    assert world.health.state == "unknown"


def test_a_walk_resumes_where_it_failed(world):
    world.sandbox.fault("status", "/deliveries", skip=2, times=3, status=500)
    with pytest.raises(CommandError, match=r"HTTP 500, req_\w+"):
        world.sync("deliveries")
    world.sandbox.calls(clear=True)
    world.sync("deliveries")
    assert len(world.sandbox.calls()) == 2  # the new end, and the last page
    records.assert_deliveries_equal(world.sandbox)


def test_a_walk_whose_saved_cursor_is_refused_starts_again(world):
    world.sandbox.behave(cursor_ttl=60)
    world.sandbox.fault("html", "/deliveries", skip=1, times=3)
    with pytest.raises(CommandError, match="HTTP 502"):
        world.sync("deliveries")
    world.advance(HOUR)
    world.sync("deliveries")
    assert 400 in {call["status"] for call in world.sandbox.calls()}
    records.assert_deliveries_equal(world.sandbox)


def test_a_401_on_page_3_renews_the_token_once(world):
    world.sandbox.fault("status", "/deliveries", skip=2, status=401)
    world.sync("deliveries")
    assert world.sandbox.refreshes() == 1
    records.assert_deliveries_equal(world.sandbox)


def test_a_long_retry_after_ends_the_pass_and_is_respected(world):
    world.sandbox.fault("status", "/deliveries", status=429, retry_after=90)
    world.run(80 * timedelta(seconds=1))
    assert not Delivery.objects.exists()
    world.run(MINUTE)
    records.assert_deliveries_equal(world.sandbox)


def test_when_a_worker_dies_another_takes_over_and_the_first_can_write_no_more(world):
    world.sync("deliveries")
    zombie = Pager(
        take_lease(KEY),
        DeliveryMirror(ENDPOINT),
        client.Client(lambda refused: ""),
        retention.drop_pruned,
    )
    world.sandbox.emit()
    assert passes.read(KEY, walk=Walk.NO) is None

    world.advance(3 * MINUTE)
    assert "This data is stale" in world.visitor("support").read("/deliveries/")
    assert world.health.state == "unknown"
    assert LEASE_TIMEOUT <= MINUTE
    world.work()
    records.assert_deliveries_equal(world.sandbox)
    assert world.health.state == "healthy"
    with pytest.raises(LeaseLostError):
        zombie.save(walk_rows=0)


def test_two_syncs_at_once_both_finish(world):
    assert all(isinstance(result, str) for result in at_once(world.sync, world.sync))
    records.assert_deliveries_equal(world.sandbox)
    records.assert_rollups_equal_a_recount()


def test_one_feed_failing_does_not_stop_the_others(world):
    world.sandbox.load_actions(3)
    world.sandbox.fault("status", "/deliveries", times=None, status=503)
    with pytest.raises(CommandError, match=f"^{KEY} did not finish"):
        world.sync()
    assert Feed.objects.get(pk="actions").complete_since
    assert "Last error" in world.visitor("admin").read("/system/")


@pytest.mark.parametrize(
    "body",
    [
        '{"items": [], "more": false}',
        '{"data": [], "has_more": true, "next_cursor": null}',
        "[" * 100_000,
    ],
    ids=["other keys", "no cursor", "deep"],
)
def test_a_reply_that_is_no_page_is_never_taken_for_an_empty_list(world, body):
    world.sandbox.fault("raw", "/deliveries", times=None, body=body, status=200)
    with pytest.raises(CommandError, match="not a page of records"):
        world.sync("deliveries")
    assert feed().complete_since is None


def test_a_reply_past_the_size_limit_is_refused(world, monkeypatch):
    monkeypatch.setattr("gateway.transport.MAX_REPLY_BYTES", 1000)
    token = world.sandbox.tokens("admin")["access_token"]
    with pytest.raises(NoReplyError, match="GATEWAY_PAGE_SIZE"):
        client.Client(lambda refused: token).page(client.deliveries_path(ENDPOINT))


def test_a_resend_confirmed_during_a_backfill_succeeds_and_so_does_the_backfill(world):
    world.sync("deliveries")
    delivery, support = Delivery.objects.latest("created_at"), world.stepped_up("support")
    world.sandbox.load(count=3000, days=20)

    def resend_midway():
        wait_until(lambda: Delivery.objects.count() > 300)
        return world.resend(support, delivery)

    output, [command] = at_once(lambda: world.sync("deliveries", "--full"), resend_midway)
    assert "3,000 new or changed" in output
    world.work()
    assert [sent["key"] for sent in world.sandbox.commands()] == [command.key]
