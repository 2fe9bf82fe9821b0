"""The web server of `waybill serve`.

Cheroot gives each connection a thread, and streams a request's body to the application. So an
inbox export is parsed as it arrives, and is never whole in memory or on the disk.
"""

import errno
import io
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from multiprocessing.pool import ThreadPool
from urllib.parse import unquote
from wsgiref.types import StartResponse, WSGIEnvironment

from cheroot import wsgi
from cheroot.server import KnownLengthRFile
from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.core.wsgi import get_wsgi_application
from django.db import Error, close_old_connections, connections
from django.http import parse_cookie
from django.urls import reverse

from accounts.models import Person
from accounts.roles import Ability
from deliveries.receipts import limits

MAX_CONNECTIONS = 100
MAX_HEADER_BYTES = 256 * 1024
# A little more than the page accepts, so that a near miss is told why in the page's own words.
MAX_UPLOAD_BYTES = limits.MAX_BYTES + 16 * limits.MEGABYTE
IDLE_TIMEOUT = 120
SHUTDOWN_TIMEOUT = 5
REFUSAL = (
    b"Nothing was read. A body this large, or with no Content-Length, is taken only as an upload "
    b"from support or a lead. If your session has ended, go back, reload to sign in, and try again."
)

logger = logging.getLogger(__name__)


@contextmanager
def running(listener: socket.socket) -> Iterator[threading.Thread]:
    """Serves pages from a background thread, which it yields."""
    server = _Server(listener)
    # Cheroot's threads inherit `daemon`, so a long request can't keep the process from ending.
    thread = threading.Thread(target=server.start, name="web", daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        stopper = threading.Thread(target=server.stop, daemon=True)
        stopper.start()
        stopper.join(SHUTDOWN_TIMEOUT)


class _Server(wsgi.Server):
    max_request_header_size = MAX_HEADER_BYTES
    max_request_body_size = MAX_UPLOAD_BYTES
    keep_alive_conn_limit = MAX_CONNECTIONS

    def __init__(self, listener: socket.socket) -> None:
        super().__init__(
            listener.getsockname(),
            _Application(),
            server_name="Waybill",
            numthreads=MAX_CONNECTIONS,
            accepted_queue_size=MAX_CONNECTIONS,
            request_queue_size=socket.SOMAXCONN,
            timeout=IDLE_TIMEOUT,
            shutdown_timeout=1,
        )
        self.listener = listener

    def bind(self, family: int, type: int, proto: int = 0) -> socket.socket:  # noqa: A002
        """Uses the listener, which was bound early because BASE_URL may need its port."""
        self.listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = self.listener
        return self.listener

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        logger.log(level, msg, exc_info=traceback)


class _Application:
    """Runs Django in a pool of WEB_THREADS threads.

    An ordinary body is read whole first, so a slow sender occupies none of them. A large or
    chunked body is accepted only as an upload, from a person who may make one.
    """

    def __init__(self) -> None:
        self.django = get_wsgi_application()
        self.pool = ThreadPool(settings.WEB_THREADS)  # each thread keeps a database connection

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterator[bytes]:
        body = environ["wsgi.input"]
        # Django needs a length for a chunked body too, and stops early at the body's end.
        length = body.remaining if isinstance(body, KnownLengthRFile) else limits.MAX_BYTES
        environ["CONTENT_LENGTH"] = str(length)
        # Cheroot's own PATH_INFO can't tell a quoted slash from the text "%2F".
        environ["PATH_INFO"] = unquote(environ["REQUEST_URI"].partition("?")[0], "latin-1")
        is_ordinary = 0 <= length <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if is_ordinary:
            environ["wsgi.input"] = io.BytesIO(body.read())
            if body.remaining:
                raise ConnectionResetError(errno.ECONNRESET, "The body was cut off.")
        elif length < 0 or not self.pool.apply(_may_upload, [environ]):
            start_response("413 Content Too Large", [("Content-Type", "text/plain")])
            yield REFUSAL
            return
        try:
            response = self.pool.apply(self.django, [environ, start_response])
            with closing(response):
                # Cheroot would read the rest of a refused upload into memory in one piece.
                while body.read(limits.CHUNK_BYTES):
                    pass
                if environ["REQUEST_METHOD"] != "HEAD":
                    yield from response
        finally:
            connections.close_all()  # a streamed export opens one in cheroot's thread


def _may_upload(environ: WSGIEnvironment) -> bool:
    """Reads the session without changing it. Django checks the session again."""
    if environ["PATH_INFO"] != reverse("reconcile"):
        return False
    cookies = parse_cookie(environ.get("HTTP_COOKIE", ""))
    session = SessionStore(cookies.get(settings.SESSION_COOKIE_NAME))
    close_old_connections()
    try:
        person = Person.objects.filter(pk=session.get(auth.SESSION_KEY, 0)).first()
        return person is not None and person.can(Ability.SEND)
    except Error:
        return False
