from datetime import datetime

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render

from accounts import credentials, people
from accounts.roles import Ability, Role
from dashboard.access import Anyone, PersonRequest, allow
from dashboard.alerts import channels
from dashboard.ui import charts
from dashboard.ui.frame import frame_of
from dashboard.ui.polling import skip_unchanged_polls
from dashboard.ui.situation import Situation, situation_of
from deliveries.models import Command, Replay, Status, WaitingEvent
from deliveries.models.health import State


@allow(Anyone.SIGNED_IN)
@skip_unchanged_polls
def overview(request: PersonRequest) -> HttpResponse:
    if not request.user.can(Ability.SEE_HEALTH):
        contacts = {"admins": people.with_role(Role.ADMIN), "by_claim": settings.OIDC_ROLES_CLAIM}
        return render(request, "auth/no_role.html", contacts)
    frame = frame_of(request)
    situations = [situation_of(endpoint, frame.now) for endpoint, _health in frame.endpoints]
    situations.sort(key=lambda each: State.values.index(each.health.state))
    hours = charts.recent_hours(list(settings.GATEWAY_ENDPOINTS), frame.now)
    states = [
        State.UNKNOWN if each.health.is_unproven else each.health.state for each in situations
    ]
    live = Replay.objects.filter(state__in=[Replay.State.REQUESTED, *Replay.UNDER_WAY])
    stuck = Command.objects.filter(state__in=[Command.State.UNKNOWN, Command.State.PARKED])
    context = {
        "endpoints": [(each, charts.outcomes(hours[each.endpoint.pk])) for each in situations],
        "unknown": states.count(State.UNKNOWN),
        "troubled": len(states) - states.count(State.HEALTHY) - states.count(State.UNKNOWN),
        "stopped": sum(each.damage.backlog.stopped for each in situations),
        "has_disabled_period": any(each.damage.disabled_since for each in situations),
        "replays": live.only("endpoint", "state").order_by("pk"),
        "in_doubt": stuck.filter(in_doubt=True).only("pk").order_by("pk"),
        "is_connected": credentials.is_mirror_connected(),
        "channels": channels.statuses(),
        "tour": _tour(situations, frame.now) if frame.demo_url else None,
    }
    return render(request, "overview/index.html", context)


def _tour(situations: list[Situation], now: datetime) -> dict[str, object]:
    """Returns the event and endpoints that the demo's things to try link to, or None for each."""
    failed = WaitingEvent.objects.backlog(now).filter(status=Status.FAILED)
    return {
        "lost": failed.filter(event_type__in=settings.MONEY_EVENT_TYPES).order_by("since").last(),
        "down": next((s.endpoint for s in situations if s.health.state is State.DOWN), None),
        "disabled": next((s.endpoint for s in situations if s.damage.disabled_since), None),
    }
