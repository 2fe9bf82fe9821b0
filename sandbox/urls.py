from django.urls import include, path
from django.views.generic import TemplateView

from sandbox.control import api, pages
from sandbox.merchant.views import webhook

stylesheet = TemplateView.as_view(template_name="sandbox/style.css", content_type="text/css")

urlpatterns = [
    path("v1/", include("sandbox.gateway.api.urls")),
    path("oidc/", include("sandbox.provider.urls")),
    path("merchant/<endpoint_id>", webhook),
    path("control/<name>", api.perform),
    path("", pages.overview, name="overview"),
    path("endpoints/<endpoint_id>/", pages.change, name="change"),
    path("endpoints/<endpoint_id>/ledger/", pages.ledger, name="ledger"),
    path("endpoints/<endpoint_id>/inbox.csv", pages.inbox, name="inbox"),
    path("events.json", pages.events, name="events"),
    path("style.css", stylesheet, name="stylesheet"),
]
