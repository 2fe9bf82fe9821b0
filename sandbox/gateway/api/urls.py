from django.urls import path, re_path

from sandbox.gateway.api import views

urlpatterns = [
    path("bo/webhooks/<endpoint_id>/deliveries", views.deliveries),
    path("bo/webhooks/<endpoint_id>/deliveries/<delivery_id>/resend", views.resend),
    path("bo/webhooks/<endpoint_id>/replay", views.replay),
    path("bo/reports/action-logs", views.action_log),
    path("bo/logs", views.request_log),
    path("pay/events", views.events),
    re_path("", views.unknown),
]
