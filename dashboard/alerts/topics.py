"""A topic is the notices that make up one incident on a channel. Says what resolves each topic."""

from datetime import datetime

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from accounts import credentials
from dashboard.models import Alert
from deliveries.models import DoubleCredit, Incident, Notice, Replay
from deliveries.schedule import RESEND_WINDOW

Kind = Notice.Kind

RESOLVING = (Kind.ALL_CLEAR, Kind.MIRROR_FRESH, Kind.ENDPOINT_REMOVED)
ENDPOINT_STATES = (Kind.DEGRADED, Kind.DOWN, Kind.RUNG, Kind.DISABLE_SOON, Kind.DISABLED, Kind.GONE)
MIRROR = (Kind.MIRROR_STALE, Kind.MIRROR_FRESH)
CREDENTIAL = (Kind.CREDENTIAL_LAPSING, Kind.CREDENTIAL_LAPSED)
# No later notice resolves these kinds. A person does, by doing what the alert asks.
RESOLVED_BY_A_PERSON = (*CREDENTIAL, Kind.REPLAY_REQUESTED, Kind.REPLAY_PAUSED, Kind.DOUBLE_CREDIT)
FAILURES = (
    *(Kind.DOWN, Kind.RUNG, Kind.DISABLE_SOON, Kind.DISABLED, Kind.GONE),
    *(Kind.MIRROR_STALE, Kind.CREDENTIAL_LAPSED, Kind.TRAIL_BROKEN),
)


def severity(notice: Notice) -> str:
    """Returns Apprise's notification type, by which services colour an alert and page people."""
    if notice.kind in FAILURES:
        return "failure"
    if notice.kind in (Kind.ALL_CLEAR, Kind.MIRROR_FRESH):
        return "success"
    return "info" if notice.kind in (Kind.REPLAY_REQUESTED, Kind.TEST) else "warning"


def related(notice: Notice) -> QuerySet[Notice]:
    """Returns the notices on this notice's topic, itself included.

    The topic is looked up at each send, because a signature notice can join a later incident.
    """
    for kinds in (MIRROR, CREDENTIAL):
        if notice.kind in kinds:
            return Notice.objects.filter(kind__in=kinds)
    # Expiry is a topic of its own: an outage's events can still expire after its recovery.
    if notice.incident_id and notice.kind != Kind.EXPIRING:
        return Notice.objects.filter(incident=notice.incident_id).exclude(kind=Kind.EXPIRING)
    return Notice.objects.filter(pk=notice.pk)


def missed_notices(channel_key: str, now: datetime) -> list[Notice]:
    """Returns the latest notice of each open problem, unless the channel already has it."""
    ongoing = Incident.objects.filter(recovered_at=None, removed_at=None)
    of_incidents = Notice.objects.filter(incident__in=ongoing, kind__in=ENDPOINT_STATES).values(
        "incident"
    )
    of_the_mirror = Notice.objects.filter(kind__in=MIRROR).order_by("-pk").values("pk")[:1]
    latest = Notice.objects.filter(
        Q(pk__in=of_incidents.annotate(last=Max("pk")).values("last"))
        | Q(pk__in=of_the_mirror, kind=Kind.MIRROR_STALE)
        | Q(kind__in=RESOLVED_BY_A_PERSON, at__gt=now - RESEND_WINDOW)
    )
    # 1.0.0's alerts have no channel, and went to whichever was listed then.
    already_queued = Alert.objects.filter(
        Q(channel=channel_key) | Q(channel=None), notice=OuterRef("pk")
    )
    return [
        notice
        for notice in latest.exclude(Exists(already_queued)).order_by("pk")
        if notice.kind not in RESOLVED_BY_A_PERSON or not is_resolved(notice)
    ]


def is_resolved(notice: Notice) -> bool:
    """Whether a person has done what a RESOLVED_BY_A_PERSON notice asked for."""
    if notice.kind in CREDENTIAL:
        grant = credentials.of_mirror().filter(lapsed_at=None).first()
        return grant is not None and notice.key != f"{notice.kind}:{grant.pk}"
    if notice.kind == Kind.DOUBLE_CREDIT:
        unsettled = DoubleCredit.objects.unsettled().filter(event_id=notice.data.get("event"))
        return not unsettled.filter(endpoint=notice.endpoint).exists()
    state = Replay.State.PAUSED if notice.kind == Kind.REPLAY_PAUSED else Replay.State.REQUESTED
    return not Replay.objects.filter(pk=notice.data.get("replay", 0), state=state).exists()
