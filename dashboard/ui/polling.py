"""Answers a poll with 204 when the data behind its page has not changed."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpResponse

from dashboard.access import PersonRequest
from dashboard.ui.frame import frame_of

# Ages, staleness and health change with time alone, so every page is redrawn this often.
REDRAW_SECONDS = 20


def skip_unchanged_polls(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def wrapper(request: PersonRequest, **kwargs: Any) -> HttpResponse:
        frame = frame_of(request)
        frame.stamp = f"{int(frame.now.timestamp() / REDRAW_SECONDS)}-{frame.revision}"
        if request.headers.get("Waybill-Stamp") == frame.stamp:
            return HttpResponse(status=204)
        return view(request, **kwargs)

    return wrapper
