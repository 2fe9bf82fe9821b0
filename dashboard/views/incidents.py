from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.paging import page_of
from deliveries import incidents
from deliveries.models import Incident


@allow(Ability.READ)
def index(request: PersonRequest) -> HttpResponse:
    every = Incident.objects.select_related("acknowledged_by")
    return render(
        request, "incidents/index.html", {"page": page_of(every, request.GET, "opened_at")}
    )


@allow(Ability.READ)
def detail(request: PersonRequest, pk: int) -> HttpResponse:
    incident = get_object_or_404(Incident, pk=pk)
    notices = incident.notices.select_related("endpoint").order_by("pk")
    return render(request, "incidents/detail.html", {"incident": incident, "notices": notices})


@allow(Ability.SEND)
@require_POST
def acknowledge(request: PersonRequest, pk: int) -> HttpResponse:
    incident = get_object_or_404(Incident, pk=pk)
    incidents.acknowledge(request.user, incident)
    return redirect(incident.endpoint)
