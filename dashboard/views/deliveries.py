from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.roles import Ability
from dashboard import charts, counts
from dashboard.access import PersonRequest, allow
from dashboard.forms.filters import DeliveryFilter
from dashboard.polling import redrawn_on_news
from dashboard.sentences.verdicts import verdict
from dashboard.views.lists import list_context, render_list
from deliveries import resends
from deliveries.causes import FIXES, Cause
from deliveries.models import Delivery, HandledMark, Status


@allow(Ability.READ)
@redrawn_on_news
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
    everywhere = resends.deliveries_of(delivery.event_id)
    rows = [row for row in everywhere if row.endpoint_id == delivery.endpoint_id]
    mark = HandledMark.objects.filter(
        endpoint=delivery.endpoint_id, event_id=delivery.event_id
    ).first()
    deadline = resends.deadline_by(everywhere)
    return render(
        request,
        "deliveries/detail.html",
        {
            "delivery": delivery,
            "rows": rows,
            "verdict": verdict(rows, mark, deadline, timezone.now()),
            "deadline": deadline,
            "steps": charts.retry_steps(delivery),
            "fix": FIXES[Cause(delivery.cause)] if delivery.cause else "",
            "commands": delivery.commands.select_related("actor").order_by("pk"),
        },
    )
