import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Peer(ThreadingHTTPServer):
    """An HTTP server that keeps what it is sent, and answers as the test says."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), PeerHandler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.calls = []
        self.answer = lambda call: (200, {}, [b"{}"])


class PeerHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls.append(self)
        status, headers, chunks = self.server.answer(self)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        try:
            self.wfile.writelines(chunks)
        except ConnectionError:
            return

    def do_POST(self):
        self.do_GET()

    def log_message(self, *args):
        pass


@pytest.fixture
def peer():
    with Peer() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
