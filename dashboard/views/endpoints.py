from datetime import datetime, timedelta

from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from accounts.roles import Ability
from dashboard import charts
from dashboard.access import PersonRequest, allow
from dashboard.checklist import checklist
from dashboard.situation import situation_of
from deliveries import health as rules
from deliveries import resends
from deliveries.health import Health
from deliveries.models import Endpoint

INCIDENTS_SHOWN = 5


@allow(Ability.READ)
def detail(request: PersonRequest, pk: str) -> HttpResponse:
    endpoint, now = endpoint_or_404(pk), timezone.now()
    situation = situation_of(endpoint, now)
    health, hours = situation.health, charts.hours(endpoint, now)
    return render(
        request,
        "endpoints/detail.html",
        {
            "endpoint": endpoint,
            "situation": situation,
            "health": health,
            "ladder": _ladder(health),
            "silence": now - health.last_success_at if health.last_success_at else None,
            "disable_after": rules.DISABLE_AFTER,
            "disable_failing": rules.DISABLE_FAILING,
            "probe": resends.probe_for(endpoint, now),
            "hours": hours,
            "busiest": max(each.hour.succeeded + each.hour.failed for each in hours),
            "marks": [
                (charts.AIM_MS // 1000, 100 - charts.duration_height(charts.AIM_MS)),
                (charts.LIMIT_MS // 1000, 100 - charts.duration_height(charts.LIMIT_MS)),
            ],
            "backlog": charts.backlog(endpoint),
            "incidents": list(
                endpoint.incidents.select_related("acknowledged_by")[:INCIDENTS_SHOWN]
            ),
            "checklist": checklist(endpoint, now),
        },
    )


def endpoint_or_404(pk: str) -> Endpoint:
    for endpoint in Endpoint.objects.configured():
        if endpoint.pk == pk:
            return endpoint
    raise Http404


def _ladder(health: Health) -> list[tuple[int, bool, datetime | None]]:
    """Each rung, whether it is reached, and when it was or will be."""
    since = health.down_since
    return [
        (hours, hours <= health.warning_hours, since + timedelta(hours=hours) if since else None)
        for hours in rules.LADDER_HOURS
    ]
