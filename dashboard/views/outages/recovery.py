from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.forms.actions import AttestForm, DuplicateTestForm, ReasonForm, ReplayRequestForm
from dashboard.search import ids
from dashboard.views.actions import ActionView
from dashboard.views.outages.endpoints import endpoint_or_404
from dashboard.views.outages.replay_requests import earlier_reason
from deliveries.commands import resends
from deliveries.health import disabled_periods
from deliveries.models import Delivery, DuplicateTest
from deliveries.replays import approval, duplicate_test, plans
from deliveries.replays.preview import preview_of_plan
from deliveries.replays.recovery import Recovery


@allow(Ability.READ)
def checklist(request: PersonRequest, pk: str) -> HttpResponse:
    recovery = Recovery(endpoint_or_404(request, pk), timezone.now())
    context = {
        "recovery": recovery,
        "endpoint": recovery.endpoint,
        "test_form": DuplicateTestForm(),
        "confirm_form": ReasonForm(auto_id="confirm_%s"),
        "request_form": ReplayRequestForm(auto_id="request_%s", initial=earlier_reason(request)),
    }
    return render(request, "recovery/checklist.html", context)


class RecoveryAction(ActionView):
    allowed = Ability.SEND

    def load(self) -> None:
        self.endpoint = endpoint_or_404(self.request, self.kwargs["pk"])
        self.subject = str(self.endpoint)
        self.back_url = reverse("recovery", args=[self.endpoint.pk])


class StartTest(RecoveryAction):
    form_class = DuplicateTestForm
    template_name = "recovery/start_test.html"
    title = _("The duplicate test")
    button = _("Resend it as a test")
    nothing_done = _("Nothing was sent.")

    def get_context_data(self, form: DuplicateTestForm) -> dict[str, Any]:
        """Keeps the chosen event among the candidates, even if newer events have arrived."""
        offered = duplicate_test.candidates(self.endpoint, timezone.now())
        chosen = self.endpoint.deliveries.filter(event_id=form.data.get("event_id", ""))
        return {"candidates": resends.one_per_event([*offered, *chosen.order_by("created_at")])}

    def perform(self, form: DuplicateTestForm) -> str:
        data = form.cleaned_data
        known = Delivery.objects.filter(event_id__in=ids.spellings([data["event_id"]]))
        event_id = known.values_list("event_id", flat=True).first() or data["event_id"]
        duplicate_test.start(
            self.request.user, self.endpoint, event_id, submission=data["submission"]
        )
        return f"{self.back_url}#step-3"


class Attest(ActionView):
    allowed = Ability.SEND
    form_class = AttestForm
    title = _("The duplicate test")
    button = _("Save")

    def load(self) -> None:
        self.test = get_object_or_404(DuplicateTest, pk=self.kwargs["pk"])
        self.subject = self.test.command.event_id
        self.back_url = reverse("recovery", args=[self.test.command.endpoint_id])

    def perform(self, form: AttestForm) -> None:
        was_doubled = form.cleaned_data["balance"] == "moved"
        duplicate_test.attest(self.request.user, self.test, balance_moved=was_doubled)


class Ask(RecoveryAction):
    form_class = ReplayRequestForm
    title = _("Ask for a replay")
    button = _("Ask a lead to approve")
    nothing_done = _("No request was made.")

    def get_context_data(self, form: ReplayRequestForm) -> dict[str, Any]:
        plan = plans.for_recovery(self.endpoint, timezone.now())
        return {"plan": plan, "preview": preview_of_plan(plan, timezone.now())}

    def perform(self, form: ReplayRequestForm) -> str:
        replay = approval.request(
            self.request.user,
            plans.for_recovery(self.endpoint, timezone.now()),
            reason=form.cleaned_data["reason"],
            submission=form.submission_for(self.endpoint.pk),
            is_recovery=True,
        )
        return replay.get_absolute_url()


class ConfirmEmpty(RecoveryAction):
    form_class = ReasonForm
    title = _("I have checked, and nothing from that time is missing")
    button = _("Confirm")

    def perform(self, form: ReasonForm) -> None:
        disabled_periods.confirm_empty(
            self.request.user, self.endpoint, form.cleaned_data["reason"]
        )
