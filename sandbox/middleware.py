"""Records calls to the gateway, injects faults, and serves one request at a time."""

import time
from collections.abc import Callable
from typing import Any, TypeAlias

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.http import http_date

from sandbox import clock
from sandbox.faults.effects import Hangup, View, apply_fault
from sandbox.runtime import Runtime

AnyView: TypeAlias = Callable[[HttpRequest], HttpResponseBase]


def gateway_front(get_response: AnyView) -> AnyView:
    """Records each call to the gateway, and sets `Date` by the gateway's clock."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not request.path.startswith("/v1/"):
            return get_response(request)
        runtime = Runtime.current
        call: dict[str, Any] = {
            "method": request.method,
            "path": request.path,
            "query": request.GET.dict(),
            "status": None,
            "key": request.headers.get("Idempotency-Key"),
            "at": clock.iso(clock.now()),
            "monotonic": time.monotonic(),
        }
        with runtime.lock:
            runtime.calls.append(call)
        response = get_response(request)
        call["status"] = None if isinstance(response, Hangup) else response.status_code
        response["Date"] = http_date((clock.now() + runtime.world.skew) / clock.SECOND)
        return response

    return middleware


def faults(get_response: View) -> AnyView:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not request.path.startswith(("/v1/", "/oidc/")):
            return get_response(request)
        with Runtime.current.lock:
            world = Runtime.current.world
            has_cursor = bool(request.GET.get(world.switches.cursor_param))
            fault = world.faults.take_matching(str(request.method), request.path, has_cursor)
        return apply_fault(fault, request, get_response) if fault else get_response(request)

    return middleware


def one_at_a_time(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        with Runtime.current.lock:
            Runtime.current.before_request()
            return get_response(request)

    return middleware
