"""Health checks for load balancers, and metrics for Prometheus."""

import secrets
from collections.abc import Callable

from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.urls import resolve
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from dashboard.access import Anyone, allow
from dashboard.status import Metrics, unapplied_migrations

PATHS = ("/healthz", "/readyz", "/metrics")


class ProbeMiddleware:
    """Answers probes before the host and HTTPS checks, since they come by http to an IP address."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.path_info not in PATHS:
            return self.get_response(request)
        try:
            response: HttpResponse = resolve(request.path_info).func(request)
        except Error:
            response = _plain("the database can't be used", status=503)
        response["Cache-Control"] = "no-store"
        return response


@allow(Anyone.AT_ALL)
def healthz(request: HttpRequest) -> HttpResponse:
    return _plain("ok")


@allow(Anyone.AT_ALL)
def readyz(request: HttpRequest) -> HttpResponse:
    """Checks only the database, since pages work without the broker and the gateway."""
    if unapplied_migrations():
        return _plain("the database needs `waybill migrate`", status=503)
    return _plain("ok")


@allow(Anyone.AT_ALL)
def metrics(request: HttpRequest) -> HttpResponse:
    given = request.headers.get("Authorization", "").encode()
    expected = f"Bearer {settings.METRICS_TOKEN}".encode()
    if not settings.METRICS_TOKEN or not secrets.compare_digest(given, expected):
        return _plain("send METRICS_TOKEN as a bearer token", status=403)
    return HttpResponse(generate_latest(Metrics()), content_type=CONTENT_TYPE_LATEST)


def _plain(text: str, status: int = 200) -> HttpResponse:
    return HttpResponse(f"{text}\n", content_type="text/plain", status=status)
