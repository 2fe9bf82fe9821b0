from django.http import Http404, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render

from accounts.roles import Ability
from dashboard.access import PersonRequest, allow
from dashboard.lists.exports import FORMATS, download_headers, export
from dashboard.lists.listings import LISTINGS


@allow(Ability.READ)
def download(request: PersonRequest, name: str, file_format: str) -> HttpResponseBase:
    if name not in LISTINGS or file_format not in FORMATS:
        raise Http404
    form = LISTINGS[name].form(request.GET)
    if not form.is_valid():
        return render(request, "400.html", {"form": form}, status=400)
    return StreamingHttpResponse(
        export(request.user, name, form, file_format),
        content_type=FORMATS[file_format],
        headers=download_headers(name, file_format, is_trail=LISTINGS[name].is_trail),
    )
