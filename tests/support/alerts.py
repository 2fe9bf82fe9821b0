"""Real receivers for alerts, as fixtures."""

import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller

from tests.support.programs import free_port
from tests.support.world import MINUTE


class Mailbox:
    def __init__(self):
        self.alerts = []

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.alerts.append((message["Subject"], message.get_body(["plain"]).get_content()))
        return "250 OK"


class Hook(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), HookHandler)
        self.alerts = []
        self.is_down = False

    @property
    def titles(self):
        return [title for title, _body in self.alerts]


class HookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.server.is_down:
            self.server.alerts.append((alert["title"], alert["message"]))
        self.send_response(503 if self.server.is_down else 200)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def hook(settings):
    """A real HTTP receiver, set as the only alert channel."""
    with Hook() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        settings.ALERT_URLS = f"json://127.0.0.1:{server.server_port}/"
        yield server
        server.shutdown()


@pytest.fixture
def mailbox(settings, hook):
    """A real SMTP server, as a second channel."""
    server = Controller(Mailbox(), hostname="127.0.0.1", port=free_port())
    server.start()
    settings.ALERT_URLS += (
        f" mailto://127.0.0.1:{server.port}?from=waybill@example.com&to=ops@example.com"
    )
    yield server.handler
    server.stop()


def send_test(world):
    """An admin presses the button, and the workers do a round."""
    admin = world.visitor("admin")
    admin.press(admin.get("/system/"), "Send a test alert")
    world.work()


def go_down(world, mode=500):
    world.sandbox.emit()
    world.work()
    world.advance(1)
    world.sandbox.handler(mode=mode)
    world.sandbox.emit(3)
    world.run(3 * MINUTE, every=MINUTE)


def recover(world):
    """Until the all-clear has been given."""
    world.sandbox.handler(mode="ok")
    world.sandbox.emit()
    world.run(90 * MINUTE, every=10 * MINUTE)
