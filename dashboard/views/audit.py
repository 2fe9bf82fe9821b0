from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.roles import Ability
from auditlog.models import Entry
from dashboard.access import PersonRequest, allow
from dashboard.forms.filters import AuditFilter
from dashboard.views.lists import render_list


@allow(Ability.READ_AUDIT)
def index(request: PersonRequest) -> HttpResponse:
    return render_list(request, "actions", AuditFilter(request.GET), "audit/index.html")


@allow(Ability.READ_AUDIT)
def detail(request: PersonRequest, number: int) -> HttpResponse:
    return render(request, "audit/detail.html", {"entry": get_object_or_404(Entry, pk=number)})


urlpatterns = [
    path("", index, name="audit"),
    path("<int:number>/", detail, name="entry"),
]
