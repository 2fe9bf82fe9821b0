from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.forms.actions import AttestForm, DuplicateTestForm, ReasonForm, ReplayRequestForm
from dashboard.held_forms import steps_up
from dashboard.views.endpoints import endpoint_or_404
from dashboard.views.refusals import cleaned, reporting
from deliveries.models import DuplicateTest
from deliveries.replays import approval, blind, duplicate_test, plans
from deliveries.replays.recovery import Recovery


@allow(Ability.READ)
def checklist(request: PersonRequest, pk: str) -> HttpResponse:
    recovery = Recovery(endpoint_or_404(request, pk), timezone.now())
    context = {
        "recovery": recovery,
        "endpoint": recovery.endpoint,
        "test_form": DuplicateTestForm(),
        "confirm_form": ReasonForm(auto_id="confirm_%s"),
        "request_form": ReplayRequestForm(auto_id="request_%s"),
    }
    return render(request, "recovery/checklist.html", context)


@allow(Ability.SEND)
@steps_up
def start_test(request: PersonRequest, data: QueryDict | None, pk: str) -> HttpResponse:
    endpoint = endpoint_or_404(request, pk)
    if data is not None:
        with reporting(request):
            chosen = cleaned(DuplicateTestForm(data))
            duplicate_test.start(
                request.user, endpoint, chosen["event_id"], submission=chosen["submission"]
            )
            return redirect(reverse("recovery", args=[pk], fragment="step-3"))
    return redirect("recovery", pk)


@allow(Ability.SEND)
@require_POST
def attest(request: PersonRequest, pk: int) -> HttpResponse:
    test = get_object_or_404(DuplicateTest, pk=pk)
    with reporting(request):
        moved = cleaned(AttestForm(request.POST))["balance"] == "moved"
        duplicate_test.attest(request.user, test, balance_moved=moved)
    return redirect("recovery", test.command.endpoint_id)


@allow(Ability.SEND)
@require_POST
def ask(request: PersonRequest, pk: str) -> HttpResponse:
    plan = plans.for_recovery(endpoint_or_404(request, pk), timezone.now())
    with reporting(request):
        data = cleaned(ReplayRequestForm(request.POST))
        return redirect(approval.request(request.user, plan, is_recovery=True, **data))
    return redirect("recovery", pk)


@allow(Ability.SEND)
@require_POST
def confirm_empty(request: PersonRequest, pk: str) -> HttpResponse:
    with reporting(request):
        reason = cleaned(ReasonForm(request.POST))["reason"]
        blind.confirm_empty(request.user, endpoint_or_404(request, pk), reason)
    return redirect("recovery", pk)
