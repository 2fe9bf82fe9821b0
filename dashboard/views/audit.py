from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from accounts.roles import Ability
from auditlog.bundles.manifest import Coverage
from auditlog.gateway_log import coverage, reviews
from auditlog.models import Entry
from auditlog.trail import checkpoints, history
from auditlog.trail.signing import PublicKeys
from auditlog.trail.standing import Standing
from dashboard.access import PersonRequest, allow
from dashboard.forms.audit import AuditFilter, AuditPeriod
from dashboard.lists.bundle import export_bundle
from dashboard.lists.exports import download_headers
from dashboard.ui.frame import frame_of
from dashboard.views.auth_flow import next_page
from dashboard.views.lists import list_context, render_list
from deliveries.audit import checks, exceptions


@allow(Ability.READ_AUDIT)
def index(request: PersonRequest) -> HttpResponse:
    form = AuditFilter(request.GET)
    context = list_context("actions", form)
    standing = Standing.current()
    context |= {
        "standing": standing,
        "rows": history.flagged(context["page"].rows),
        "faulty": standing.at_fault_among([row.pk for row in context["page"].rows]),
        "coverage": _coverage(request, form),
    }
    return render_list(request, "audit/index.html", context)


@allow(Ability.READ_AUDIT)
def detail(request: PersonRequest, number: int) -> HttpResponse:
    entry = get_object_or_404(Entry.objects.with_follow_ups(), pk=number)
    [(_, flags)] = history.flagged([entry])
    context = {
        "entry": entry,
        "flags": flags,
        "standing": Standing.current(),
        "history": history.versions_of(entry),
        "differences": history.differences(entry),
        "review": reviews.of_entry(entry.action, entry.data),
    }
    return render(request, "audit/detail.html", context)


@allow(Ability.READ_AUDIT)
def list_exceptions(request: PersonRequest) -> HttpResponse:
    form = AuditPeriod(request.GET)
    found = exceptions.of_period(request.user, *form.period) if form.is_valid() else None
    standing, covered = Standing.current(), _coverage(request, form)
    context: dict[str, Any] = {
        "form": form,
        "exceptions": found,
        "standing": standing,
        "coverage": covered,
    }
    if found and covered:
        is_fresh = frame_of(request).actions.is_reliable
        context["verdict"] = exceptions.verdict(found, covered, standing, is_fresh=is_fresh)
    return render(request, "audit/exceptions.html", context, status=200 if found else 400)


@allow(Ability.READ_AUDIT)
def proof(request: PersonRequest) -> HttpResponse:
    context = {
        "standing": Standing.current(),
        "checkpoint": checkpoints.latest(),
        "keys": PublicKeys.ours(),
    }
    return render(request, "audit/proof.html", context)


@allow(Ability.VERIFY)
@require_POST
def verify(request: PersonRequest) -> HttpResponse:
    checks.verify_soon(request.user)
    return redirect(next_page(request, default=reverse("audit")))


@allow(Ability.READ_AUDIT)
def bundle(request: PersonRequest) -> HttpResponseBase:
    form = AuditFilter(request.GET)
    if not form.is_valid():
        return render(request, "400.html", {"form": form}, status=400)
    try:
        return StreamingHttpResponse(
            export_bundle(request.user, form),
            content_type="application/zip",
            headers=download_headers("evidence", "zip", is_trail=True),
        )
    except ValidationError as error:
        messages.error(request, " ".join(error.messages))
    return redirect(reverse("audit", query=request.GET))


@allow(Ability.READ_AUDIT)
def public_key(request: PersonRequest) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, "waybill-audit.pem")}
    return HttpResponse(PublicKeys.ours().pem, "application/x-pem-file", headers=headers)


def _coverage(request: PersonRequest, form: AuditPeriod) -> Coverage | None:
    frame = frame_of(request)
    return coverage.of_period(*form.period, frame.now, frame.feeds) if form.is_valid() else None


urlpatterns = [
    path("", index, name="audit"),
    path("<int:number>/", detail, name="entry"),
    path("exceptions/", list_exceptions, name="audit-exceptions"),
    path("proof/", proof, name="audit-proof"),
    path("verify/", verify, name="audit-verify"),
    path("bundle.zip", bundle, name="audit-bundle"),
    path("public-key.pem", public_key, name="audit-key"),
]
