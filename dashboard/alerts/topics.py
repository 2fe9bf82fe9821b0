"""Which notices make up one incident on a channel, how grave each is, and what ends it."""

from datetime import datetime

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from accounts import credentials
from dashboard.models import Alert
from deliveries.models import DoubleCredit, Incident, Notice, Replay
from deliveries.schedule import RESEND_WINDOW

Kind = Notice.Kind

RESOLVING = (Kind.ALL_CLEAR, Kind.MIRROR_FRESH, Kind.ENDPOINT_REMOVED)
STATES = (Kind.DEGRADED, Kind.DOWN, Kind.RUNG, Kind.DISABLE_SOON, Kind.DISABLED, Kind.GONE)
MIRROR = (Kind.MIRROR_STALE, Kind.MIRROR_FRESH)
CREDENTIAL = (Kind.CREDENTIAL_LAPSING, Kind.CREDENTIAL_LAPSED)
# No notice tells of the end of these. A person ends them, by doing what the alert asks.
ENDED_BY_A_PERSON = (*CREDENTIAL, Kind.REPLAY_WAITING, Kind.REPLAY_PAUSED, Kind.DOUBLE_CREDIT)

# Services colour, sound and page by these. Any other notice is a warning.
SEVERITIES = {
    "failure": (
        Kind.DOWN,
        Kind.RUNG,
        Kind.DISABLE_SOON,
        Kind.DISABLED,
        Kind.GONE,
        Kind.MIRROR_STALE,
        Kind.CREDENTIAL_LAPSED,
        Kind.TRAIL_BROKEN,
    ),
    "success": (Kind.ALL_CLEAR, Kind.MIRROR_FRESH),
    "info": (Kind.REPLAY_WAITING, Kind.TEST),
}


def severity(notice: Notice) -> str:
    return next((name for name, kinds in SEVERITIES.items() if notice.kind in kinds), "warning")


def related(notice: Notice) -> QuerySet[Notice]:
    """The notices on the same topic, this one included.

    It is looked up at each send, because a rejected signature joins an incident that opens later.
    """
    for kinds in (MIRROR, CREDENTIAL):
        if notice.kind in kinds:
            return Notice.objects.filter(kind__in=kinds)
    # An outage's events expire weeks after it, and its recovery does not save them.
    if notice.incident_id and notice.kind != Kind.EXPIRING:
        return Notice.objects.filter(incident=notice.incident_id).exclude(kind=Kind.EXPIRING)
    return Notice.objects.filter(pk=notice.pk)


def still_open(channel_key: str, now: datetime) -> list[Notice]:
    """The latest notice of each trouble that has not ended, if the channel was not given it."""
    ongoing = Incident.objects.filter(recovered_at=None, removed_at=None)
    of_incidents = Notice.objects.filter(incident__in=ongoing, kind__in=STATES).values("incident")
    of_the_mirror = Notice.objects.filter(kind__in=MIRROR).order_by("-pk").values("pk")[:1]
    latest = Notice.objects.filter(
        Q(pk__in=of_incidents.annotate(last=Max("pk")).values("last"))
        | Q(pk__in=of_the_mirror, kind=Kind.MIRROR_STALE)
        | Q(kind__in=ENDED_BY_A_PERSON, at__gt=now - RESEND_WINDOW)
    )
    # 1.0.0's alerts have no channel, and went to whichever was listed then.
    given = Alert.objects.filter(Q(channel=channel_key) | Q(channel=None), notice=OuterRef("pk"))
    return [
        notice
        for notice in latest.exclude(Exists(given)).order_by("pk")
        if notice.kind not in ENDED_BY_A_PERSON or not is_dealt_with(notice)
    ]


def is_dealt_with(notice: Notice) -> bool:
    """Whether a person has done what a notice of a kind in ENDED_BY_A_PERSON asked."""
    if notice.kind in CREDENTIAL:
        grant = credentials.of_mirror().filter(lapsed_at=None).first()
        return grant is not None and notice.key != f"{notice.kind}:{grant.pk}"
    if notice.kind == Kind.DOUBLE_CREDIT:
        unsettled = DoubleCredit.objects.unsettled().filter(event_id=notice.data.get("event"))
        return not unsettled.filter(endpoint=notice.endpoint).exists()
    state = Replay.State.PAUSED if notice.kind == Kind.REPLAY_PAUSED else Replay.State.REQUESTED
    return not Replay.objects.filter(pk=notice.data.get("replay", 0), state=state).exists()
