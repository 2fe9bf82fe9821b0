from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from accounts.roles import Ability
from auditlog.models import Request, Source
from dashboard.access import PersonRequest, allow
from dashboard.lists.filters import RequestFilter
from dashboard.ui.polling import skip_unchanged_polls
from dashboard.views.lists import list_context, render_list
from deliveries.models import Command
from gateway.errors import Failure
from gateway.schemas import dig


@allow(Ability.READ)
@skip_unchanged_polls
def index(request: PersonRequest) -> HttpResponse:
    context = list_context("requests", RequestFilter(request.GET))
    return render_list(request, "requests/index.html", context)


@allow(Ability.READ)
def detail(request: PersonRequest, pk: int) -> HttpResponse:
    call = get_object_or_404(Request, pk=pk)
    is_ours = call.source == Source.WAYBILL
    paths = {} if is_ours else settings.GATEWAY_REQUEST_FIELDS
    others = Request.objects.filter(request_id=call.request_id).exclude(pk=pk)
    failure = call.data.get("failure") if is_ours else None
    key = dig(call.data, "sent.key") if is_ours else None
    context = {
        "call": call,
        "sent": dig(call.data, paths.get("sent", "sent")),
        "received": dig(call.data, paths.get("received", "received")),
        "failure": Failure(**failure) if failure else None,
        "others": others if call.request_id else [],
        "command": Command.objects.filter(key=key).first() if key else None,
    }
    return render(request, "requests/detail.html", context)
