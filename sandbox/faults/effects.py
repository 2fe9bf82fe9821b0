"""The response that each kind of fault produces."""

import json
import time
from collections.abc import Callable, Iterator
from typing import TypeAlias

from django.http import (
    HttpRequest,
    HttpResponse,
    HttpResponseBase,
    JsonResponse,
    StreamingHttpResponse,
)

from sandbox.faults import Fault
from sandbox.gateway.api.calls import Call
from sandbox.gateway.errors import ApiError
from sandbox.merchant.error_pages import proxy_page
from sandbox.runtime import Runtime

View: TypeAlias = Callable[[HttpRequest], HttpResponse]

MIN_DRIP_SECONDS = 0.05


class Hangup(HttpResponse):
    """Tells the server to close the connection before a byte is sent."""


def apply_fault(fault: Fault, request: HttpRequest, get_response: View) -> HttpResponseBase:
    match fault.kind:
        case "status":
            return _refuse(request, ApiError.for_status(fault.status or 500, fault.retry_after))
        case "refuse_cursor":
            return _refuse(request, ApiError("invalid_cursor"))
        case "html":
            return HttpResponse(proxy_page(fault.status or 502), status=fault.status or 502)
        case "raw":
            body = fault.body.encode(errors="surrogatepass")
            return HttpResponse(body, fault.content_type, fault.status or 200)
        case "hang":
            with Runtime.current.hung.hang(fault.seconds):
                return get_response(request)
        case "slow_reply":
            response = get_response(request)
            time.sleep(fault.seconds)
            return response
        case "drip":
            response = get_response(request)
            drops = _drip(response.content, fault.seconds)
            return StreamingHttpResponse(
                drops, status=response.status_code, headers=response.headers
            )
        case "drop":
            return Hangup()
        case "drop_reply":
            get_response(request)
            return Hangup()
        case "cursor_loop":
            return _loop(request, get_response)


def _refuse(request: HttpRequest, error: ApiError) -> HttpResponse:
    with Runtime.current.lock:
        call = Call.begin(request)
        if request.path.startswith("/v1/"):
            return call.refuse(error)
    return JsonResponse(error.envelope(call.request_id), status=error.status)


def _drip(body: bytes, seconds: float) -> Iterator[bytes]:
    count = max(1, min(len(body), int(seconds / MIN_DRIP_SECONDS)))
    for place in range(count - 1):
        yield body[place : place + 1]
        time.sleep(seconds / count)
    time.sleep(seconds / count)
    yield body[count - 1 :]


def _loop(request: HttpRequest, get_response: View) -> HttpResponse:
    """Serves real pages, with cursors that lead round in a circle."""
    world = Runtime.current.world
    name, real_cursors = world.switches.cursor_param, world.faults.loop_cursors
    given = request.GET.get(name, "")
    query = request.GET.copy()
    query[name] = real_cursors.get(given, given)
    request.GET = query  # type: ignore[assignment]
    response = get_response(request)
    if response.status_code != 200:
        return response
    page, following = json.loads(response.content), "c2" if given == "c1" else "c1"
    if given != "c2":
        real_cursors[following] = page.get("next_cursor") or ""
    return JsonResponse(page | {"has_more": True, "next_cursor": following})
