"""Whatever the gateway answers, `waybill sync` says what is wrong with it in 400 MB of memory."""

import gzip
import json
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gateway import parsing
from gateway.transport import MAX_REPLY_BYTES
from tests.load.memory import MEGABYTE, cap
from tests.support.world import WAYBILL, environment

TOO_LARGE, NO_PAGE = "too large to read", "not a page of records"


def page(records):
    return b'{"has_more": false, "data": [' + records + b"]}"


def packed_zeros():
    return gzip.compress(bytes(512 * MEGABYTE), compresslevel=1)


def nested(levels):
    return b"[" * levels + b"]" * levels


REPLIES = {
    "a gigabyte": (lambda: [b" " * MEGABYTE] * 1024, "", TOO_LARGE),
    "gzip": (lambda: [packed_zeros()], "gzip", TOO_LARGE),
    "gzip twice": (lambda: [gzip.compress(packed_zeros())], "gzip, gzip", NO_PAGE),
    "tiny values": (lambda: [page(b"[]," * (MAX_REPLY_BYTES // 3 - 99) + b"0")], "", TOO_LARGE),
    "many records": (lambda: [page(b"0," * parsing.MAX_RECORDS + b"0")], "", TOO_LARGE),
    "deep": (lambda: [page(nested(parsing.MAX_LEVELS))], "", NO_PAGE),
    "deeper than the parser goes": (lambda: [page(nested(200_000))], "", NO_PAGE),
}


@contextmanager
def gateway(chunks, encoding):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200)
            if encoding:
                self.send_header("Content-Encoding", encoding)
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.writelines(chunks)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def sync(chunks, encoding):
    with gateway(chunks, encoding) as url:
        return subprocess.run(
            [*WAYBILL, "sync", "deliveries"],
            env=environment(GATEWAY_URL=url, BO_OIDC_ACCESS_TOKEN="a-token"),
            preexec_fn=cap(400),
            capture_output=True,
            text=True,
            timeout=120,
        )


@pytest.mark.slow
@pytest.mark.parametrize(("chunks", "encoding", "refusal"), REPLIES.values(), ids=REPLIES)
def test_a_reply_past_a_limit_is_refused(transactional_db, chunks, encoding, refusal):
    done = sync(chunks(), encoding)
    assert done.returncode == 1
    assert refusal in " ".join(done.stderr.split())
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_a_packed_reply_just_within_the_limits_is_read(transactional_db):
    filler = [{"a": {"b": "c" * 50}}] * (parsing.MAX_VALUES // 3 - 100)
    reply = {"has_more": False, "data": [], "filler": filler, "deep": json.loads(nested(190))}
    done = sync([gzip.compress(json.dumps(reply).encode())], "gzip")
    assert done.returncode == 0, done.stderr
