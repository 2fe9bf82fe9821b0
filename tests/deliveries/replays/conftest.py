import pytest

from tests.support import recovery
from tests.support.world import HOUR


@pytest.fixture
def losses(world):
    """Three isolated failed events, which make three slices, and a passed duplicate test."""
    lost = []
    for _ in range(3):
        lost += world.sandbox.emit(poison=500)
        world.advance(HOUR)
        world.sandbox.emit()
        world.advance(HOUR)
    world.advance(103 * HOUR)
    for event_id in lost:
        world.sandbox.poison(event_id, None)
    world.sandbox.emit()
    world.sync("deliveries")
    return lost


@pytest.fixture
def requested(world, losses):
    recovery.pass_the_duplicate_test(world)
    return recovery.ask(world)


@pytest.fixture
def approved(world, requested):
    recovery.approve(world.stepped_up("lead"), requested)
    return requested
