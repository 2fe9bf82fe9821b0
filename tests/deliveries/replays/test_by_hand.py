"""A replay whose window someone chooses."""

from datetime import UTC, datetime

import pytest
from django.utils import timezone

from deliveries.models import Replay
from tests.support import recovery
from tests.support.world import DAY, ENDPOINT, HOUR, words

NEW = "/replays/new/"


def ask(world, **query):
    support = world.visitor("support")
    url = support.get(NEW, {"endpoint": ENDPOINT, **query}).wsgi_request.get_full_path()
    support.submit(url, {"reason": "Ticket 7"})
    return Replay.objects.latest("pk")


@pytest.mark.usefixtures("losses")
def test_the_preview_counts_what_was_delivered_and_gives_both_times(world):
    page = world.visitor("support").read(
        NEW, endpoint=ENDPOINT, since="2569-08-21", until="21/08/2026"
    )
    assert "At least 6 events, of which 3 were already delivered." in page
    assert "21 Aug 00:00:00 – 22 Aug 00:00:00" in page
    assert "2026-08-20 17:00:00 – 2026-08-21 17:00:00 UTC" in page


def test_a_day_in_bangkok_takes_its_first_instant_and_not_the_next_days(world):
    midnight = datetime(2026, 8, 21, 17, tzinfo=UTC)
    emitted = []
    for at in (midnight - HOUR, midnight, midnight + DAY - HOUR, midnight + DAY):
        world.advance(at - timezone.now())
        emitted += world.sandbox.emit()
    world.advance(HOUR)
    world.sync("deliveries")
    recovery.pass_the_duplicate_test(world)

    replay = ask(world, since="2026-08-22", until="2026-08-22")
    recovery.approve(world.stepped_up("lead"), replay)
    assert recovery.carry_out(world, replay) == "finished"
    assert world.sandbox.commands()[-1]["events"] == emitted[1:3]


@pytest.mark.slow
@pytest.mark.usefixtures("losses")
def test_two_replays_on_one_day_have_different_keys(world):
    recovery.pass_the_duplicate_test(world)
    for period in ("72h", "7d"):
        replay = ask(world, period=period)
        recovery.approve(world.stepped_up("lead"), replay)
        assert recovery.carry_out(world, replay) == "finished"
    assert len({command["key"] for command in world.sandbox.commands()}) == 3
    assert set(world.sandbox.ledger()["processed"].values()) == {1}


def test_a_list_filtered_to_504_previews_every_failure_and_says_why(world):
    world.sandbox.traffic(per_minute=0.01)
    world.sandbox.emit(60, poison=504)
    world.sandbox.emit(40, poison=500)
    world.advance(103 * HOUR)
    world.sync("deliveries")
    support = world.visitor("support")
    filters = {"status": "failed", "response_status": 504}
    assert "Failed 60" in support.read("/deliveries/", **filters)

    page = words(support.get(NEW, filters | {"from_list": 1}, follow=True))
    assert "At least 100 events" in page
    assert "can replay only by time, type and failure, and not by: HTTP status" in page


@pytest.mark.usefixtures("losses")
def test_the_preview_warns_of_settlements_without_reversals_and_of_misspelt_types(world):
    def preview(types):
        return world.visitor("support").read(NEW, endpoint=ENDPOINT, period="7d", event_types=types)

    assert "without reversals" in preview("Deposit.Settled")
    assert "without reversals" not in preview("deposit.settled, deposit.reversed")
    assert "Check their spelling: deposit.setled" in preview("deposit.setled")


def test_only_failed_after_an_auto_disable_is_shown_to_recover_nothing(world):
    recovery.outage(world, per_minute=0.1)
    world.sync("deliveries")
    page = world.visitor("support").read(NEW, endpoint=ENDPOINT, period="72h", only_failed="on")
    assert "At least 0 events" in page
    assert "144 canceled events are in this window" in page


@pytest.mark.parametrize(
    ("query", "error"),
    [
        ({"since": "2026-01-01", "until": "2026-01-02"}, "last 30 days"),
        ({"since": "2026-08-20", "until": "2026-08-19"}, "before the start"),
        ({"since": "2027-01-01"}, "last 30 days"),
        ({"period": "72h", "event_types": "sk_live_abc"}, "not a type"),
        ({"period": ""}, "Give a start"),
        ({"period": "72h", "endpoint": "whep_other"}, "valid choice"),
    ],
)
def test_a_window_that_makes_no_sense_is_refused(world, query, error):
    response = world.visitor("support").get(NEW, {"endpoint": ENDPOINT} | query)
    assert response.status_code == 400
    assert error in words(response)
