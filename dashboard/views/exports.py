from django.http import Http404, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils import timezone
from django.utils.http import content_disposition_header

from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.exports import FORMATS, export
from dashboard.listings import LISTINGS


@allow(Ability.READ)
def download(request: PersonRequest, name: str, file_format: str) -> HttpResponseBase:
    if name not in LISTINGS or file_format not in FORMATS:
        raise Http404
    form = LISTINGS[name].form(request.GET)
    if not form.is_valid():
        return render(request, "400.html", {"form": form}, status=400)
    filename = f"waybill-{name}-{timezone.localtime():%Y%m%d-%H%M}.{file_format}"
    return StreamingHttpResponse(
        export(request.user, name, form, file_format),
        content_type=FORMATS[file_format],
        headers={"Content-Disposition": content_disposition_header(True, filename)},
    )
