"""An incident's life: opened, acknowledged, recovered, and closed once its backlog is gone."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import reduce
from operator import or_

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from accounts.models import Person
from accounts.roles import Ability
from auditlog.trail import trail
from deliveries import notices
from deliveries.health import disabled_periods, rules
from deliveries.health.rules import Health
from deliveries.models import Endpoint, Incident, Notice
from deliveries.models.events import UndeliveredQuerySet
from deliveries.models.health import OUTAGES, State
from deliveries.models.incidents import Relapse
from gateway.clock import MAX_DRIFT, is_ahead
from gateway.models import SetAside

# Failing again within this time of recovering is the same incident.
RELAPSE_WINDOW = timedelta(minutes=30)
SEVERITY = [State.DEGRADED, State.DOWN, State.GONE, State.DISABLED]


@dataclass(frozen=True)
class Leftovers:
    """The events of an incident that the endpoint has still not accepted."""

    undelivered: int
    credited_by_hand: int
    has_disabled_period: bool
    unreadable: int

    @property
    def is_settled(self) -> bool:
        return not (self.undelivered or self.has_disabled_period or self.unreadable)


def track(endpoint: Endpoint, health: Health, now: datetime) -> Incident | None:
    """Updates and returns the latest incident. The caller holds the endpoint's lock."""
    incident = endpoint.incidents.first()
    if health.is_outage or rules.strained_at(endpoint.facts, now):
        if incident is None or is_over(incident, now):
            incident = Incident.objects.create(
                endpoint=endpoint,
                worst_state=health.state,
                began_at=_began_at(endpoint, health, incident, now),
                opened_at=now,
            )
        _track_outage(incident, health, now)
        incident.worst_state = max(State(incident.worst_state), health.state, key=SEVERITY.index)
        incident.recovered_at = incident.closed_at = None
        incident.save()
    elif incident and incident.state == "open":
        _track_outage(incident, health, now)
        if not incident.is_down:
            last_signs = [incident.mended_at, endpoint.facts.strained_at, incident.began_at]
            incident.recovered_at = max(filter(None, last_signs))
        incident.save()
    _close_cleared(endpoint, now)
    return incident


def is_over(incident: Incident, now: datetime) -> bool:
    """Returns whether a new failure would open a new incident."""
    if incident.removed_at:
        return True
    return incident.recovered_at is not None and now - incident.recovered_at > RELAPSE_WINDOW


def has_backlog(incident: Incident, now: datetime) -> bool:
    return _undelivered_events(incident, now).backlog(now).exists() or _has_open_disabled_period(
        incident, now
    )


def leftovers(incident: Incident, now: datetime) -> Leftovers:
    """Counts what is left of an incident. Even a closed one can have events that expired."""
    ended_at = incident.recovered_at or now
    events = _undelivered_events(incident, now)
    undelivered = events.unhandled().count()
    set_aside = SetAside.objects.filter(feed=incident.endpoint.feed_key)
    return Leftovers(
        undelivered=undelivered,
        credited_by_hand=events.count() - undelivered,
        has_disabled_period=_has_open_disabled_period(incident, ended_at),
        unreadable=set_aside.filter(first_seen_at__range=(incident.began_at, ended_at)).count(),
    )


@transaction.atomic
def acknowledge(person: Person, incident: Incident) -> None:
    person.require(Ability.SEND)
    Endpoint.objects.lock(incident.endpoint_id)
    unacknowledged = Incident.objects.filter(pk=incident.pk, acknowledged_at=None)
    if unacknowledged.update(acknowledged_by=person, acknowledged_at=timezone.now()):
        trail.record(person, "incident.acknowledged", str(incident), endpoint=incident.endpoint_id)


def end_those_of_removed_endpoints(now: datetime) -> None:
    """Closes the incidents of endpoints that left GATEWAY_ENDPOINTS, and so can't recover."""
    unended = Incident.objects.filter(removed_at=None).filter(
        Q(closed_at=None) | ~Q(notices__kind=Notice.Kind.ALL_CLEAR)
    )
    for incident in unended.exclude(endpoint__in=list(settings.GATEWAY_ENDPOINTS)):
        with transaction.atomic():
            endpoint = Endpoint.objects.lock(incident.endpoint_id)
            row = Incident.objects.filter(pk=incident.pk)
            row.update(removed_at=now, closed_at=incident.closed_at or now)
            notices.give(
                Notice.Kind.ENDPOINT_REMOVED, incident.pk, endpoint=endpoint, incident=incident
            )


def redate(endpoint: Endpoint, now: datetime) -> None:
    """Sets to `now` any time that lies in the future because our clock was set back."""
    stamped = [
        (endpoint.incidents.all(), Incident.TIMES),
        (Relapse.objects.filter(incident__endpoint=endpoint), Relapse.TIMES),
        (endpoint.notices.all(), ["at"]),
    ]
    for rows, fields in stamped:
        ahead = {field: Q(**{f"{field}__gt": now + MAX_DRIFT}) for field in fields}
        if rows.filter(reduce(or_, ahead.values())).exists():
            for field, is_wrong in ahead.items():
                rows.filter(is_wrong).update(**{field: now})


def _track_outage(incident: Incident, health: Health, now: datetime) -> None:
    """Records when the endpoint stops accepting deliveries, and when it accepts one again."""
    success_at = health.last_success_at
    if not health.is_outage:
        # Any attempt proves that it was re-enabled, but only a success shows that it works.
        if incident.is_down and success_at and success_at >= incident.began_at:
            incident.mended_at = now
        return
    if not incident.is_down:
        was_down = incident.worst_state in OUTAGES
        _relapse(incident, (incident.mended_at or incident.recovered_at) if was_down else None, now)
    elif incident.down_at is None:
        incident.down_at = now
    elif is_ahead(success_at, incident.down_at):  # it recovered and failed between two looks
        _relapse(incident, success_at, now)


def _relapse(incident: Incident, recovered_at: datetime | None, now: datetime) -> None:
    """Records a relapse, with the incident's acknowledgement, which it then clears."""
    incident.relapses.create(
        at=now,
        recovered_at=recovered_at,
        acknowledged_by=incident.acknowledged_by,
        acknowledged_at=incident.acknowledged_at,
    )
    incident.down_at = now
    incident.mended_at = incident.acknowledged_by = incident.acknowledged_at = None


def _undelivered_events(incident: Incident, now: datetime) -> UndeliveredQuerySet:
    """Returns the events that were failing during the incident and are still undelivered."""
    return incident.endpoint.undelivered.filter(
        Q(delivery__last_attempt_at__gte=incident.began_at)
        | Q(delivery__canceled_before__gte=incident.began_at),
        since__lte=incident.recovered_at or now,
    )


def _has_open_disabled_period(incident: Incident, now: datetime) -> bool:
    """Returns whether the incident has a disabled period that no replay has covered."""
    return any(
        period.start <= (incident.recovered_at or now) and (period.end or now) >= incident.began_at
        for period in disabled_periods.Periods(incident.endpoint, now).open
    )


def _began_at(
    endpoint: Endpoint, health: Health, previous: Incident | None, now: datetime
) -> datetime:
    """Returns the time of the first failure that belongs to a new incident."""
    facts = endpoint.facts
    if health.is_outage:
        began_at = health.down_since or facts.disabled_at or now
    else:
        since = now - (rules.DAY if facts.day.is_bad else rules.RECENT)
        seen = endpoint.failures.filter(at__gte=since).order_by("at").values_list("at", flat=True)
        # A first attempt that no pass saw is dated by its delivery.
        retried = endpoint.deliveries.filter(created_at__gte=since, attempt__gt=1)
        unseen = retried.bound("created_at", latest=False) or now
        began_at = min([*seen[:1], unseen, *facts.newest_undelivered])
    ended_at = previous and previous.recovered_at
    return min(max(began_at, ended_at or began_at), now)


def _close_cleared(endpoint: Endpoint, now: datetime) -> None:
    for incident in endpoint.incidents.filter(closed_at=None, recovered_at__isnull=False):
        if not has_backlog(incident, now):
            incident.closed_at = now
            incident.save()
