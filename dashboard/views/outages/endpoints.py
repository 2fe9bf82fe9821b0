from datetime import datetime, timedelta

from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.ui import charts
from dashboard.ui.checklist import checklist
from dashboard.ui.frame import frame_of
from dashboard.ui.looks import look
from dashboard.ui.polling import skip_unchanged_polls
from dashboard.ui.situation import situation_of
from deliveries.commands import resends
from deliveries.health.rules import Health
from deliveries.models import Endpoint, Incident
from deliveries.models.health import State
from deliveries.schedule import DISABLE_AFTER, DISABLE_FAILING, LADDER_HOURS

MAX_INCIDENTS_SHOWN = 5


@allow(Ability.READ)
@skip_unchanged_polls
def detail(request: PersonRequest, pk: str) -> HttpResponse:
    endpoint, now = endpoint_or_404(request, pk), timezone.now()
    situation = situation_of(endpoint, now)
    health, hours = situation.health, charts.recent_hours([pk], now)[pk]
    present = health.as_of or now
    silent_since = health.last_success_at or health.down_since
    backlog_bars, backlog_counts = charts.backlog(situation.damage.retries.by_next_attempt)
    incidents = Incident.objects.filter(endpoint=pk).select_related("acknowledged_by")
    context = {
        "endpoint": endpoint,
        "situation": situation,
        "health": health,
        "look": look(State.UNKNOWN if health.is_unproven else health.state),
        "ladder": _ladder(health),
        "silence": present - silent_since if silent_since else None,
        "disable_after": DISABLE_AFTER,
        "disable_failing": DISABLE_FAILING,
        "probe": resends.probe_for(endpoint, now),
        "hour_labels": charts.hour_labels(now),
        "outcomes": charts.outcomes(hours),
        "busiest": charts.busiest(hours),
        "durations": charts.durations(hours),
        "marks": charts.duration_marks(),
        "backlog_bars": backlog_bars,
        "backlog_counts": backlog_counts,
        "incidents": list(incidents[:MAX_INCIDENTS_SHOWN]),
        "checklist": checklist(endpoint, now),
    }
    return render(request, "endpoints/detail.html", context)


def endpoint_or_404(request: PersonRequest, pk: str) -> Endpoint:
    for endpoint, _health in frame_of(request).endpoints:
        if endpoint.pk == pk:
            return endpoint
    raise Http404


def _ladder(health: Health) -> list[tuple[int, bool, datetime | None]]:
    """Returns each warning's hours, whether the outage has reached it, and its time."""
    since = health.down_since
    return [
        (hours, hours <= health.warning_hours, since + timedelta(hours=hours) if since else None)
        for hours in LADDER_HOURS
    ]
