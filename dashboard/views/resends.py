from dataclasses import dataclass

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from accounts import step_up
from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.forms.actions import ResendForm, SettleForm
from dashboard.held_forms import steps_up
from dashboard.views.refusals import cleaned, reporting
from deliveries import commands, quota, resends
from deliveries.models import Command, Delivery


@dataclass(frozen=True)
class Candidate:
    delivery: Delivery
    refusal: str
    warnings: list[str]


@allow(Ability.SEND)
@steps_up
def confirm_one(request: PersonRequest, data: QueryDict | None, pk: str) -> HttpResponse:
    return _confirm(request, data, [get_object_or_404(Delivery, pk=pk)])


@allow(Ability.SEND)
@steps_up
def confirm_several(request: PersonRequest, data: QueryDict | None) -> HttpResponse:
    ids: list[str] = request.GET.getlist("delivery")
    ticked = Delivery.objects.filter(pk__in=ids).order_by("created_at")
    if not 0 < len(ticked) <= resends.MOST_AT_ONCE:
        message = _("Tick from 1 to %d rows. For more than that, ask for a replay.")
        messages.error(request, message % resends.MOST_AT_ONCE)
        return redirect("deliveries")
    return _confirm(request, data, resends.one_per_event(ticked))


@allow(Ability.READ)
def follow(request: PersonRequest, pk: int) -> HttpResponse:
    command = get_object_or_404(Command, pk=pk)
    together = Command.objects.filter(submission=command.submission) if command.submission else None
    now = timezone.now()
    every = [
        (each, each.new_delivery(), each.state == Command.State.QUEUED and quota.place(each, now))
        for each in (together.order_by("pk") if together else [command])
    ]
    context = {"command": command, "every": every, "settle_form": SettleForm()}
    return render(request, "resends/follow.html", context)


@allow(Ability.SEND)
@require_POST
def withdraw(request: PersonRequest, pk: int) -> HttpResponse:
    command = get_object_or_404(Command, pk=pk)
    with reporting(request):
        commands.withdraw(request.user, command)
    return redirect(command)


@allow(Ability.APPROVE)
@require_POST
def settle(request: PersonRequest, pk: int) -> HttpResponse:
    command = get_object_or_404(Command, pk=pk)
    with reporting(request):
        data = cleaned(SettleForm(request.POST))
        was_carried_out = data["outcome"] == "carried_out"
        commands.settle(
            request.user, command, was_carried_out=was_carried_out, evidence=data["evidence"]
        )
    return redirect(command)


def _confirm(request: PersonRequest, data: QueryDict | None, rows: list[Delivery]) -> HttpResponse:
    form = ResendForm(data)
    if form.is_valid():
        try:
            return redirect(resends.resend(request.user, rows, **form.cleaned_data)[0])
        except ValidationError as error:
            form.add_error(None, error)
    candidates = [_candidate(row) for row in rows]
    sendable = [each.delivery.pk for each in candidates if not each.refusal]
    context = {
        "form": form,
        "candidates": candidates,
        "sendable": sendable,
        "is_refused": len(sendable) < len(candidates),
        "is_stepped_up": step_up.current(request.user) is not None,
    }
    return render(request, "resends/confirm.html", context, status=409 if form.errors else 200)


def _candidate(delivery: Delivery) -> Candidate:
    try:
        resends.check(delivery, timezone.now())
    except ValidationError as error:
        return Candidate(delivery, " ".join(error.messages), [])
    return Candidate(delivery, "", resends.warnings(delivery))
