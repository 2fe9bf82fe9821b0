from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.event_story import Story
from dashboard.forms.actions import MarkForm, NoteForm, ReasonForm
from dashboard.forms.filters import WaitingFilter, endpoint_choices
from dashboard.frame import frame_of
from dashboard.polling import redrawn_on_news
from dashboard.search import why_nothing
from dashboard.situation import situation_of
from dashboard.views.lists import list_context, render_list
from dashboard.views.refusals import cleaned, reporting
from deliveries import events
from deliveries.models import HandledMark
from deliveries.reconcile import references
from gateway.schemas import is_usable_id


@allow(Ability.READ)
@redrawn_on_news
def needs_action(request: PersonRequest) -> HttpResponse:
    frame = frame_of(request)
    situations = [situation_of(endpoint, frame.now) for endpoint, _health in frame.endpoints]
    context = list_context("needs-action", WaitingFilter(request.GET)) | {
        "damaged": [each for each in situations if each.damage.needs_recovery],
        "is_any_blind": any(each.damage.blind_since for each in situations),
    }
    return render_list(request, "events/needs_action.html", context)


@allow(Ability.READ)
def detail(request: PersonRequest, event_id: str) -> HttpResponse:
    """An event with no delivery has a page too, so that it can be marked as credited by hand."""
    story = Story(_checked(event_id), timezone.now())
    first = story.chapters[0].endpoint_id if story.chapters else None
    context = {
        "story": story,
        "references": references.of_event(event_id),
        "reasons": [] if story.rows else why_nothing(request),
        "note_form": NoteForm(),
        "endpoints": endpoint_choices(),
        "mark_form": MarkForm(initial={"endpoint": first}),
    }
    is_known = story.chapters or story.notes
    return render(request, "events/detail.html", context, status=200 if is_known else 404)


@allow(Ability.SEND)
@require_POST
def add_note(request: PersonRequest, event_id: str) -> HttpResponse:
    with reporting(request):
        events.add_note(request.user, _checked(event_id), cleaned(NoteForm(request.POST))["text"])
    return redirect("event", event_id)


@allow(Ability.SEND)
@require_POST
def mark_handled(request: PersonRequest, event_id: str) -> HttpResponse:
    with reporting(request):
        data = cleaned(MarkForm(request.POST))
        events.mark_handled(request.user, data["endpoint"], _checked(event_id), data["reason"])
    return redirect("event", event_id)


@allow(Ability.SEND)
@require_POST
def attest_in_inbox(request: PersonRequest, pk: int) -> HttpResponse:
    mark = get_object_or_404(HandledMark, pk=pk)
    events.attest_in_inbox(request.user, mark)
    return redirect("event", mark.event_id)


@allow(Ability.SEND)
@require_POST
def unmark(request: PersonRequest, pk: int) -> HttpResponse:
    mark = get_object_or_404(HandledMark, pk=pk)
    with reporting(request):
        events.unmark(request.user, mark, cleaned(ReasonForm(request.POST))["reason"])
    return redirect("event", mark.event_id)


def _checked(event_id: str) -> str:
    if not is_usable_id(event_id):
        raise Http404
    return event_id
