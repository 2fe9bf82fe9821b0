from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts import step_up
from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.forms.actions import CommandOutcomeForm, ResendForm
from dashboard.forms.base import PlainForm, digest
from dashboard.ui.frame import frame_of
from dashboard.views.actions import ActionView
from dashboard.views.auth_flow import previous_page
from deliveries.commands import lifecycle, quota, resends
from deliveries.models import Command, Delivery


@dataclass(frozen=True)
class Candidate:
    delivery: Delivery
    refusal: str
    warnings: list[str]


class Resend(ActionView):
    allowed = Ability.SEND
    form_class = ResendForm
    template_name = "resends/confirm.html"
    nothing_done = _("Nothing was sent.")

    @cached_property
    def rows(self) -> list[Delivery]:
        return [get_object_or_404(Delivery, pk=self.kwargs["pk"])]

    @cached_property
    def candidates(self) -> list[Candidate]:
        return [_candidate(row) for row in self.rows]

    @property
    def warnings(self) -> str:
        return "\n".join(
            f"{each.delivery.pk} {warning}" for each in self.candidates for warning in each.warnings
        )

    def get_form(self, data: QueryDict | None) -> ResendForm:
        return ResendForm(data, initial={"warnings_seen": digest(self.warnings)})

    def get_context_data(self, form: ResendForm) -> dict[str, Any]:
        candidates = self.candidates
        sendable = [each.delivery.pk for each in candidates if not each.refusal]
        disabled = frame_of(self.request).disabled
        refusals = {each.refusal for each in candidates}
        return {
            "candidates": candidates,
            "sendable": sendable,
            "is_refused": len(sendable) < len(candidates),
            "errors": [error for error in form.non_field_errors() if error not in refusals],
            "disabled": sorted(disabled & {row.endpoint_id for row in self.rows}),
            "is_stepped_up": step_up.current(self.request.user) is not None,
        }

    def perform(self, form: ResendForm) -> str:
        person, data = self.request.user, form.cleaned_data
        if not person.commands.filter(submission=data["submission"]).exists():
            form.require_seen(self.warnings)
        issued = resends.resend(
            person, self.rows, submission=data["submission"], ticket=data["ticket"]
        )
        return issued[0].get_absolute_url()


class ResendTicked(Resend):
    @cached_property
    def rows(self) -> list[Delivery]:
        ids: list[str] = self.request.GET.getlist("delivery")
        ticked = Delivery.objects.filter(pk__in=ids)
        return resends.one_per_event(ticked.order_by("created_at"))

    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not self.rows:
            messages.error(request, gettext("Tick the rows to resend first."))
            return redirect(previous_page(request, default=reverse("deliveries")))
        if len(self.rows) > resends.MAX_AT_ONCE:
            context = {"rows": self.rows, "most": resends.MAX_AT_ONCE}
            return render(request, "resends/too_many.html", context)
        return super().dispatch(request, *args, **kwargs)


@allow(Ability.READ)
def follow(request: PersonRequest, pk: int) -> HttpResponse:
    command = get_object_or_404(Command, pk=pk)
    together = Command.objects.filter(submission=command.submission) if command.submission else None
    now = timezone.now()
    every = [
        (each, each.new_delivery(), each.state == Command.State.QUEUED and quota.place(each, now))
        for each in (together.order_by("pk") if together else [command])
    ]
    context = {"command": command, "every": every, "settle_form": CommandOutcomeForm()}
    return render(request, "resends/follow.html", context)


class CommandAction(ActionView):
    def load(self) -> None:
        self.command = get_object_or_404(Command, pk=self.kwargs["pk"])
        self.subject = self.command.event_id or gettext("Slice of a replay")
        self.back_url = self.command.get_absolute_url()


class Withdraw(CommandAction):
    allowed = Ability.SEND
    title = _("Withdraw the resend")
    button = _("Withdraw")
    nothing_done = _("It was not withdrawn.")

    def perform(self, form: PlainForm) -> None:
        lifecycle.withdraw(self.request.user, self.command)


class Settle(CommandAction):
    allowed = Ability.APPROVE
    form_class = CommandOutcomeForm
    title = _("Settle it by hand")
    button = _("Settle")

    def perform(self, form: CommandOutcomeForm) -> None:
        lifecycle.settle(
            self.request.user,
            self.command,
            was_carried_out=form.cleaned_data["outcome"] == "carried_out",
            evidence=form.cleaned_data["evidence"],
        )


def _candidate(delivery: Delivery) -> Candidate:
    try:
        resends.check(delivery, timezone.now())
    except ValidationError as error:
        return Candidate(delivery, " ".join(error.messages), [])
    return Candidate(delivery, "", resends.warnings(delivery))
