from collections.abc import Iterable
from itertools import islice

from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.forms.reconcile import InMemoryOnly, ReconcileForm
from dashboard.paging import page_of
from dashboard.sentences import reconcile as words
from deliveries.models import Reconciliation
from deliveries.reconcile import limits
from deliveries.reconcile.reconciling import reconcile

ROWS_AT_FIRST = 10


# The CSRF middleware would read the upload before we had said where to, so `_index` checks instead.
@allow(Ability.READ)
@csrf_exempt
def index(request: PersonRequest) -> HttpResponse:
    request.upload_handlers = [InMemoryOnly(request)]
    if request.method == "POST":
        request.user.require(Ability.SEND)
        length = request.headers.get("Content-Length", "")
        try:
            limits.check_size(int(length) if length.isdecimal() else 0)
        except ValidationError as error:
            return _render_index(request, ReconcileForm(), refusal=error.messages[0], status=413)
    return _index(request)


@csrf_protect
def _index(request: PersonRequest) -> HttpResponse:
    if request.method != "POST":
        return _render_index(request, ReconcileForm())
    form = ReconcileForm(request.POST, request.FILES)
    if form.is_valid():
        data = form.cleaned_data
        made, _ = reconcile(request.user, data["endpoint"], data["inbox"], data["events"])
        return redirect(made)
    return _render_index(request, form, status=400)


def _render_index(
    request: PersonRequest, form: ReconcileForm, *, refusal: str = "", status: int = 200
) -> HttpResponse:
    earlier = Reconciliation.objects.select_related("made_by").defer("findings")
    page = page_of(earlier, request.GET, "made_at")
    context = {
        "form": form,
        "refusal": refusal,
        "page": page,
        "rows": [
            (made, words.answer(made.summary), words.look(made.summary)) for made in page.rows
        ],
        "megabytes": limits.MOST_BYTES // limits.MEGABYTE,
        "lines": limits.MOST_LINES,
    }
    return render(request, "reconcile/index.html", context, status=status)


@allow(Ability.READ)
def detail(request: PersonRequest, pk: int) -> HttpResponse:
    made = get_object_or_404(Reconciliation, pk=pk)
    report, summary = made.report, made.summary

    def shown(kind: str, rows: Iterable[object]) -> list[object]:
        return list(islice(rows, None if request.GET.get("all") == kind else ROWS_AT_FIRST))

    context = {
        "made": made,
        "summary": summary,
        "answer": words.answer(summary),
        "look": words.look(summary),
        "tally": [(words.LOOKS[each], each.label, n) for each, n in summary.verdicts.items()],
        "remarks": words.remarks(summary),
        "escalation": "\n".join(words.escalation(made.endpoint_id, report)),
        "findings": [
            (finding, shown(finding.reason, finding.gaps), finding.link(made.endpoint_id))
            for finding in words.findings(report)
        ],
        "mismatches": [
            (kind, step, count, shown(kind, report.mismatches_of(kind)))
            for kind, step in words.MISMATCHES.items()
            if (count := summary.mismatches.get(kind))
        ],
    }
    return render(request, "reconcile/detail.html", context)


urlpatterns = [
    path("", index, name="reconcile"),
    path("<int:pk>/", detail, name="reconciliation"),
]
