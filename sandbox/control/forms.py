"""The control page's form for breaking a handler."""

from django import forms

from sandbox.merchant.handler import Handler, Mode

BREAKAGES: dict[Mode, str] = {
    500: "500, echoing the payload",
    502: "502 from a proxy",
    503: "503, down for maintenance",
    301: "301, a redirect",
    401: "401, signature refused",
    410: "410, gone for good",
    429: "429, too many requests",
    203: "203, after doing the work",
    "timeout": "Timeout, after doing the work",
    "connect_timeout": "Connection timeout",
    "refused": "Connection refused",
    "tls": "Expired certificate",
    "dns": "Unknown host name",
}
MODES = {str(mode): mode for mode in BREAKAGES}
SHARES = {"1": "Always", "0.9": "90%", "0.5": "50%", "0.1": "10%"}


class BreakForm(forms.Form):
    mode = forms.TypedChoiceField(
        label="Failure",
        choices=[(str(mode), label) for mode, label in BREAKAGES.items()],
        coerce=MODES.__getitem__,
    )
    failure_rate = forms.TypedChoiceField(
        label="How often", choices=list(SHARES.items()), coerce=float
    )


def describe(handler: Handler) -> str:
    if handler.is_working:
        return "Works"
    first, *others = handler.modes
    failure = "Mixed errors and timeouts" if others else BREAKAGES.get(first, str(first))
    share = "" if handler.failure_rate == 1 else f" ({handler.failure_rate:.0%} of attempts)"
    return failure + share
