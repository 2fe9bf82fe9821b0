import errno
import os
import signal
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from wsgiref.types import StartResponse, WSGIEnvironment

import django
from cheroot import wsgi
from django.conf import settings
from django.core.wsgi import get_wsgi_application

from sandbox.demo.live import LiveRuntime
from sandbox.faults.effects import Hangup
from sandbox.keys import load_keys
from sandbox.runtime import BareRuntime, Runtime, StillRuntime
from sandbox.settings import django_settings

# Hung requests and late handlers each hold a thread.
THREADS = 48
IDLE_TIMEOUT = 3600


class _Server(wsgi.Server):
    def __init__(self, listener: socket.socket) -> None:
        super().__init__(
            listener.getsockname(),
            self.respond,
            numthreads=THREADS,
            request_queue_size=socket.SOMAXCONN,
            timeout=IDLE_TIMEOUT,
        )
        self.listener = listener
        self.django = get_wsgi_application()

    def bind(self, family: int, type: int, proto: int = 0) -> socket.socket:  # noqa: A002
        """Uses the listener, which was bound early because the settings need its port."""
        self.listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = self.listener
        return self.listener

    def respond(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        response = self.django(environ, start_response)
        if isinstance(response, Hangup):
            response.close()
            raise ConnectionResetError(errno.ECONNRESET, "The sandbox hung up.")
        return response


@contextmanager
def running(
    listener: socket.socket, folder: Path, waybill_url: str, *, demo: bool, real_time: bool = False
) -> Iterator[str]:
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    keys = load_keys(folder)
    os.environ.pop("DJANGO_SETTINGS_MODULE", None)
    settings.configure(**django_settings(folder, keys, url))
    django.setup()

    from sandbox.provider import client  # its models need the settings

    client.install(keys.client_secret, waybill_url)
    kind = LiveRuntime if demo else BareRuntime if real_time else StillRuntime
    runtime = Runtime.current = kind(folder, keys, url, waybill_url)
    server = _Server(listener)
    # Cheroot finds idle connections by the clock, so moving a still clock would close them all.
    server.keep_alive_conn_limit = 0 if kind is StillRuntime else THREADS
    runtime.start()
    threading.Thread(target=server.start, daemon=True).start()
    try:
        yield url
    finally:
        # A parent often closes stdin and then signals, which must not cut the saving short.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        runtime.stop()
