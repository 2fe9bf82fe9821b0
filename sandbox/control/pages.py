"""The control page, which stands for the merchant's servers and the gateway's back office."""

from collections import Counter
from datetime import datetime
from typing import Any

from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from sandbox import clock
from sandbox.control import forms, steering
from sandbox.control.lookups import world
from sandbox.gateway.api import paging
from sandbox.gateway.endpoints import Endpoint
from sandbox.merchant.handler import Handler
from sandbox.runtime import Runtime

MAX_EMAILS_SHOWN = 20
MAX_ENTRIES_SHOWN = 50


@require_safe
@never_cache
def overview(request: HttpRequest) -> HttpResponse:
    gateway = world().gateway
    emails = [
        email._asdict() | {"at": clock.moment(email.at)}
        for email in gateway.emails[-MAX_EMAILS_SHOWN:]
    ]
    cards = [_card(endpoint) for endpoint in gateway.endpoints.values()]
    return _page(request, "overview", cards=cards, emails=emails[::-1])


@require_POST
def change(request: HttpRequest, endpoint_id: str) -> HttpResponse:
    _endpoint(endpoint_id)
    form = forms.BreakForm(request.POST)
    match request.POST.get("action"):
        case "break" if form.is_valid():
            steering.handler(endpoint_id, **form.cleaned_data)
        case "mend":
            world().handlers[endpoint_id].mend()
        case "dedupe_on" | "dedupe_off" as action:
            steering.dedupe(endpoint_id, on=action == "dedupe_on")
        case "disable":
            steering.disable(endpoint_id)
        case "enable" | "enable_and_resend" as action:
            steering.enable(endpoint_id, resend_failed=action == "enable_and_resend")
        case _:
            raise BadRequest
    return redirect(f"{reverse('overview')}#{endpoint_id}")


@require_safe
@never_cache
def ledger(request: HttpRequest, endpoint_id: str) -> HttpResponse:
    endpoint, books = _endpoint(endpoint_id), world().handlers[endpoint_id].ledger
    query = request.GET.get("q", "").strip()
    found = [entry for entry in books.entries if query.lower() in entry.event_id.lower()]
    entries = [
        entry._asdict()
        | {
            "at": clock.moment(entry.at),
            "amount": _baht(entry.amount, sign="+"),
            "times": books.processed[entry.event_id],
        }
        for entry in reversed(found[-MAX_ENTRIES_SHOWN:])
    ]
    context = {"query": query, "entries": entries, "count": len(found)}
    return _page(request, "ledger", endpoint=endpoint, balance=_baht(books.balance), **context)


@require_safe
def inbox(request: HttpRequest, endpoint_id: str) -> HttpResponse:
    name = _endpoint(endpoint_id).name.lower()
    text = world().handlers[endpoint_id].ledger.inbox_csv()
    return _download(HttpResponse(text, "text/csv; charset=utf-8"), f"{name}-inbox.csv")


@require_safe
def events(request: HttpRequest) -> HttpResponse:
    gateway = world().gateway
    records = [event.record() for event in gateway.events if event.is_kept(gateway.now)]
    return _download(JsonResponse(paging.envelope(records, None)), "events.json")


def _page(request: HttpRequest, name: str, **context: Any) -> HttpResponse:
    shared = {"waybill_url": Runtime.current.waybill_url, "now": clock.moment(world().gateway.now)}
    return render(request, f"sandbox/{name}.html", shared | context)


def _download(response: HttpResponse, name: str) -> HttpResponse:
    response["Content-Disposition"] = str(content_disposition_header(True, name))
    return response


def _endpoint(endpoint_id: str) -> Endpoint:
    if endpoint_id not in world().gateway.endpoints:
        raise Http404
    return world().gateway.endpoints[endpoint_id]


def _card(endpoint: Endpoint) -> dict[str, Any]:
    handler = world().handlers[endpoint.id]
    counts = Counter(delivery.status.value for delivery in endpoint.deliveries())
    return {
        "endpoint": endpoint,
        "state": _state(endpoint, handler),
        "disabled_at": _moment(endpoint.disabled_at),
        "last_success_at": _moment(endpoint.last_success_at),
        "counts": {status: f"{count:,}" for status, count in counts.most_common()},
        "behaviour": forms.describe(handler),
        "is_working": handler.is_working,
        "deduplicates": handler.ledger.deduplicates,
        "balance": _baht(handler.ledger.balance),
        "form": forms.BreakForm(auto_id=f"{endpoint.id}-%s", label_suffix=""),
    }


def _state(endpoint: Endpoint, handler: Handler) -> str:
    if not endpoint.is_enabled:
        return "deleted" if endpoint.is_deleted else "disabled"
    if endpoint.is_gone:
        return "gone"
    if handler.is_working:
        return "mended" if endpoint.outage else "healthy"
    return "flaky" if handler.failure_rate < 1 else "down"


def _moment(at: clock.Instant | None) -> datetime | None:
    return None if at is None else clock.moment(at)


def _baht(satang: int, sign: str = "") -> str:
    return f"{'−' if satang < 0 else sign if satang else ''}฿{abs(satang) / 100:,.2f}"
