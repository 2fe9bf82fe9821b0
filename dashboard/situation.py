"""An endpoint as it stands: its health, what is waiting, and why."""

from dataclasses import dataclass
from datetime import datetime

from dashboard.sentences.health import lines
from deliveries import damage
from deliveries.damage import Damage
from deliveries.health import Health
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
    health, kept = endpoint.health(now), damage.kept(endpoint)
    return Situation(endpoint, health, kept, lines(health, kept, now))
