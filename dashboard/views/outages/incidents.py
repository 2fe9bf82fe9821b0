from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext_lazy as _

from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.forms.base import PlainForm
from dashboard.lists.paging import page_of
from dashboard.models import Alert
from dashboard.ui.frame import frame_of
from dashboard.ui.looks import look
from dashboard.views.actions import ActionView
from deliveries.health import incidents
from deliveries.models import Incident

MAX_RELAPSES_SHOWN = 20


@allow(Ability.READ)
def index(request: PersonRequest) -> HttpResponse:
    page = page_of(Incident.objects.select_related("acknowledged_by"), request.GET, "opened_at")
    return render(request, "incidents/index.html", {"page": page})


@allow(Ability.READ)
def detail(request: PersonRequest, pk: int) -> HttpResponse:
    incident = get_object_or_404(Incident, pk=pk)
    frame = frame_of(request)
    healths = {endpoint.pk: health for endpoint, health in frame.endpoints}
    leftovers = incidents.leftovers(incident, frame.now) if incident.closed_at else None
    is_unsettled = leftovers and not (incident.recovered_at and leftovers.is_settled)
    relapses = incident.relapses.select_related("acknowledged_by")
    earlier_relapses = max(relapses.count() - MAX_RELAPSES_SHOWN, 0)
    sent = Alert.objects.filter(notice=OuterRef("pk"), sent_at__isnull=False)
    notices = incident.notices.annotate(was_sent=Exists(sent))
    context = {
        "incident": incident,
        "health": healths.get(incident.endpoint_id),  # None if it is no longer configured
        "leftovers": leftovers,
        "look": "warn" if is_unsettled else look(incident.state),
        "relapses": relapses[earlier_relapses:],
        "earlier_relapses": earlier_relapses,
        "notices": notices.select_related("endpoint").order_by("pk"),
    }
    return render(request, "incidents/detail.html", context)


class Acknowledge(ActionView):
    allowed = Ability.SEND
    title = _("Incident")
    button = _("Acknowledge the incident")

    def load(self) -> None:
        self.incident = get_object_or_404(Incident, pk=self.kwargs["pk"])
        self.subject = str(self.incident.endpoint)
        self.back_url = self.incident.endpoint.get_absolute_url()

    def perform(self, form: PlainForm) -> None:
        incidents.acknowledge(self.request.user, self.incident)
