import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest
from requests.adapters import HTTPAdapter


class Call(NamedTuple):
    path: str
    text: str
    headers: dict

    @property
    def json(self):
        return json.loads(self.text)


class Service(ThreadingHTTPServer):
    """Keeps the requests that it accepts, and answers with the status that the test chooses."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ServiceHandler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.calls = []
        self.refused = []
        self.status = lambda call: 200

    def titles(self, path="/"):
        return [call.json["title"] for call in self.calls if call.path == path]


class ServiceHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        call = Call(urlsplit(self.path).path, text, dict(self.headers))
        status = self.server.status(call)
        (self.server.calls if status < 300 else self.server.refused).append(call)
        self.send_response(status)
        self.end_headers()
        # A refusal quotes the request, secrets and all.
        answer = {"requestId": f"id-{len(self.server.calls)}"} if status < 300 else call.headers
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def service(monkeypatch):
    """Stands in for every service with a fixed host, so that no request leaves this machine."""
    send = HTTPAdapter.send

    def send_here(adapter, request, **options):
        if urlsplit(request.url).hostname != "127.0.0.1":
            request.url = f"http://{server.address}{request.path_url}"
        return send(adapter, request, **options | {"proxies": {}})

    with Service() as server:
        monkeypatch.setattr(HTTPAdapter, "send", send_here)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
