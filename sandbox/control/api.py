"""`POST /control/<verb>`, whose JSON object is the verb's keyword arguments."""

import inspect
import json
from collections.abc import Callable
from typing import Any

import msgspec
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from sandbox.control import identity, inspection, records, restoring, steering
from sandbox.control.lookups import ControlError

# Each public function of these modules is a verb.
VERBS = {
    name: function
    for module in (identity, inspection, records, restoring, steering)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
}


# A web page can send JSON to another origin only after a preflight, which is never granted.
@csrf_exempt
@require_POST
def perform(request: HttpRequest, name: str) -> HttpResponse:
    if request.content_type != "application/json":
        return JsonResponse({"error": "Send application/json."}, status=415)
    if name not in VERBS:
        return JsonResponse({"error": f"There is no verb {name!r}."}, status=404)
    try:
        result = VERBS[name](**_arguments(VERBS[name], request.body))
    except (ControlError, msgspec.ValidationError) as error:
        return JsonResponse({"error": str(error)}, status=400)
    return JsonResponse(result, safe=False)


def _arguments(verb: Callable[..., Any], body: bytes) -> dict[str, Any]:
    """Parses the JSON body, and validates it against the verb's type annotations."""
    signature = inspect.signature(verb)
    try:
        given = json.loads(body or "{}")
        signature.bind(**given)
    except (TypeError, ValueError) as error:
        raise ControlError(str(error)) from None
    types = {name: parameter.annotation for name, parameter in signature.parameters.items()}
    return {name: msgspec.convert(value, types.get(name, Any)) for name, value in given.items()}
