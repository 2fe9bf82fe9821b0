"""Most polls find nothing new. Those are answered from one query, with no page."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpResponse

from dashboard.access import PersonRequest
from dashboard.ui.frame import frame_of

# Ages, staleness and health also change with nothing but time.
REDRAWN_EVERY_SECONDS = 20


def redrawn_on_news(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def wrapper(request: PersonRequest, **kwargs: Any) -> HttpResponse:
        frame = frame_of(request)
        frame.stamp = f"{int(frame.now.timestamp() / REDRAWN_EVERY_SECONDS)}-{frame.revision}"
        if request.headers.get("Waybill-Stamp") == frame.stamp:
            return HttpResponse(status=204)
        return view(request, **kwargs)

    return wrapper
