"""Whatever a browser sends, both web servers refuse it or deal with it in 2 GB of memory."""

import http.client
from contextlib import closing

import pytest

from deliveries.receipts import limits
from tests.faults.harness.browser import Browser
from tests.faults.harness.installation import Installation
from tests.faults.harness.services import lasting_port
from tests.load.memory import MEGABYTE, cap
from tests.support.world import ENDPOINT, words

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("request limits")]

HEADER = b"event_id,sequence\n"
INBOX = HEADER + b"evt_1,1\n"
ROOM = limits.MAX_BYTES - MEGABYTE


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    with Installation.prepare(tmp_path_factory.mktemp("limits"), [ENDPOINT]) as installation:
        installation.start_on_sqlite(preexec_fn=cap(2048))
        gunicorn = installation.gunicorn("gunicorn", lasting_port(), preexec_fn=cap(2048))
        gunicorn.wait_until_ready()
        yield installation
        assert not any("MemoryError" in log for log in installation.logs().values())


@pytest.fixture(params=["serve", "gunicorn"])
def server(request, installation):
    [server] = installation.webs = [s for s in installation.services if s.name == request.param]
    return server


@pytest.fixture
def browser(installation, server):
    browser = Browser(installation, "support", [])
    browser.open("/reconcile/")
    yield browser
    assert browser.open("/").path == "/"


def status_of(server, browser, method, target, **headers):
    """Sends no body, so an answer proves that the server did not wait for one."""
    cookies = "; ".join(f"{name}={value}" for name, value in browser.http.cookies.items())
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection:
        connection.request(method, target, headers={"Cookie": cookies, **headers})
        return connection.getresponse().status


def form(browser, **files):
    fields = {"csrfmiddlewaretoken": browser.http.cookies["waybill_csrf"], "endpoint": ENDPOINT}
    return {"data": fields, "files": files}


def worst_within_the_limits():
    return (b"[" + b"{}," * (limits.MAX_VALUES // 2 - 9) + b"0]").ljust(ROOM)


@pytest.mark.parametrize(
    "query",
    ["q=" + "x" * 300_000, "q=" + "x" * 4001, "a&" * 4001],
    ids=["bytes", "search text", "fields"],
)
def test_a_query_string_past_a_limit(server, browser, query):
    assert status_of(server, browser, "GET", f"/search/?{query}") in (400, 414, 431)


def test_brackets_in_a_query_string_nest_nothing(server, browser):
    assert status_of(server, browser, "GET", f"/deliveries/?status{'[a]' * 1000}=failed") == 200


@pytest.mark.parametrize("url", ["/reconcile/", "/language/"])
def test_a_huge_upload_is_refused_before_it_is_sent(server, browser, url):
    headers = {"Content-Type": "multipart/form-data; boundary=x", "Content-Length": str(2**32)}
    assert status_of(server, browser, "POST", url, **headers) == 413


@pytest.mark.parametrize("server", ["serve"], indirect=True)
@pytest.mark.parametrize("piece", [None, 1000], ids=["with a length", "chunked"])
def test_a_large_upload_arrives_whole(browser, piece):
    rows = b"".join(b"evt_%d,%d,%s\n" % (n, n, b"x" * 1000) for n in range(1, 4001))
    inbox = b"event_id,sequence,note\n" + rows
    request = browser.http.build_request("POST", "/reconcile/", **form(browser, inbox=inbox))
    body = request.read()
    content = (body[at : at + piece] for at in range(0, len(body), piece)) if piece else body
    kind = {"Content-Type": request.headers["Content-Type"]}
    response = browser.http.post("/reconcile/", content=content, headers=kind, timeout=120)
    assert "4,000 events, sequences 1 to 4000" in words(response)


@pytest.mark.parametrize(
    ("files", "refusal"),
    [
        (lambda: {"inbox": HEADER + b"\n" * ROOM}, "lines"),
        (lambda: {"inbox": HEADER + b"," * ROOM}, "Line 2 of the inbox export"),
        (lambda: {"inbox": INBOX, "events": b"[" + b"[]," * (ROOM // 3) + b"0]"}, "values"),
        (lambda: {"inbox": INBOX, "events": worst_within_the_limits()}, "must list events"),
        (lambda: {"inbox": INBOX, "events": b"[" * MEGABYTE}, "is not JSON"),
    ],
    ids=["lines", "cells", "tiny values", "just within", "deep"],
)
def test_an_upload_that_would_swell_in_memory(browser, files, refusal):
    response = browser.http.post("/reconcile/", **form(browser, **files()), timeout=120)
    assert response.status_code == 400
    assert refusal in " ".join(words(response).split("The endpoint whose inbox it is")[1:])
