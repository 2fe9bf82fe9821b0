"""The merchant's webhook URL, which receives the attempts that are sent over HTTP."""

import json
import time
from collections.abc import Iterator

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from sandbox.merchant.ledger import Notice
from sandbox.runtime import Runtime
from sandbox.webhooks import signatures
from sandbox.webhooks.wire import FIRST_BYTE_TIMEOUT


@csrf_exempt
@require_POST
def webhook(request: HttpRequest, endpoint_id: str) -> HttpResponseBase:
    world, headers = Runtime.current.world, request.headers
    handler, now = world.handlers.get(endpoint_id), world.gateway.now
    if handler is None:
        raise Http404
    signature = headers.get("X-PG-Signature", "")
    if not signatures.is_genuine(Runtime.current.keys, signature, request.body, now):
        return HttpResponse("bad signature", status=401)
    lowered = {name.lower(): value for name, value in headers.items()}
    world.webhooks.append({"headers": lowered, "body": request.body.decode()})
    notice = Notice.read(json.loads(request.body))
    delivery_id, attempt = headers["X-PG-Delivery-Id"], int(headers["X-PG-Attempt"])
    answer = handler.receive(notice, handler.mode_for(notice.event_id, delivery_id, attempt), now)
    if answer.is_late:
        return StreamingHttpResponse(_too_late(answer.body))
    response = HttpResponse(answer.body, status=answer.status)
    # The gateway must ignore both of these headers.
    if 300 <= answer.status < 400:
        response["Location"] = f"{request.path}/moved"
    elif answer.status == 429:
        response["Retry-After"] = 3600
    return response


def _too_late(body: bytes) -> Iterator[bytes]:
    """Yields the body after the gateway's timeout. Streaming waits outside the sandbox's lock."""
    time.sleep(FIRST_BYTE_TIMEOUT + 1)
    yield body
