from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts import step_up
from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.forms.actions import ApprovalForm, OptionalReasonForm, ReasonForm
from dashboard.forms.base import PlainForm
from dashboard.lists.paging import page_of
from dashboard.ui.looks import look
from dashboard.views.actions import ActionView
from dashboard.views.outages.replay_requests import ask_again_url
from deliveries.audit import evidence
from deliveries.models import Endpoint, Replay
from deliveries.replays import approval, duplicate_test, gates
from deliveries.replays.preview import marks_within, preview_of_replay
from deliveries.replays.report import report


@allow(Ability.READ)
def index(request: PersonRequest) -> HttpResponse:
    every = Replay.objects.select_related("requested_by", "approved_by")
    page = page_of(every, request.GET, "requested_at")
    return render(request, "replays/index.html", {"page": page})


@allow(Ability.READ)
def detail(request: PersonRequest, pk: int) -> HttpResponse:
    replay, now = get_object_or_404(Replay, pk=pk), timezone.now()
    context: dict[str, Any] = {
        "replay": replay,
        "slices": replay.slices.prefetch_related("commands"),
        "is_second_lead": request.user.can(Ability.APPROVE) and request.user != replay.requested_by,
        "is_stepped_up": step_up.current(request.user) is not None,
        "tone": look(replay.state),
        "reason_form": ReasonForm(auto_id="reject_%s"),
        "stop_form": OptionalReasonForm(),
        "test": replay.test,
        "preview": None,
        "report": None,
        "evidence": None,
        "objections": [],
        "marks": [],
        "ask_again_url": "",
    }
    if replay.state == Replay.State.REQUESTED:
        context["preview"] = preview_of_replay(replay, now)
        context["approval_form"] = ApprovalForm(initial={"fingerprint": replay.fingerprint})
        try:
            gates.check_approval(replay, now)
            context["test"] = duplicate_test.passed(replay.endpoint, now) or replay.test
        except ValidationError as error:
            context["objections"] = error.messages
    elif replay.approved_at:
        context["report"] = closing = report(replay, now)
        if replay.state == Replay.State.FINISHED and not closing.is_whole:
            context["tone"] = "warn"
        if replay.state == Replay.State.PAUSED:
            context["objections"] = gates.objections_to_next(replay, now)
        if replay.is_under_way:
            context["marks"] = marks_within(replay.windows, replay.event_types)
    else:
        context["ask_again_url"] = ask_again_url(replay)
    if (replay.approved_at or replay.ended_at) and request.user.can(Ability.READ_AUDIT):
        context["evidence"] = evidence.of_replay(request.user, replay)
    return render(request, "replays/detail.html", context)


class ReplayAction(ActionView):
    allowed = Ability.APPROVE

    def load(self) -> None:
        self.replay = get_object_or_404(Replay, pk=self.kwargs["pk"])
        names = {"number": self.replay.pk, "endpoint": Endpoint.name_of(self.replay.endpoint_id)}
        self.subject = gettext("Replay %(number)s on %(endpoint)s") % names
        self.back_url = self.replay.get_absolute_url()


class Approve(ReplayAction):
    form_class = ApprovalForm
    title = _("Approve the replay")
    button = _("Approve")
    nothing_done = _("It was not approved, and nothing was sent.")

    def get_form(self, data: QueryDict | None) -> ApprovalForm:
        return ApprovalForm(data, initial={"fingerprint": self.replay.fingerprint})

    def get_context_data(self, form: ApprovalForm) -> dict[str, Any]:
        return {"plan": self.replay, "preview": preview_of_replay(self.replay, timezone.now())}

    def perform(self, form: ApprovalForm) -> None:
        if self.replay.state == Replay.State.REQUESTED:
            form.require_seen(marks_within(self.replay.windows, self.replay.event_types))
        approval.approve(
            self.request.user,
            self.replay,
            fingerprint=form.cleaned_data["fingerprint"],
            handler_is_safe=form.cleaned_data["handler_is_safe"],
        )


class Resume(ReplayAction):
    title = _("Resume the replay")
    button = _("Resume")
    nothing_done = _("It was not resumed, and nothing more was sent.")

    def perform(self, form: PlainForm) -> None:
        approval.resume(self.request.user, self.replay)


class Reject(ReplayAction):
    form_class = ReasonForm
    title = _("Reject")
    button = _("Reject this request")

    def perform(self, form: ReasonForm) -> None:
        approval.reject(self.request.user, self.replay, reason=form.cleaned_data["reason"])


class Stop(ReplayAction):
    form_class = OptionalReasonForm
    title = _("Stop")
    button = _("Send no more slices")
    nothing_done = _("This did not stop the replay.")

    def perform(self, form: OptionalReasonForm) -> None:
        approval.stop(self.request.user, self.replay, reason=form.cleaned_data["reason"])


class Withdraw(ReplayAction):
    allowed = Ability.SEND
    title = _("Withdraw the request")
    button = _("Withdraw")
    nothing_done = _("It was not withdrawn.")

    def perform(self, form: PlainForm) -> None:
        approval.withdraw(self.request.user, self.replay)
