"""Why an attempt failed, and what usually mends that."""

import re

from django.db import models
from django.utils.translation import gettext_lazy as _


class Cause(models.TextChoices):
    REDIRECT = "redirect", _("Redirect")
    TIMEOUT = "timeout", _("Timeout")
    TLS = "tls", _("TLS error")
    DNS = "dns", _("DNS error")
    CONNECTION = "connection", _("No connection")
    SIGNATURE = "signature", _("Likely signature rejection")
    GONE = "gone", _("410 Gone")
    THROTTLED = "throttled", _("429 Too Many Requests")
    UNCOUNTED = "uncounted", _("A 2xx that doesn't count")
    CLIENT_ERROR = "client_error", _("Other 4xx")
    SERVER_ERROR = "server_error", _("5xx")
    UNKNOWN = "unknown", _("No reason given")


FIXES = {
    Cause.REDIRECT: _(
        "Redirects are not followed. Register the final address with the gateway: look for a "
        "missing slash, http for https, or a sign-in page in front of the handler."
    ),
    Cause.TIMEOUT: _(
        "The handler took too long, and may have done the work anyway. It should verify, queue "
        "and answer within 3 seconds."
    ),
    Cause.TLS: _("Renew the certificate, and check its host name and intermediate chain."),
    Cause.DNS: _("The host name does not resolve. Check its DNS records and the domain's renewal."),
    Cause.CONNECTION: _(
        "The connection could not be made, or broke. Check that the server is up and that the "
        "firewall lets the gateway in."
    ),
    Cause.SIGNATURE: _(
        "The handler seems to refuse the signature. Check that it has the gateway's current key, "
        "verifies the raw bytes and has the right time."
    ),
    Cause.GONE: _(
        "A 410 ends a delivery for good. Restore the route, then resend: nothing will retry these."
    ),
    Cause.THROTTLED: _(
        "Exempt the gateway from the rate limit. It keeps its own schedule, whatever Retry-After "
        "says."
    ),
    Cause.UNCOUNTED: _("Only 200, 201, 202 and 204 count as success. Answer with one of those."),
    Cause.CLIENT_ERROR: _(
        "The handler turns the request away. Check its route, its CSRF protection and its size "
        "limit, and that a duplicate gets a 200."
    ),
    Cause.SERVER_ERROR: _("The handler or its proxy is failing. Read its log at these times."),
    Cause.UNKNOWN: _("The gateway gave no reason that we know. Quote a delivery id to it."),
}

# The gateway does not list its error codes, so a code is classified by the words in it.
_TIMEOUT = r"time ?d? ?out"
_CONNECTING = r"conn(ect(ion|ing)?)?"
# These steps come before any request is sent.
_BEFORE_SENDING = re.compile(
    r"handshake|dns|resol|lookup|nxdomain|refused|unreach|no ?route|\bcert|\bdial"
)
# These steps come after the request is sent, so the handler may have received it.
_AFTER_SENDING = re.compile(
    r"\b(read|write|writing|reading|recv|receive|send|response|reply|header|body|idle)"
    r"|first ?byte|reset|closed|abort|pipe|\beof\b|hang ?up"
)
# These mean that no connection was made.
_NOT_CONNECTED = re.compile(
    rf"({_CONNECTING}|\bopen)( attempt| was| has)? ?{_TIMEOUT}"
    rf"|{_TIMEOUT} ?(on |while |during |trying to |waiting for )?{_CONNECTING}\b"
    r"|\bconnect ?(fail|err)|(not|n t|unable to|failed to) connect"
)
# The first match wins.
_ERROR_WORDS = {
    Cause.TLS: re.compile(r"tls|ssl|cert"),
    Cause.DNS: re.compile(r"dns|resol|nxdomain|lookup"),
    Cause.CONNECTION: re.compile(
        rf"conn|refused|reset|unreach|no ?route|handshake|pipe|\beof\b|\b(dial|open) {_TIMEOUT}"
    ),
    Cause.TIMEOUT: re.compile(_TIMEOUT),
}
_SIGNATURE_WORDS = re.compile("signature|ลายเซ็น", re.IGNORECASE)
_BY_STATUS = {401: Cause.SIGNATURE, 403: Cause.SIGNATURE, 410: Cause.GONE, 429: Cause.THROTTLED}
_BY_CLASS = {2: Cause.UNCOUNTED, 3: Cause.REDIRECT, 4: Cause.CLIENT_ERROR, 5: Cause.SERVER_ERROR}


def may_have_run(cause: str, error: str) -> bool:
    """Returns whether the request may have reached the handler, whose answer was then lost."""
    words = _words(error)
    if cause not in _ERROR_WORDS or _BEFORE_SENDING.search(words):
        return False
    if _AFTER_SENDING.search(words):
        return True
    return cause in (Cause.TIMEOUT, Cause.CONNECTION) and not _NOT_CONNECTED.search(words)


def cause_of(*, error: str, status: int | None, excerpt: str) -> Cause:
    """Classifies a failed attempt. If it has both a status and an error, the error decides."""
    words = _words(error)
    for cause, pattern in _ERROR_WORDS.items():
        if pattern.search(words):
            return cause
    cause = _BY_STATUS.get(status or 0) or _BY_CLASS.get((status or 0) // 100, Cause.UNKNOWN)
    if cause is Cause.CLIENT_ERROR and _SIGNATURE_WORDS.search(excerpt):
        return Cause.SIGNATURE
    return cause


def _words(error: str) -> str:
    """Splits an error code into lower-case words: `ConnectTimeout` gives `connect timeout`."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", error).lower()
