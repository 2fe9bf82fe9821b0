"""An endpoint as it stands: its health, what is waiting, and why."""

from dataclasses import dataclass
from datetime import datetime

from dashboard.sentences.health import lines
from deliveries.health import impact
from deliveries.health.impact import Damage
from deliveries.health.rules import Health, assess
from deliveries.models import Endpoint


@dataclass(frozen=True)
class Situation:
    endpoint: Endpoint
    health: Health
    damage: Damage
    lines: list[str]

    @property
    def headline(self) -> str:
        return " ".join(self.lines)


def situation_of(endpoint: Endpoint, now: datetime) -> Situation:
    health, kept = assess(endpoint.facts, now), impact.kept(endpoint)
    return Situation(endpoint, health, kept, lines(health, kept, now))
