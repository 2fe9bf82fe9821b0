"""An endpoint's health and damage, with the sentences that sum them up."""

from dataclasses import dataclass
from datetime import datetime

from dashboard.sentences.health import lines
from deliveries.health.damage import Damage, last_counted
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
    health, damage = assess(endpoint.facts, now), last_counted(endpoint)
    return Situation(endpoint, health, damage, lines(health, damage, now))
