"""A minute's search says that all is well only of what it has checked."""

import re
from collections import defaultdict
from datetime import datetime, timedelta
from random import Random

import pytest
from django.core.management import CommandError
from django.utils import timezone

from deliveries.events import marks
from tests.support import records
from tests.support.world import DAY, ENDPOINT, HOUR, MINUTE, START

OTHER = "whep_B"
ALL_CLEAR = "Every delivery was accepted"


@pytest.fixture
def world(world, settings):
    settings.GATEWAY_ENDPOINTS = {ENDPOINT: "Wallet", OTHER: "Orders"}
    world.sandbox.reset(START, endpoints=[ENDPOINT, OTHER])
    world.connect_mirror()
    return world


def search(world, text="2026-08-21 10:00"):
    return world.visitor("support").read("/search/", q=text)


def test_deposits_never_sent_to_a_disabled_endpoint_come_first_and_name_it(world):
    world.advance(10 * MINUTE)
    arrived = world.sandbox.emit(60)
    world.advance(20)
    world.sandbox.disable()
    world.advance(10)
    missed = world.sandbox.emit(5)
    world.advance(HOUR)
    world.sync()
    page = search(world, "10:10")
    assert ALL_CLEAR not in page
    assert "5 were never sent to Wallet, which was disabled." in page
    cards = re.findall(r"(evt_\w{26})(.*?)(?=evt_|$)", page)
    assert {event_id for event_id, _text in cards[:5]} == set(missed)
    assert [event_id for event_id, text in cards if "Wallet Never sent" in text] == sorted(missed)
    assert cards[5][0] in arrived
    assert "Wallet Never sent" in search(world, " ".join(missed))


def test_a_disable_is_remembered_after_its_thirty_days(world):
    world.sandbox.disable()
    world.advance(10)
    world.sandbox.emit()
    world.advance(HOUR)
    world.sandbox.enable()
    world.sandbox.emit()
    world.advance(40 * DAY)
    world.connect_mirror()
    world.sync()
    assert "1 was never sent to Wallet" in search(world)


def test_an_all_clear_waits_until_every_endpoint_is_read_past_the_minute(world):
    world.sandbox.emit()
    world.advance(2 * MINUTE)
    world.sync()
    page = search(world)
    assert ALL_CLEAR not in page
    assert "The gateway can take until 10:12 to list everything" in page

    world.advance(11 * MINUTE)
    world.sandbox.fault("status", path=OTHER, status=500, times=None)
    world.work()
    page = search(world)
    assert ALL_CLEAR not in page
    assert "for Orders does not yet cover that time" in page
    assert "for Wallet does not" not in page

    world.sandbox.clear_faults()
    world.sync()
    world.advance(HOUR)
    assert ALL_CLEAR in search(world)


def test_an_unreadable_record_withholds_the_all_clear(world):
    world.sandbox.emit()
    world.sandbox.put(ENDPOINT, records.delivery("X", created_at="unreadable"))
    world.advance(HOUR)
    with pytest.raises(CommandError, match="could not be read"):
        world.sync()
    page = search(world)
    assert "That minute has 1 deposit event" in page
    assert ALL_CLEAR not in page


def test_a_delivery_that_is_absent_for_no_known_reason_withholds_the_all_clear(world):
    world.sandbox.emit(2)
    world.sandbox.remove(OTHER, world.sandbox.deliveries(OTHER)[0]["id"])
    world.advance(HOUR)
    world.sync()
    page = search(world)
    assert ALL_CLEAR not in page
    assert "We can't tell whether 1 reached Orders." in page


def test_an_endpoint_that_takes_no_deposits_does_not(world):
    world.sandbox.put(ENDPOINT, records.delivery("X"))
    world.sandbox.emit(type="withdrawal.approved")
    world.advance(HOUR)
    world.sync()
    assert ALL_CLEAR in search(world)


def deposits_by_minute(sandbox):
    by_minute = defaultdict(set)
    for event in sandbox.events():
        if event["type"].startswith("deposit."):
            by_minute[minute_of(datetime.fromisoformat(event["created_at"]))].add(event["id"])
    return by_minute


def minute_of(time):
    return time.replace(second=0, microsecond=0)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "delay", "lead"), [(0, 0, 0), (1, 200, 45), (2, 540, 0)])
def test_whenever_a_minute_is_all_clear_the_ledgers_agree(world, seed, delay, lead):
    """Through outages, disables, rows that are listed late, and feeds that fall behind."""
    chance, sandbox, endpoints = Random(seed), world.sandbox, [ENDPOINT, OTHER]
    sandbox.behave(publish_delay=delay, event_lead=lead)
    sandbox.traffic(4, {"deposit.settled": 6, "withdrawal.approved": 1})
    support, all_clears, losses, edges = world.visitor("support"), 0, 0, []
    troubles = [("disable", endpoints), ("disable", [OTHER]), (500, [ENDPOINT]), (410, endpoints)]
    unread = [None, "/v1/", None, chance.choice([OTHER, "action-logs", "/v1/"])]

    for (trouble, troubled), behind in zip(chance.sample(troubles, 4), unread, strict=True):
        world.advance(chance.randrange(360, 420))
        began = timezone.now()
        for endpoint in troubled:
            if trouble == "disable":
                sandbox.disable(endpoint)
            else:
                sandbox.handler(endpoint, mode=trouble, failure_rate=0.7)
        world.advance(chance.randrange(90, 200))
        for endpoint in troubled:
            sandbox.handler(endpoint)
            sandbox.enable(endpoint)
        ended = timezone.now()
        world.advance(chance.randrange(780, 840))
        if behind:
            sandbox.fault("status", path=behind, status=500, times=None)
        world.work()
        sandbox.clear_faults()

        # A wrong all-clear is likeliest in a minute of which only a part is seen.
        edges = [*edges[-2:], began, ended, timezone.now() - timedelta(seconds=delay)]
        calm = [began - back * MINUTE for back in (3, 4, 5)]
        deposits = deposits_by_minute(sandbox)
        processed = [sandbox.ledger(endpoint)["processed"].keys() for endpoint in endpoints]
        for time in edges + calm:
            minute = minute_of(time)
            page = support.read("/search/", q=f"{minute:%Y-%m-%d %H:%M} UTC")
            is_whole = all(deposits[minute] <= each for each in processed)
            losses += not is_whole
            if ALL_CLEAR in page:
                all_clears += 1
                assert is_whole, minute
                assert lead or f"That minute has {len(deposits[minute])} deposit" in page, minute
            else:
                assert behind or time not in calm, page
    assert all_clears >= 6
    assert losses >= 3


def test_no_resend_is_offered_to_a_disabled_endpoint_or_after_a_credit_by_hand(world):
    _canceled, by_hand = world.sandbox.emit(2, poison=500)
    world.advance(5)
    world.sandbox.disable()
    world.sandbox.disable(OTHER)
    world.advance(HOUR)
    world.sync()
    marks.mark_handled(world.person("support"), OTHER, by_hand)
    response = world.visitor("support").get("/search/", {"q": "10:00"})
    assert "/resend/" not in response.text
    assert response.text.count("it must be re-enabled first") == 2
