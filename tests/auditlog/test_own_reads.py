"""The gateway's request log may list the reads by which it is mirrored."""

from datetime import timedelta

import httpx
import pytest

from auditlog.models import Request
from auditlog.tasks import prune_routine_calls
from deliveries.models import Delivery
from gateway.client import deliveries_path
from tests.support import records
from tests.support.world import DAY, ENDPOINT, MINUTE, START


def mirrored():
    return sorted(Request.objects.filter(source="gateway").values_list("request_id", flat=True))


def read_as_someone_else(world):
    token = world.sandbox.tokens("lead")["access_token"]
    before = {record["request_id"] for record in world.sandbox.requests()}
    url = world.sandbox.url + deliveries_path(ENDPOINT)
    httpx.get(url, headers={"Authorization": f"Bearer {token}"}).raise_for_status()
    [new] = {record["request_id"] for record in world.sandbox.requests()} - before
    return new


@pytest.mark.parametrize(
    ("order", "place", "skew"),
    [("newest", "header", 0), ("oldest", "body", 0), ("newest", "none", 0), ("oldest", "none", 20)],
)
def test_our_reads_are_left_out_and_commands_and_others_reads_are_not(world, order, place, skew):
    world.sandbox.behave(logs_reads=True, request_id_in=place, order=order, clock_skew=skew)
    world.sandbox.emit()
    world.run(MINUTE, every=MINUTE / 3)
    world.advance(1)
    theirs = read_as_someone_else(world)
    world.resend(world.stepped_up("support"), Delivery.objects.get())
    world.run(MINUTE, every=MINUTE / 3)
    [command] = [
        each["request_id"] for each in world.sandbox.requests() if each["method"] == "POST"
    ]
    assert mirrored() == sorted([theirs, command])

    world.advance(8 * DAY)
    for _ in range(2):
        prune_routine_calls()
        world.sync("--full")
    assert not Request.objects.filter(is_routine=True, created_at__lt=START + DAY).exists()
    assert mirrored() == sorted([theirs, command])


def test_anothers_read_at_the_very_instant_of_ours_is_kept(world):
    world.sandbox.behave(logs_reads=True, request_id_in="none")
    theirs = read_as_someone_else(world)
    for _ in range(3):
        world.sync()
    assert theirs in mirrored()


def test_a_read_that_was_mirrored_before_it_was_noted_is_taken_out(world):
    world.sandbox.put("requests", records.request("X", method="GET", path="/v1/bo/logs"))
    world.sync("requests")
    Request.objects.filter(is_routine=True).update(request_id="req_X")
    world.sync("requests")
    assert mirrored() == []


@pytest.mark.slow
def test_an_idle_log_of_our_own_reads_stays_cheap(world, settings):
    settings.GATEWAY_PAGE_SIZE = 20
    world.sandbox.behave(logs_reads=True)
    pass_time = timedelta(seconds=20)
    world.run(12 * MINUTE, every=pass_time)
    world.sandbox.calls(clear=True)
    world.run(10 * MINUTE, every=pass_time)
    assert sum(call["path"] == "/v1/bo/logs" for call in world.sandbox.calls()) <= 45
    assert mirrored() == []
