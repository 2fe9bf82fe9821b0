"""The web server of `waybill serve`.

Waitress takes in a whole body before Django sees the request. So the limit that an inbox export
needs is given only to someone who may upload one, and the body is held compressed.
"""

import copy
import io
import socket
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.core.wsgi import get_wsgi_application
from django.db import Error, connections
from django.http import parse_cookie
from django.urls import reverse
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server

from accounts.models import Person
from accounts.roles import Ability
from deliveries.receipts import limits
from deliveries.receipts.held import CHUNK, HeldFile

# A little more than the page accepts, so that a near miss is told why in the page's own words.
MAX_UPLOAD_BYTES = limits.MAX_BYTES + 16 * limits.MEGABYTE


def web_server(listener: socket.socket) -> Any:
    too_large = settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1
    server: Any = create_server(
        get_wsgi_application(),
        sockets=[listener],
        threads=settings.WEB_THREADS,
        # Past `inbuf_overflow` a body goes to the disk, and an inbox export must never be there.
        inbuf_overflow=too_large,
        max_request_body_size=too_large,
        ident="Waybill",
        # A proxy's X-Forwarded-Proto must reach Django, which heeds it only behind https.
        clear_untrusted_proxy_headers=False,
    )
    server.channel_class = _Channel
    return server


class _HeldBody:
    """As much of a waitress buffer as a request's body needs."""

    def __init__(self) -> None:
        self._held = HeldFile()
        self._rest = bytearray()

    def __len__(self) -> int:
        return self._held.size + len(self._rest)

    def append(self, piece: bytes) -> None:
        self._rest += piece
        # A piece can be a single byte, which would swell if it were compressed alone.
        if len(self._rest) >= CHUNK:
            self._flush()

    def getfile(self) -> io.BufferedReader:
        self._flush()
        return io.BufferedReader(self._held)

    def close(self) -> None:
        self._held.close()

    def _flush(self) -> None:
        self._held.write(self._rest)
        self._rest.clear()


class _Parser(HTTPRequestParser):
    path: str
    body_rcv: Any

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        is_large = self.chunked or self.content_length >= self.adj.max_request_body_size
        is_upload = is_large and self.path == reverse("reconcile")
        if is_upload and _may_upload(parse_cookie(self.headers.get("COOKIE", ""))):
            self.adj = copy.copy(self.adj)
            self.adj.max_request_body_size = MAX_UPLOAD_BYTES
            self.body_rcv.buf = _HeldBody()


class _Channel(HTTPChannel):
    parser_class = _Parser


def _may_upload(cookies: dict[str, str]) -> bool:
    """Only reads, since nothing here can answer with a cookie. Django checks the session again."""
    try:
        pk = SessionStore(cookies.get(settings.SESSION_COOKIE_NAME)).get(auth.SESSION_KEY, 0)
        return any(person.can(Ability.SEND) for person in Person.objects.filter(pk=pk))
    except Error:
        return False
    finally:
        connections.close_all()  # this thread serves no request, so nothing else would
