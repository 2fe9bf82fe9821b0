from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from accounts import step_up
from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.forms.actions import (
    ApprovalForm,
    OptionalReasonForm,
    ReasonForm,
    ReplayRequestForm,
    ReplayWindowForm,
)
from dashboard.forms.filters import DeliveryFilter
from dashboard.held_forms import steps_up
from dashboard.markup import look
from dashboard.paging import page_of
from dashboard.views.endpoints import endpoint_or_404
from dashboard.views.refusals import cleaned, reporting
from deliveries.models import Replay
from deliveries.replays import approval, duplicate_test, gates, plans
from deliveries.replays.preview import preview_of_plan, preview_of_replay
from deliveries.replays.report import report


@allow(Ability.READ)
def index(request: PersonRequest) -> HttpResponse:
    every = Replay.objects.select_related("requested_by", "approved_by")
    return render(
        request, "replays/index.html", {"page": page_of(every, request.GET, "requested_at")}
    )


@allow(Ability.SEND)
def new(request: PersonRequest) -> HttpResponse:
    if "from_list" in request.GET:
        return redirect(f"{request.path}?{ReplayWindowForm.query_for(request.GET)}")
    form = ReplayWindowForm(request.GET or None)
    request_form = ReplayRequestForm(request.POST or None)
    context: dict[str, Any] = {"form": form, "request_form": request_form}
    if form.is_valid():
        now, chosen = timezone.now(), form.cleaned_data
        endpoint = endpoint_or_404(request, chosen["endpoint"])
        plan = plans.for_windows(endpoint, [form.window(now)], chosen["event_types"], now)
        if request_form.is_valid():
            return redirect(approval.request(request.user, plan, **request_form.cleaned_data))
        filters = DeliveryFilter.base_fields
        context |= {
            "plan": plan,
            "preview": preview_of_plan(plan, now),
            "dropped": [
                filters[name].label for name in request.GET.getlist("dropped") if name in filters
            ],
            "unseen_types": plans.unseen_types(plan),
        }
    return render(request, "replays/new.html", context, status=400 if form.errors else 200)


@allow(Ability.READ)
def detail(request: PersonRequest, pk: int) -> HttpResponse:
    replay, now = get_object_or_404(Replay, pk=pk), timezone.now()
    context: dict[str, Any] = {
        "replay": replay,
        "slices": replay.slices.prefetch_related("commands"),
        "is_second_lead": request.user.can(Ability.APPROVE) and request.user != replay.requested_by,
        "is_stepped_up": step_up.current(request.user) is not None,
        "tone": look(replay.state),
        "reason_form": ReasonForm(),
        "stop_form": OptionalReasonForm(),
    }
    if replay.state == Replay.State.REQUESTED:
        context["preview"] = preview_of_replay(replay, now)
        context["approval_form"] = ApprovalForm(initial={"fingerprint": replay.fingerprint})
        try:
            gates.check_approval(replay, now)
            context["test"] = duplicate_test.passed(replay.endpoint, now)
        except ValidationError as error:
            context["objections"] = error.messages
    elif replay.approved_at:
        context["report"] = closing = report(replay, now)
        if replay.state == Replay.State.FINISHED and not closing.is_whole:
            context["tone"] = "warn"
        if replay.state == Replay.State.PAUSED:
            context["objections"] = gates.objections_to_next(replay, now)
    return render(request, "replays/detail.html", context)


@allow(Ability.APPROVE)
@steps_up
def approve(request: PersonRequest, data: QueryDict | None, pk: int) -> HttpResponse:
    replay = get_object_or_404(Replay, pk=pk)
    if data is not None:
        with reporting(request):
            approval.approve(request.user, replay, **cleaned(ApprovalForm(data)))
    return redirect(replay)


@allow(Ability.APPROVE)
@steps_up
def resume(request: PersonRequest, data: QueryDict | None, pk: int) -> HttpResponse:
    replay = get_object_or_404(Replay, pk=pk)
    if data is not None:
        with reporting(request):
            approval.resume(request.user, replay)
    return redirect(replay)


@allow(Ability.APPROVE)
@require_POST
def reject(request: PersonRequest, pk: int) -> HttpResponse:
    replay = get_object_or_404(Replay, pk=pk)
    with reporting(request):
        approval.reject(request.user, replay, **cleaned(ReasonForm(request.POST)))
    return redirect(replay)


@allow(Ability.APPROVE)
@require_POST
def stop(request: PersonRequest, pk: int) -> HttpResponse:
    replay = get_object_or_404(Replay, pk=pk)
    with reporting(request):
        approval.stop(request.user, replay, **cleaned(OptionalReasonForm(request.POST)))
    return redirect(replay)


@allow(Ability.SEND)
@require_POST
def withdraw(request: PersonRequest, pk: int) -> HttpResponse:
    replay = get_object_or_404(Replay, pk=pk)
    with reporting(request):
        approval.withdraw(request.user, replay)
    return redirect(replay)
