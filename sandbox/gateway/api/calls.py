"""What every route has in common: a request id, the error envelope and the request log."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec

import msgspec
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt

from sandbox.gateway.errors import ApiError
from sandbox.gateway.logs import log_request
from sandbox.gateway.state import Gateway
from sandbox.runtime import Runtime

P = ParamSpec("P")


@dataclass
class Call:
    request: HttpRequest
    gateway: Gateway
    request_id: str

    @classmethod
    def begin(cls, request: HttpRequest) -> "Call":
        gateway = Runtime.current.world.gateway
        return cls(request, gateway, gateway.new_id("req"))

    @property
    def bearer(self) -> str:
        scheme, _, token = self.request.headers.get("Authorization", "").partition(" ")
        return token if scheme.lower() == "bearer" else ""

    @cached_property
    def body(self) -> Any:
        """The request's parsed JSON, or its text when it is not JSON."""
        try:
            return json.loads(self.request.body or "null")
        except ValueError:
            return self.request.body.decode(errors="replace")

    def answer(self, body: dict[str, Any], status: int = 200, *, as_id: str = "") -> HttpResponse:
        request_id = as_id or self.request_id
        place = self.gateway.switches.request_id_in
        if place == "body" and "error" not in body:
            body = body | {"request_id": request_id}
        method, path = str(self.request.method), self.request.path
        is_routine = method == "GET" and status < 400 and path.startswith("/v1/bo/")
        if not is_routine or self.gateway.switches.logs_reads:
            log_request(
                self.gateway,
                self.request_id,
                method,
                path,
                status,
                request=self.body,
                response={} if is_routine else body,  # keeps log pages out of the log
            )
        headers = {"X-Request-Id": request_id} if place == "header" else {}
        return HttpResponse(_encode(body), "application/json", status, headers=headers)

    def refuse(self, error: ApiError) -> HttpResponse:
        return self.answer(error.envelope(self.request_id), error.status)


def route(
    method: str,
) -> Callable[[Callable[Concatenate[Call, P], HttpResponse]], Callable[..., HttpResponse]]:
    def decorate(view: Callable[Concatenate[Call, P], HttpResponse]) -> Callable[..., HttpResponse]:
        @csrf_exempt
        @wraps(view)
        def serve(request: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponse:
            call = Call.begin(request)
            if request.method != method:
                return call.refuse(ApiError("method_not_allowed"))
            try:
                return view(call, *args, **kwargs)
            except ApiError as error:
                return call.refuse(error)

        return serve

    return decorate


def _encode(body: dict[str, Any]) -> bytes:
    try:
        return msgspec.json.encode(body)
    except UnicodeEncodeError:
        # Some records are meant to hold a lone surrogate, which only the slow encoder escapes.
        return json.dumps(body).encode()
