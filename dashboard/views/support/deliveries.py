from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _

from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.lists import counts
from dashboard.lists.filters import DeliveryFilter
from dashboard.ui import charts
from dashboard.ui.frame import frame_of
from dashboard.ui.polling import skip_unchanged_polls
from dashboard.views.lists import list_context, render_list
from deliveries.causes import FIXES, Cause
from deliveries.events.history import EventHistory
from deliveries.models import Delivery, Status


@allow(Ability.READ)
@skip_unchanged_polls
def index(request: PersonRequest) -> HttpResponse:
    form = DeliveryFilter(request.GET)
    context = list_context("deliveries", form)
    found = counts.by_status(form, context["page"])
    tabs = [(value, label, found.get(value)) for value, label in [("", _("All")), *Status.choices]]
    context |= {"tabs": tabs, "status": form.cleaned_data.get("status", "")}
    return render_list(request, "deliveries/index.html", context)


@allow(Ability.READ)
def detail(request: PersonRequest, pk: str) -> HttpResponse:
    delivery = get_object_or_404(Delivery, pk=pk)
    frame = frame_of(request)
    history = EventHistory(delivery.event_id, frame.now, frame.disabled)
    here = history.on(delivery.endpoint_id)
    context = {
        "delivery": delivery,
        "history": history,
        "rows": here.rows,
        "verdict": here.verdict,
        "steps": charts.retry_steps(delivery),
        "fix": FIXES[Cause(delivery.cause)] if delivery.cause else "",
        "commands": delivery.commands.select_related("actor").order_by("pk"),
    }
    return render(request, "deliveries/detail.html", context)
