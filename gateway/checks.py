from typing import Any

from django.conf import settings
from django.core import checks


@checks.register("gateway", deploy=True)
def gateway_is_named(**kwargs: Any) -> list[checks.CheckMessage]:
    examples = {
        "GATEWAY_URL": "https://api.gateway.example",
        "GATEWAY_ENDPOINTS": "whep_A=Wallet,whep_B",
    }
    return [
        checks.Error(f"{name} is not set.", hint=f"For example {name}={example}", id="gateway.E001")
        for name, example in examples.items()
        if not getattr(settings, name)
    ]
