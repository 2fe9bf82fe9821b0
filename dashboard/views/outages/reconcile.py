from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.forms.reconcile import ReconcileForm, StagingHandler
from dashboard.lists.paging import page_of
from dashboard.sentences import reconcile as words
from dashboard.sentences import reconcile_scope as scope
from deliveries.models import Reconciliation, reconcile_report
from deliveries.receipts import limits
from deliveries.receipts.reconciling import reconcile
from deliveries.receipts.upload import Upload, open_upload

ROWS_AT_FIRST = 10


# The CSRF middleware would read the files with Django's own handlers, so the check is made
# later, by `csrf_protect` on `_show_form` and `_submit_form`.
@allow(Ability.READ)
@csrf_exempt
def index(request: PersonRequest) -> HttpResponse:
    if request.method != "POST":
        return _show_form(request)
    request.user.require(Ability.SEND)
    length = request.headers.get("Content-Length", "")
    try:
        limits.check_size(int(length) if length.isdecimal() else 0)
    except ValidationError as error:
        return _render_index(request, ReconcileForm(), refusal=error.messages[0], status=413)
    with open_upload() as upload:
        request.upload_handlers = [StagingHandler(upload)]
        return _submit_form(request, upload)


@csrf_protect
def _show_form(request: PersonRequest) -> HttpResponse:
    return _render_index(request, ReconcileForm())


@csrf_protect
def _submit_form(request: PersonRequest, upload: Upload) -> HttpResponse:
    form = ReconcileForm(request.POST, request.FILES, upload=upload)
    if not form.is_valid():
        return _render_index(request, form, status=400)
    endpoint_id = form.cleaned_data["endpoint"]
    made, _ = reconcile(request.user, endpoint_id, upload, submission=form.digest())
    return redirect(made)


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
        "megabytes": limits.MAX_BYTES // limits.MEGABYTE,
        "lines": limits.MAX_LINES,
    }
    return render(request, "reconcile/index.html", context, status=status)


@allow(Ability.READ)
def detail(request: PersonRequest, pk: int) -> HttpResponse:
    made = get_object_or_404(Reconciliation, pk=pk)
    summary = made.summary
    context = {
        "made": made,
        "summary": summary,
        "answer": words.answer(summary),
        "look": words.look(summary),
        "tally": [(words.LOOKS[each], each.label, n) for each, n in summary.verdicts.items()],
        "doubts": scope.doubts(summary),
        "remarks": scope.remarks(summary),
        "columns": scope.columns(summary),
        "escalation": "\n".join(words.escalation(made.endpoint_id, made.report)),
        "findings": [
            (finding, _listing(request, made, finding.reason), finding.link(made.endpoint_id))
            for finding in words.findings(made.report)
        ],
        "mismatches": [
            (kind, step, _listing(request, made, kind))
            for kind, step in words.MISMATCHES.items()
            if summary.count(kind)
        ],
    }
    return render(request, "reconcile/detail.html", context)


def _listing(
    request: PersonRequest, made: Reconciliation, kind: reconcile_report.Kind
) -> dict[str, object]:
    """Returns the first few rows of one kind, or a whole page if that kind was asked for."""
    count = made.summary.count(kind)
    if request.GET.get("all") != kind:
        return {"kind": kind, "count": count, "rows": made.page(kind, 1)[:ROWS_AT_FIRST]}
    is_cut = not made.pages.filter(kind=kind).exists()
    kept = min(count, reconcile_report.PAGE_SIZE) if is_cut else count
    page = Paginator(range(kept), reconcile_report.PAGE_SIZE).get_page(request.GET.get("page"))
    return {"kind": kind, "count": count, "rows": made.page(kind, page.number), "page": page}


urlpatterns = [
    path("", index, name="reconcile"),
    path("<int:pk>/", detail, name="reconciliation"),
]
