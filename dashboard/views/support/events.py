from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.forms.actions import DoubleCreditSettlementForm, MarkForm, NoteForm, ReasonForm
from dashboard.forms.base import PlainForm
from dashboard.lists.filters import NeedsActionFilter
from dashboard.search.lookup import events_that_start_with, why_nothing
from dashboard.ui.frame import frame_of
from dashboard.ui.polling import skip_unchanged_polls
from dashboard.ui.situation import situation_of
from dashboard.views.actions import ActionView
from dashboard.views.lists import list_context, render_list
from deliveries.events import marks, notes
from deliveries.events.history import EventHistory
from deliveries.health import double_credits
from deliveries.models import DoubleCredit, HandledMark
from deliveries.receipts import references
from gateway.schemas import is_usable_id


@allow(Ability.READ)
@skip_unchanged_polls
def needs_action(request: PersonRequest) -> HttpResponse:
    frame = frame_of(request)
    situations = [situation_of(endpoint, frame.now) for endpoint, _health in frame.endpoints]
    context = list_context("needs-action", NeedsActionFilter(request.GET)) | {
        "damaged": [each for each in situations if each.damage.needs_recovery],
        "has_disabled_period": any(each.damage.disabled_since for each in situations),
    }
    return render_list(request, "events/needs_action.html", context)


@allow(Ability.READ)
def detail(request: PersonRequest, event_id: str) -> HttpResponse:
    """Shows an event, even one with no delivery, so that it can be marked as credited by hand."""
    frame = frame_of(request)
    history = EventHistory(_checked(event_id), frame.now, frame.disabled)
    context = {
        "history": history,
        "references": references.of_event(event_id),
        "reasons": [] if history.rows else why_nothing(request),
        "longer_ids": [] if history.rows else events_that_start_with(event_id),
        "note_form": NoteForm(auto_id="note_%s"),
        "mark_form": MarkForm(auto_id="mark_%s"),
        "settlements": [
            (credit, DoubleCreditSettlementForm(auto_id=f"settle_{credit.pk}_%s"))
            for credit in history.double_credits
        ],
    }
    is_known = history.endpoints or history.notes
    return render(request, "events/detail.html", context, status=200 if is_known else 404)


class EventAction(ActionView):
    allowed = Ability.SEND

    def load(self) -> None:
        self.event_id = self.subject = self.find_event_id()
        self.back_url = reverse("event", args=[self.event_id])

    def find_event_id(self) -> str:
        return _checked(self.kwargs["event_id"])


class AddNote(EventAction):
    form_class = NoteForm
    title = _("Add a note")
    button = _("Save the note")

    def perform(self, form: NoteForm) -> None:
        notes.add_note(self.request.user, self.event_id, form.cleaned_data["text"])


class MarkHandled(EventAction):
    form_class = MarkForm
    title = _("It was credited by hand")
    button = _("Mark as credited by hand")

    def perform(self, form: MarkForm) -> None:
        person, reason = self.request.user, form.cleaned_data["reason"]
        mark = marks.mark_handled(person, form.cleaned_data["endpoint"], self.event_id, reason)
        if reason and reason != mark.reason:
            messages.info(self.request, gettext("The first mark stands. Your reason is in Notes."))


class MarkAction(EventAction):
    """Acts on a mark, which may have been removed since its form was shown."""

    def find_event_id(self) -> str:
        self.mark = HandledMark.objects.filter(pk=self.kwargs["pk"]).first()
        if self.mark:
            return self.mark.event_id
        removal = marks.removal_of(self.kwargs["pk"])
        if removal is None:
            raise Http404
        self.removal = removal
        return removal.target

    def already_removed(self) -> ValidationError:
        return ValidationError(gettext("%s has removed this mark.") % self.removal.actor_name)


class AttestInInbox(MarkAction):
    title = _("It was credited by hand")
    button = _("I attest that its id is now in the inbox")

    def perform(self, form: PlainForm) -> None:
        if self.mark is None:
            raise self.already_removed()
        marks.attest_in_inbox(self.request.user, self.mark)


class Unmark(MarkAction):
    form_class = ReasonForm
    title = _("It was marked by mistake")
    button = _("Remove the mark")

    def perform(self, form: ReasonForm) -> None:
        if self.mark:
            marks.unmark(self.request.user, self.mark, form.cleaned_data["reason"])
        elif self.removal.actor_id != self.request.user.subject:
            raise self.already_removed()


class SettleDoubleCredit(EventAction):
    form_class = DoubleCreditSettlementForm
    title = _("Settle a double credit")
    button = _("It is settled")

    def find_event_id(self) -> str:
        self.credit = get_object_or_404(DoubleCredit, pk=self.kwargs["pk"])
        return self.credit.event_id

    def get_context_data(self, form: DoubleCreditSettlementForm) -> dict[str, Any]:
        return {"intro": self.credit.get_source_display()}

    def perform(self, form: DoubleCreditSettlementForm) -> None:
        double_credits.settle(self.request.user, self.credit, form.cleaned_data["reason"])


def _checked(event_id: str) -> str:
    if not is_usable_id(event_id):
        raise Http404
    return event_id
