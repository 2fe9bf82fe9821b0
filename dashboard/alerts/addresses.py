"""The URLs in ALERT_URLS, and the digests by which the database knows them."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache

from django.conf import settings

# A URL may hold spaces and commas of its own, so it ends only where another begins, however
# badly that is typed. Left on the end of the first, its secrets would go to the wrong host.
SEPARATOR = re.compile(r"[\s,;]+(?=[\w+-]+ ?(?:[:;] ?/|//))|\s+(?=[a-z]+:\S+@)", re.IGNORECASE)
PASSWORD = re.compile(r"^([^/:]*):[^/]*@")
# These say how to send, and never to whom.
SENDING_OPTIONS = {
    *("pass", "password", "+authorization", "verify", "mode", "cto", "rto", "retry", "wait"),
    *("redirect", "optional", "format", "overflow", "emojis", "image", "priority", "severity"),
}


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    key: str  # of where it leads, so a corrected password keeps its queue
    fingerprint: str  # of the whole URL


def configured() -> list[Address]:
    """One for each channel, however many times it is listed."""
    return list({address.key: address for address in listed()}.values())


def listed() -> list[Address]:
    return _parse(settings.ALERT_URLS)


@cache
def _parse(setting: str) -> list[Address]:
    urls = [url for url in SEPARATOR.split(setting.strip(",; \t\r\n")) if url]
    destinations = {_whole(url): _destination(url) for url in urls}
    sharing = Counter(destinations.values())
    addresses = []
    for url in urls:
        whole = _whole(url)
        # Where two differ only by password, it may be the password that says who hears.
        name = destinations[whole] if sharing[destinations[whole]] == 1 else whole
        addresses.append(Address(url, _digest(name), _digest(whole)))
    return addresses


def _whole(url: str) -> str:
    scheme, place, options = _split(url)
    return f"{scheme}://{place}?{'&'.join(options)}"


def _destination(url: str) -> str:
    scheme, place, options = _split(url)
    place = PASSWORD.sub(r"\1@", place)
    kept = [each for each in options if each.partition("=")[0].lower() not in SENDING_OPTIONS]
    return f"{scheme}://{place}?{'&'.join(kept)}"


def _split(url: str) -> tuple[str, str, list[str]]:
    """Not `urlsplit`, which would take a #channel for a fragment and refuses some tokens."""
    scheme, _, rest = url.partition("://")
    place, _, query = rest.partition("?")
    return scheme.lower(), place.rstrip("/"), sorted(filter(None, query.split("&")))


@cache
def _digest(text: str) -> str:
    """A password hash, since a URL holds one. It takes no key, so rotating keys changes nothing."""
    data = text.encode(errors="backslashreplace")
    return hashlib.scrypt(data, salt=b"waybill.alerts", n=2**14, r=8, p=1, dklen=16).hex()
