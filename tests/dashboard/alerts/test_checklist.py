"""An endpoint's checklist is green only for what Waybill has seen."""

from django.utils import timezone

from tests.support import recovery
from tests.support.world import ENDPOINT, HOUR


def green(world):
    items = world.visitor("support").get(f"/endpoints/{ENDPOINT}/").context["checklist"]
    return " ".join(item.advice for item in items if item.look == "good")


def test_nothing_is_green_with_no_evidence(world):
    assert green(world) == ""


def test_a_leads_word_on_the_inbox_ends_with_a_failed_duplicate_test(world):
    world.sandbox.emit(poison=410)
    world.advance(HOUR)
    world.sandbox.emit()
    world.advance(HOUR)
    world.sync("deliveries")
    recovery.pass_the_duplicate_test(world)
    recovery.approve(world.stepped_up("lead"), recovery.ask(world))
    assert "Its inbox" in green(world)

    world.endpoint.double_credits.create(event_id="evt_1", source="test", found_at=timezone.now())
    assert "Its inbox" not in green(world)
