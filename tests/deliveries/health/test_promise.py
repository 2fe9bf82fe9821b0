"""Within 5 minutes of an outage, or of Waybill becoming unable to tell, no page says "healthy", and
a channel has heard of it unless a relapse was alerted in the last 30 minutes.

PROMISE_SEEDS=200:300 runs those seeds under `slow`.
"""

import os

import pytest

from deliveries.models import Incident
from tests.deliveries.health.simulation import Simulation

MORE = range(*map(int, os.environ.get("PROMISE_SEEDS", "100:106").split(":")))


def stories(*quick):
    """A quick story names its scenes. A slow one draws all but the first."""
    scenes = ["outage", *[None] * 5]
    slow = [pytest.param(seed, scenes, marks=pytest.mark.slow, id=str(seed)) for seed in MORE]
    return pytest.mark.parametrize(("seed", "scenes"), [*quick, *slow])


@pytest.mark.slow
@stories((1, ["outage", "unknown"]), (2, ["outage", "outage"]), (3, ["flapping", "flapping"]))
def test_no_trouble_goes_unsaid(world, hook, seed, scenes):
    with Simulation(world, hook, seed).running() as story:
        chance, any_length = story.chance, [0.5, 2, 7]
        troubles = [
            (story.wrong_clock, any_length),
            (story.wrong_clock, [0.5]),
            (story.future_row, [0.5]),
            (story.rate_limit, any_length),
            (story.tight_limit, any_length),
            (story.refusal, any_length),
            (story.disconnection, any_length),
            (story.crash, any_length),
            (story.crash, [7]),
        ]
        for scene in scenes:
            # Half the scenes keep Waybill reading, since being blind would excuse it much.
            now_and_then = chance.choice([troubles, troubles[:3]])
            match scene or chance.choice(["outage", "flapping", "unknown", "quiet"]):
                case "outage":
                    story.outage(
                        chance.choice([6, 9] if len(scenes) < 3 else [6, 9, 38]), now_and_then
                    )
                case "flapping":
                    for _ in range(2):
                        story.outage(chance.choice([3, 6]), now_and_then)
                        story.sound(1, now_and_then)
                case "unknown":
                    story.unknown_statuses(6, now_and_then)
                case "quiet":
                    story.quiet(hours=chance.choice([2, 8]))
            story.sound(chance.choice([2, 4]), troubles)
        story.settle()
    assert story.checks


@pytest.mark.slow
@stories((1, [None, None]))
def test_a_sound_endpoint_that_fails_every_200th_attempt_raises_nothing(world, hook, seed, scenes):
    with Simulation(world, hook, seed).running() as story:
        story.attempts = 190
        harmless = [
            (story.wrong_clock, [0.5, 4]),
            (story.future_row, [0.5]),
            (story.rate_limit, [0.5]),
            (story.crash, [0.5]),
        ]
        for _ in scenes:
            # One kind at a time: a jump of the clock just as a read fails is cause for an alert.
            story.sound(4, [story.chance.choice(harmless)])
            story.quiet(hours=story.chance.choice([2, 8]))
        story.settle()
    assert hook.alerts == []
    assert not Incident.objects.exists()
