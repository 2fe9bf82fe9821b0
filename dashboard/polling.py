"""Most polls find nothing new. Those are answered from one query, with no page."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.db.models import Subquery
from django.http import HttpResponse
from django.utils import timezone

from auditlog.models import Head
from dashboard.access import PersonRequest
from dashboard.frame import frame_of
from gateway.models import Feed

# Ages, staleness and health also change with nothing but time.
REDRAWN_EVERY_SECONDS = 20

# Whatever a person does is in the audit trail, and whatever the gateway does is in a feed.
_REVISIONS = Feed.objects.values_list(
    "revision", "is_failing", Subquery(Head.objects.values("number"))
)


def redrawn_on_news(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def wrapper(request: PersonRequest, **kwargs: Any) -> HttpResponse:
        tick = int(timezone.now().timestamp() / REDRAWN_EVERY_SECONDS)
        stamp = f"{tick}-{sum(number or 0 for row in _REVISIONS.all() for number in row)}"
        if request.headers.get("Waybill-Stamp") == stamp:
            return HttpResponse(status=204)
        frame_of(request).stamp = stamp
        return view(request, **kwargs)

    return wrapper
