"""Asking for a replay of a window that is chosen by hand."""

from typing import Any

from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.roles import Ability
from dashboard.access import PersonRequest
from dashboard.forms.actions import ReplayByHandForm, ReplayRequestForm, ReplayWindowForm
from dashboard.lists.filters import DeliveryFilter
from dashboard.views.actions import ActionView
from dashboard.views.outages.endpoints import endpoint_or_404
from deliveries.models import Replay
from deliveries.replays import approval, plans
from deliveries.replays.plans import Plan
from deliveries.replays.preview import preview_of_plan


class AskForReplay(ActionView):
    """Requests a replay of the window in the query string, which is the one last previewed."""

    allowed = Ability.SEND
    form_class = ReplayByHandForm
    template_name = "replays/new.html"
    nothing_done = _("No request was made.")

    def get(self, request: PersonRequest, **kwargs: Any) -> HttpResponse:
        if "from_list" in request.GET:
            return redirect(f"{request.path}?{ReplayWindowForm.query_for_list(request.GET)}")
        return super().get(request, **kwargs)

    def get_form(self, data: QueryDict | None) -> ReplayRequestForm:
        return ReplayRequestForm(data, initial=earlier_reason(self.request))

    def window_form(self, form: ReplayRequestForm) -> ReplayWindowForm:
        if "endpoint" in form.data:
            return ReplayWindowForm(form.data)
        return ReplayWindowForm(self.request.GET or None)

    def submit(self, data: QueryDict) -> HttpResponse:
        previewed = ReplayWindowForm(self.request.GET)
        chosen = self.window_form(self.get_form(data))
        is_same = (
            previewed.is_valid() and chosen.is_valid() and chosen.asks_for_same_replay(previewed)
        )
        if is_same and not data.get("preview"):
            return super().submit(data)
        if not data.get("reason"):
            return redirect(f"{self.request.path}?{chosen.query}")
        change = gettext("You changed what to replay, so look at the new preview.")
        return self.show(self.get_form(data), "" if data.get("preview") else change)

    def show(
        self, form: Any, interruption: str = "", *, status: int = 200, **context: Any
    ) -> HttpResponse:
        window_form = self.window_form(form)
        context["plan"] = None
        if window_form.is_valid():
            plan, filters = self.plan_of(window_form), DeliveryFilter.base_fields
            dropped = self.request.GET.getlist("dropped")
            context |= {
                "plan": plan,
                "preview": preview_of_plan(plan, timezone.now()),
                "dropped": [filters[name].label for name in dropped if name in filters],
                "unseen_types": plans.unseen_types(plan),
            }
        status = 400 if window_form.errors else status
        return super().show(form, interruption, status=status, window_form=window_form, **context)

    def perform(self, form: ReplayRequestForm) -> str:
        chosen = self.window_form(form)
        replay = approval.request(
            self.request.user,
            self.plan_of(chosen),
            reason=form.cleaned_data["reason"],
            submission=form.submission_for(chosen.query),
        )
        return replay.get_absolute_url()

    def plan_of(self, window_form: ReplayWindowForm) -> Plan:
        window_form.full_clean()
        now, chosen = timezone.now(), window_form.cleaned_data
        endpoint = endpoint_or_404(self.request, chosen["endpoint"])
        return plans.for_windows(endpoint, [window_form.window(now)], chosen["event_types"], now)


def ask_again_url(replay: Replay) -> str:
    """Returns the address of the form that requested a replay, filled in as it was."""
    again = {"again": str(replay.pk)}
    if replay.is_recovery:
        return reverse("recovery", args=[replay.endpoint_id], query=again, fragment="step-4")
    return reverse("replay-new", query=ReplayWindowForm.query_for_replay(replay) | again)


def earlier_reason(request: PersonRequest) -> dict[str, str]:
    """Returns the request form's initial data, on a page that `ask_again_url` led to."""
    number = request.GET.get("again", "")
    replay = Replay.objects.filter(pk=number[:18]).first() if number.isdecimal() else None
    return {"reason": replay.reason} if replay else {}
