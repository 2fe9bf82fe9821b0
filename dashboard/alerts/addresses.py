"""The URLs in ALERT_URLS, and the digests that stand for them in the database."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache

from django.conf import settings

# A URL may contain spaces and commas, so it ends only where the next URL begins. A mistyped URL
# must be split off too, or its secrets would be sent to the previous URL's host.
SEPARATOR = re.compile(r"[\s,;]+(?=[\w+-]+ ?(?:[:;] ?/|//))|\s+(?=[a-z]+:\S+@)", re.IGNORECASE)
PASSWORD = re.compile(r"^([^/:]*):[^/]*@")
# URL options that change how an alert is sent, but not who receives it.
SENDING_OPTIONS = {
    *("pass", "password", "+authorization", "verify", "mode", "cto", "rto", "retry", "wait"),
    *("redirect", "optional", "format", "overflow", "emojis", "image", "priority", "severity"),
}


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    key: str  # a digest of the destination, so correcting a password keeps the queue
    fingerprint: str  # a digest of the whole URL


def configured() -> list[Address]:
    """Returns one address for each channel, however many times its URL is listed."""
    return list({address.key: address for address in listed()}.values())


def listed() -> list[Address]:
    """Returns every URL in ALERT_URLS in order, repeats included."""
    return _parse(settings.ALERT_URLS)


@cache
def _parse(setting: str) -> list[Address]:
    urls = [url for url in SEPARATOR.split(setting.strip(",; \t\r\n")) if url]
    destinations = {_normalized(url): _destination(url) for url in urls}
    uses = Counter(destinations.values())
    addresses = []
    for url in urls:
        normalized = _normalized(url)
        # If two URLs differ only by password, the password may be what selects the recipient.
        identity = normalized if uses[_destination(url)] > 1 else _destination(url)
        addresses.append(Address(url, _digest(identity), _digest(normalized)))
    return addresses


def _normalized(url: str) -> str:
    scheme, location, options = _split(url)
    return f"{scheme}://{location}?{'&'.join(options)}"


def _destination(url: str) -> str:
    """Returns the URL without its password and SENDING_OPTIONS."""
    scheme, location, options = _split(url)
    location = PASSWORD.sub(r"\1@", location)
    kept = [each for each in options if each.partition("=")[0].lower() not in SENDING_OPTIONS]
    return f"{scheme}://{location}?{'&'.join(kept)}"


def _split(url: str) -> tuple[str, str, list[str]]:
    """Replaces `urlsplit`, which takes a #channel for a fragment and refuses some tokens."""
    scheme, _, rest = url.partition("://")
    location, _, query = rest.partition("?")
    return scheme.lower(), location.rstrip("/"), sorted(filter(None, query.split("&")))


@cache
def _digest(text: str) -> str:
    """Uses a password hash, since URLs hold passwords. Key rotation does not affect it."""
    data = text.encode(errors="backslashreplace")
    return hashlib.scrypt(data, salt=b"waybill.alerts", n=2**14, r=8, p=1, dklen=16).hex()
