import json
from collections.abc import Callable
from itertools import islice
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.csrf import csrf_exempt

from sandbox.gateway import commands, replays
from sandbox.gateway.api import paging
from sandbox.gateway.api.calls import Call, route
from sandbox.gateway.deliveries import Status
from sandbox.gateway.endpoints import Endpoint
from sandbox.gateway.errors import ApiError
from sandbox.gateway.feeds import Feed
from sandbox.gateway.logs import Caller
from sandbox.gateway.state import StoredReply
from sandbox.provider import tokens
from sandbox.provider.people import Person
from sandbox.runtime import Runtime


@route("GET")
def deliveries(call: Call, endpoint_id: str) -> HttpResponse:
    _operator(call)
    feed = _endpoint(call, endpoint_id).feed
    query, switches = call.request.GET, call.gateway.switches
    status = (query.get("status") or None) if switches.status_filter == "honoured" else None
    if status and status not in list(Status):
        raise ApiError("invalid_parameter", parameter="status")
    return call.answer(paging.page(call.gateway, feed, query, switches.order, status=status))


@route("GET")
def action_log(call: Call) -> HttpResponse:
    return _log(call, call.gateway.actions)


@route("GET")
def request_log(call: Call) -> HttpResponse:
    return _log(call, call.gateway.requests)


@route("POST")
def resend(call: Call, endpoint_id: str, delivery_id: str) -> HttpResponse:
    def carry_out(caller: Caller) -> dict[str, Any]:
        return commands.resend(call.gateway, caller, _endpoint(call, endpoint_id), delivery_id)

    return _command(call, carry_out, status=200)


@route("POST")
def replay(call: Call, endpoint_id: str) -> HttpResponse:
    def carry_out(caller: Caller) -> dict[str, Any]:
        return replays.replay(call.gateway, caller, _endpoint(call, endpoint_id), call.body)

    return _command(call, carry_out, status=202)


@route("GET")
def events(call: Call) -> HttpResponse:
    if not constant_time_compare(call.bearer, Runtime.current.keys.merchant_secret):
        raise ApiError("token_invalid")
    gateway, query = call.gateway, call.request.GET
    cursor = paging.read_cursor(gateway, query, "sequence")
    since = paging.read_number(query, "since_sequence", default=0, minimum=0)
    limit = paging.read_limit(gateway, query)
    later = gateway.events[cursor.offset if cursor else since :]
    found = list(islice((event for event in later if event.is_kept(gateway.now)), limit + 1))
    following = None
    if len(found) > limit:
        following = paging.Cursor("sequence", (0, 0), found[limit - 1].sequence, gateway.now)
    return call.answer(paging.envelope([event.record() for event in found[:limit]], following))


@csrf_exempt
def unknown(request: HttpRequest) -> HttpResponse:
    return Call.begin(request).refuse(ApiError("not_found"))


def _operator(call: Call) -> Person:
    person = tokens.holder(call.bearer)
    if person is None:
        raise ApiError("token_invalid")
    return person


def _endpoint(call: Call, endpoint_id: str) -> Endpoint:
    if endpoint_id not in call.gateway.endpoints:
        raise ApiError("not_found")
    return call.gateway.endpoints[endpoint_id]


def _log(call: Call, feed: Feed) -> HttpResponse:
    _operator(call)
    switches = call.gateway.switches
    key = switches.log_envelope_key
    return call.answer(paging.page(call.gateway, feed, call.request.GET, switches.order, key=key))


def _command(
    call: Call, carry_out: Callable[[Caller], dict[str, Any]], *, status: int
) -> HttpResponse:
    person, headers = _operator(call), call.request.headers
    step_up = tokens.step_up(headers.get("X-PG-Step-Up-Token", ""), person)
    if step_up is None:
        raise ApiError("step_up_required")
    key = headers.get("Idempotency-Key", "")
    fingerprint = json.dumps([call.request.path, call.body], sort_keys=True)
    reply = commands.earlier_reply(call.gateway, key, fingerprint)
    if reply is None:
        body = carry_out(Caller(person.subject, person.email, call.request_id, key))
        reply = StoredReply(call.gateway.now, fingerprint, call.request_id, status, body)
        call.gateway.replies[key] = reply
        step_up.is_used = True
    return call.answer(reply.body, reply.status, as_id=reply.request_id)
