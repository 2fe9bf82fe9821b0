"""After the gateway's rows change, the next sync leaves the mirror equal to it."""

import random
import uuid
from contextlib import suppress
from datetime import timedelta
from unittest import mock

import httpx
import pytest
import time_machine
from django.core.management import CommandError
from django.utils import timezone

from gateway.feeds import walker
from gateway.feeds.paging import LEASE_TIMEOUT, Pager
from gateway.models import Feed
from tests.support import records
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE

READINGS = [
    {"order": order, **more}
    for order in ("newest", "oldest", "attempted")
    for more in (
        {},
        {"status_filter": "ignored", "cursor_ttl": 600, "publish_delay": 90},
        {"cursor_kind": "offset", "attempt_means": "next"},
    )
] + [{"order": "shuffled"}]
UNTIDY = {"disorder": 20, "empty_page_every": 4, "repeats_ids": True}
READINGS += [
    {"order": "newest", **UNTIDY, "reads_per_minute": 5},
    {"order": "oldest", **UNTIDY, "reads_per_minute": 6},
    {"order": "attempted", **UNTIDY, "reads_per_minute": 5},
    {"order": "newest", **UNTIDY, "cursor_kind": "offset"},
    {"order": "shuffled", **UNTIDY, "reads_per_minute": 30},
]

FAULTS = [
    {"kind": "status", "status": 429, "retry_after": 1},
    {"kind": "status", "status": 503},
    {"kind": "html", "status": 502},
    {"kind": "html", "status": 200},
    {"kind": "drop"},
    {"kind": "refuse_cursor"},
]


class Killed(BaseException):
    pass


def kill_a_pass(world, after_pages):
    """As with SIGKILL, nothing that the pass would do on its way out reaches the database."""
    fetch, save, pages = Pager._fetch, Pager.save, iter(range(after_pages))
    dead = []

    def fetch_or_die(pager, cursor):
        if next(pages, None) is None:
            dead.append(True)
            raise Killed
        return fetch(pager, cursor)

    with (
        mock.patch.object(Pager, "_fetch", fetch_or_die),
        mock.patch.object(Pager, "save", lambda pager, **fields: dead or save(pager, **fields)),
        suppress(Killed, CommandError),  # the limit may end it first
    ):
        world.sync()


def sync_under_a_wrong_clock(world, error):
    with time_machine.travel(timezone.now() + error, tick=False), suppress(CommandError):
        world.sync()


def sync_and_compare(world, limit):
    """A limit cuts some passes off, and is then lifted, since the list changes meanwhile."""
    if limit:
        for _ in range(2):
            with suppress(CommandError):
                world.sync("deliveries")
            world.advance(MINUTE)
        world.sandbox.behave(reads_per_minute=None)
    world.sync()
    records.assert_deliveries_equal(world.sandbox)
    records.assert_logs_equal(world.sandbox)
    world.sandbox.behave(reads_per_minute=limit)


def resend_at_the_gateway(world, chance):
    if rows := world.sandbox.deliveries():
        token = world.sandbox.tokens("lead", step_up=True)["access_token"]
        httpx.post(
            f"{world.sandbox.url}/v1/bo/webhooks/{ENDPOINT}/deliveries/{chance.choice(rows)['id']}/resend",
            headers={
                "Authorization": f"Bearer {token}",
                "X-PG-Step-Up-Token": token,
                "Idempotency-Key": uuid.uuid4().hex,
            },
        )


def stir(world, chance, settings):
    sandbox = world.sandbox
    match chance.randrange(11):
        case 0 | 1:
            sandbox.handler(mode=chance.choice([500, "timeout", 301]), failure_rate=chance.random())
        case 2:
            sandbox.handler(mode="ok")
        case 3:
            resend_at_the_gateway(world, chance)
        case 4:
            sandbox.disable()
            world.advance(chance.choice([0, 5, 60]))
            sandbox.enable()
        case 5:
            sandbox.load_actions(chance.randint(1, 12), days=0.001)
            sandbox.load_requests(chance.randint(1, 12), days=0.001)
        case 6:
            kill_a_pass(world, after_pages=chance.randrange(6))
            world.advance(LEASE_TIMEOUT + timedelta(seconds=1))
        case 7 | 8:
            fault = chance.choice(FAULTS)
            sandbox.fault(
                **fault, path="/v1/", skip=chance.randrange(6), times=chance.randint(1, 4)
            )
            with suppress(CommandError):
                world.sync()
            sandbox.clear_faults()
        case 9 if chance.random() < 0.3:
            sandbox.fault("hang", "/deliveries", skip=chance.randrange(3), seconds=0.3)
            settings.GATEWAY_TIMEOUT = 0.2
            with suppress(CommandError):
                world.sync()
            settings.GATEWAY_TIMEOUT = 15
            sandbox.clear_faults()
            # Else it wakes with an expired token, and its 401 is logged behind a later sync's back.
            sandbox.release_hung()
        case 10:
            sync_under_a_wrong_clock(world, chance.choice([-7 * HOUR, 5 * MINUTE, 7 * HOUR]))
    for _ in range(chance.randrange(4)):
        sandbox.emit(chance.randint(1, 3))
        world.advance(chance.choice([0, 1, 15, 70]))
    world.advance(chance.choice([timedelta(seconds=8), 6 * MINUTE, 40 * MINUTE, 7 * HOUR, DAY]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "reading", READINGS, ids=lambda reading: "-".join(map(str, reading.values()))
)
def test_the_mirror_equals_the_gateway_through_traffic_and_faults(
    world, settings, monkeypatch, reading
):
    settings.GATEWAY_PAGE_SIZE = 7
    chance = random.Random(str(reading))
    # Backfills pause after every page, so that they interleave with everything else.
    monkeypatch.setattr(walker, "BACKFILL_SECONDS", 0)
    world.sandbox.behave(**reading)
    world.sandbox.load(count=30, pending=4)
    world.sandbox.load_actions(22)
    world.sandbox.load_requests(22)
    for _ in range(20):
        stir(world, chance, settings)
        if chance.random() < 0.7:
            sync_and_compare(world, reading.get("reads_per_minute"))
    sync_and_compare(world, reading.get("reads_per_minute"))
    records.assert_rollups_equal_a_recount()
    learned = Feed.objects.get(pk=f"deliveries:{ENDPOINT}").orders
    assert learned == ([] if reading["order"] == "shuffled" else [reading["order"]])
