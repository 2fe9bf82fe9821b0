import random
from datetime import timedelta

import pytest
from django.utils import timezone

from deliveries.mirror.rollups import hour_of
from deliveries.models import Delivery
from deliveries.periods import Window
from deliveries.replays.known_events import EventCounts, KnownEvents
from gateway.schemas import stamp
from tests.support import records
from tests.support.world import ENDPOINT, HOUR, START


@pytest.mark.slow
def test_counts_from_the_rollups_and_lists_agree_with_a_look_at_every_row(world):
    chance = random.Random(0)
    world.sandbox.traffic(per_minute=0.2)
    for mode in ("ok", 410, "ok", 502, "ok"):
        world.sandbox.handler(mode=mode)
        world.sandbox.emit()  # on the hour
        world.advance(3 * HOUR)
    world.sync("deliveries")
    rows, now = list(Delivery.objects.order_by("created_at")), timezone.now()
    assert {row.status for row in rows} == {"delivered", "failed", "pending"}
    times = {row.created_at for row in rows}
    edges = times | {hour_of(time) for time in times}
    edges = sorted({edge + n * timedelta.resolution for edge in edges for n in (-1, 0, 1)})

    for _ in range(150):
        cuts = sorted(chance.sample(edges, 2 * chance.randint(1, 3)))
        windows = [
            Window(after, before, only_failed=chance.random() < 0.3)
            for after, before in zip(cuts[::2], cuts[1::2], strict=True)
        ]
        types, old_by = chance.choice([[], [], ["deposit.settled"]]), chance.choice([*edges, now])
        held = [
            row
            for row in rows
            for window in windows
            if window.after < row.created_at < window.before
            and (row.status == "failed" or not window.only_failed)
            and (row.event_type in types or not types)
        ]
        undelivered = [row for row in held if row.status != "delivered"]

        known = KnownEvents(world.endpoint, windows, types)
        assert known.times() == [row.created_at for row in held]
        assert sorted(known.undelivered_ids()) == sorted(row.event_id for row in undelivered)
        assert known.counts(old_by) == EventCounts(
            events=len(held),
            undelivered=len(undelivered),
            old=sum(row.created_at <= old_by for row in undelivered),
            oldest=undelivered[0].created_at if undelivered else None,
        )


def counts_of_six_hours(world):
    now = timezone.now()
    return KnownEvents(world.endpoint, [Window(now - 6 * HOUR, now, False)], []).counts(now)[:2]


@pytest.mark.parametrize(
    ("first", "revised", "events"),
    [
        ({"resend": None}, {"resend": True}, 0),
        ({"resend": True}, {"resend": False}, 1),
        ({}, {"created_at": stamp(START - 9 * HOUR)}, 0),
    ],
)
def test_the_count_follows_a_row_that_the_gateway_revises(world, first, revised, events):
    for fields in (first, revised):
        row = records.delivery("A", START - 3 * HOUR, status="failed") | fields
        world.sandbox.put(ENDPOINT, row)
        world.sync("deliveries", "--full")
    assert counts_of_six_hours(world) == (events, events)


def test_an_event_with_two_failed_originals_is_not_counted_as_delivered(world):
    for name in "AB":
        row = records.delivery(name, START - 3 * HOUR, status="failed", event_id="evt_1")
        world.sandbox.put(ENDPOINT, row)
    world.sync("deliveries")
    events, undelivered = counts_of_six_hours(world)
    assert events == undelivered > 0
