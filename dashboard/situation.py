"""An endpoint as it stands: its health, what is waiting, and why."""

from dataclasses import dataclass
from datetime import datetime

from dashboard.sentences.health import headline
from deliveries import damage
from deliveries.damage import Backlog, CauseCount
from deliveries.health import Health
from deliveries.models import Endpoint


@dataclass(frozen=True)
class Situation:
    endpoint: Endpoint
    health: Health
    backlog: Backlog
    causes: list[CauseCount]
    causes_since: datetime
    headline: str


def situation_of(endpoint: Endpoint, now: datetime) -> Situation:
    health = endpoint.health(now)
    since = health.down_since or now - damage.CAUSES_LOOKBACK
    backlog, causes = damage.backlog(endpoint, now), damage.causes(endpoint, since)
    return Situation(
        endpoint, health, backlog, causes, since, headline(health, backlog, causes, now)
    )
