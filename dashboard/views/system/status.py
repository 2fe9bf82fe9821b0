from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from accounts import credentials, people
from accounts.roles import Ability
from accounts.sign_in.flows import Purpose
from auditlog.models import RedactionRun
from dashboard.access import PersonRequest, allow
from dashboard.alerts import channels, outbox, sending
from dashboard.forms.actions import OnceForm
from dashboard.forms.base import PlainForm
from dashboard.models import Heartbeat
from dashboard.ui.frame import frame_of
from dashboard.views.actions import ActionView
from dashboard.views.auth_flow import begin
from deliveries.mirror import feeds
from gateway.models import SetAside

MAX_SET_ASIDE_SHOWN = 20
MAX_NOT_SENT_SHOWN = 20


@allow(Ability.SEE_SYSTEM)
def status(request: PersonRequest) -> HttpResponse:
    frame = frame_of(request)
    not_sent = channels.not_sent(frame.now).select_related("channel", "notice__endpoint")
    connection = credentials.of_mirror().select_related("person").first()
    context = {
        "feeds": feeds.states(),
        "connection": connection,
        "is_connected": connection is not None and not connection.lapsed_at,
        "silent_queues": Heartbeat.silent_queues(frame.now),
        "channels": channels.statuses(),
        "not_sent": [
            (alert, sending.message_of(alert))
            for alert in not_sent.order_by("-pk")[:MAX_NOT_SENT_SHOWN]
        ],
        "not_sent_count": not_sent.count(),
        "test_alert_form": OnceForm(),
        "redaction_run": RedactionRun.current(),
        "set_aside": SetAside.objects.order_by("-pk")[:MAX_SET_ASIDE_SHOWN],
        "set_aside_count": SetAside.objects.count(),
    }
    return render(request, "system/status.html", context)


@allow(Ability.ADMINISTER)
@require_POST
def connect_mirror(request: PersonRequest) -> HttpResponse:
    return begin(request, Purpose.MIRROR, reverse("system"))


class SystemAction(ActionView):
    allowed = Ability.ADMINISTER
    nothing_done = gettext_lazy("Nothing was done.")

    def load(self) -> None:
        self.subject = _("System")
        self.back_url = reverse("system")


class DisconnectMirror(SystemAction):
    title = gettext_lazy("The mirror's operator")
    button = gettext_lazy("Disconnect")

    def perform(self, form: PlainForm) -> None:
        try:
            people.disconnect_mirror(self.request.user)
        except people.GrantNotRevokedError as error:
            messages.warning(self.request, str(error))
        else:
            messages.success(self.request, _("The mirror is disconnected."))


class SendTestAlert(SystemAction):
    form_class = OnceForm
    title = gettext_lazy("Alert channels")
    button = gettext_lazy("Send a test alert")

    def perform(self, form: OnceForm) -> None:
        outbox.queue_test(self.request.user, form.cleaned_data["submission"])
        messages.success(self.request, _("A test alert is on its way to each channel."))
