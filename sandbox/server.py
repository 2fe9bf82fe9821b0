import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from waitress.server import create_server

from sandbox.demo.live import LiveRuntime
from sandbox.keys import load_keys
from sandbox.runtime import BareRuntime, Runtime, StillRuntime
from sandbox.settings import django_settings

# Hung requests and late handlers each hold a thread.
THREADS = 48
# Else moving the clock would make waitress close every kept-alive connection as idle.
NEVER_SECONDS = 10**10


@contextmanager
def running(
    listener: socket.socket, folder: Path, waybill_url: str, *, demo: bool, real_time: bool = False
) -> Iterator[str]:
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    keys = load_keys(folder)
    os.environ.pop("DJANGO_SETTINGS_MODULE", None)
    settings.configure(**django_settings(folder, keys, url))
    application = get_wsgi_application()

    from sandbox.provider import client  # its models need the settings

    client.install(keys.client_secret, waybill_url)
    kind = LiveRuntime if demo else BareRuntime if real_time else StillRuntime
    runtime = Runtime.current = kind(folder, keys, url, waybill_url)
    server = create_server(
        application,
        sockets=[listener],
        threads=THREADS,
        connection_limit=500,
        channel_timeout=NEVER_SECONDS,
        asyncore_use_poll=True,
    )
    runtime.start()
    threading.Thread(target=server.run, daemon=True).start()
    try:
        yield url
    finally:
        # A parent often closes stdin and then signals, which must not cut the saving short.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        runtime.stop()
