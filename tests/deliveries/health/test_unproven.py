"""An endpoint that has never accepted a delivery is not known to work."""

import pytest
from django.utils import timezone

from dashboard.sentences.health import never_sent
from deliveries.health.damage import Damage
from deliveries.replays.recovery import Recovery


def test_no_page_calls_it_healthy_before_its_first_success(world):
    world.work()
    support = world.visitor("support")
    page = support.read("/")
    assert "healthy" not in page.lower()
    assert "The state of 1 endpoint is unknown." in page
    assert "No success yet" in page
    assert not Recovery(world.endpoint, timezone.now()).is_mended

    world.advance(60)
    world.sandbox.emit()
    world.work()
    assert "Every endpoint is healthy." in support.read("/")
    assert Recovery(world.endpoint, timezone.now()).is_mended


@pytest.mark.parametrize(("count", "words"), [(1, "1 event got"), (1200, "1,200 events got")])
def test_events_that_were_never_sent_are_counted_in_good_english(count, words):
    assert words in never_sent(Damage(never_sent=count))
