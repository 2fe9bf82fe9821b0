"""For load balancers and Prometheus."""

from django.conf import settings
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from dashboard.access import Anyone, allow
from dashboard.status import Metrics
from gateway.models import Feed


@allow(Anyone.AT_ALL)
def healthz(request: HttpRequest) -> HttpResponse:
    return _plain("ok")


@allow(Anyone.AT_ALL)
def readyz(request: HttpRequest) -> HttpResponse:
    """Pages need only the database, so a missing broker or gateway does not make us unready."""
    try:
        Feed.objects.exists()
    except DatabaseError:
        return _plain("the database can't be used", status=503)
    return _plain("ok")


@allow(Anyone.AT_ALL)
def metrics(request: HttpRequest) -> HttpResponse:
    given = request.headers.get("Authorization", "")
    if not (
        settings.METRICS_TOKEN and constant_time_compare(given, f"Bearer {settings.METRICS_TOKEN}")
    ):
        return _plain("send METRICS_TOKEN as a bearer token", status=403)
    return HttpResponse(generate_latest(Metrics()), content_type=CONTENT_TYPE_LATEST)


def _plain(text: str, status: int = 200) -> HttpResponse:
    return HttpResponse(f"{text}\n", content_type="text/plain", status=status)
