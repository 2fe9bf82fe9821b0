"""An incident's life: opened, acknowledged, recovered, and closed once its backlog is gone."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from accounts.models import Person
from accounts.roles import Ability
from auditlog import trail
from deliveries import health as rules
from deliveries.health import Health, State
from deliveries.models import Endpoint, Incident
from deliveries.replays import blind

# Failing again within this time of recovering is the same incident.
RELAPSE = timedelta(minutes=30)
SEVERITY = [State.DEGRADED, State.DOWN, State.GONE, State.DISABLED]


def track(endpoint: Endpoint, health: Health, now: datetime) -> Incident | None:
    """Bring the latest incident up to date, and return it. Needs the endpoint's lock."""
    incident = endpoint.incidents.first()
    if health.is_outage or rules.is_strained(endpoint.facts, now):
        if incident is None or is_over(incident, now):
            incident = Incident(
                endpoint=endpoint,
                worst_state=health.state,
                began_at=_beginning(endpoint, health, incident, now),
                opened_at=now,
            )
        incident.worst_state = max(State(incident.worst_state), health.state, key=SEVERITY.index)
        incident.recovered_at = incident.closed_at = None
        incident.save()
    elif incident and incident.recovered_at is None:
        incident.recovered_at = now
        incident.save()
    _close_cleared(endpoint, now)
    return incident


def is_over(incident: Incident, now: datetime) -> bool:
    return incident.recovered_at is not None and now - incident.recovered_at > RELAPSE


def has_backlog(incident: Incident, now: datetime) -> bool:
    """Events that were waiting at any time in it, or that a disable in it kept from being sent."""
    ended_at = incident.recovered_at or now
    waiting = incident.endpoint.waiting.backlog(now).filter(
        since__lte=ended_at, delivery__last_attempt_at__gte=incident.began_at
    )
    canceled = incident.endpoint.waiting.backlog(now).filter(
        since__lte=ended_at, delivery__canceled_before__gte=incident.began_at
    )
    if waiting.exists() or canceled.exists():
        return True
    return any(
        gap.start <= ended_at and (gap.end or now) >= incident.began_at
        for gap in blind.Periods(incident.endpoint, now).open
    )


@transaction.atomic
def acknowledge(person: Person, incident: Incident) -> None:
    person.require(Ability.SEND)
    Endpoint.objects.lock(incident.endpoint_id)
    unacknowledged = Incident.objects.filter(pk=incident.pk, acknowledged_at=None)
    if unacknowledged.update(acknowledged_by=person, acknowledged_at=timezone.now()):
        trail.record(person, "incident.acknowledged", str(incident), endpoint=incident.endpoint_id)


def _beginning(
    endpoint: Endpoint, health: Health, previous: Incident | None, now: datetime
) -> datetime:
    facts = endpoint.facts
    if health.is_outage:
        began_at = health.down_since or facts.disabled_at or now
    else:
        recent = endpoint.failures.filter(at__gte=now - rules.RECENT).order_by("at")
        times = [*recent.values_list("at", flat=True)[:1], *facts.newest_undelivered, now]
        began_at = min(times)
    return max(began_at, previous.recovered_at) if previous and previous.recovered_at else began_at


def _close_cleared(endpoint: Endpoint, now: datetime) -> None:
    for incident in endpoint.incidents.filter(closed_at=None, recovered_at__isnull=False):
        if not has_backlog(incident, now):
            incident.closed_at = now
            incident.save()
