"""A person's browser, behind a load balancer: each request goes to any web process that is up."""

import random
import time
from dataclasses import dataclass
from html.parser import HTMLParser

import httpx

from tests.support.world import words

PATIENCE_SECONDS = 60


class SetbackError(Exception):
    """The person did not get the page that they wanted, and would try again."""


@dataclass(frozen=True)
class Answer:
    path: str
    status: int
    began: float
    ended: float

    @property
    def seconds(self):
        return self.ended - self.began


class Balancer(httpx.HTTPTransport):
    def __init__(self, installation, answers):
        # No connection is kept, so that each request chooses afresh.
        super().__init__(verify=False, limits=httpx.Limits(max_keepalive_connections=0))
        self.installation, self.answers = installation, answers

    def handle_request(self, request):
        if request.url.port != self.installation.port:
            return super().handle_request(request)
        webs = self.installation.webs
        for web in random.sample(webs, len(webs)):
            url, began = request.url.copy_with(port=web.port), time.time()
            passed_on = httpx.Request(
                request.method,
                url,
                headers=request.headers,
                stream=request.stream,
                extensions=request.extensions,
            )
            try:
                response = super().handle_request(passed_on)
            except httpx.ConnectError:
                continue
            response.read()
            self.answers.append(Answer(url.path, response.status_code, began, time.time()))
            return response
        raise httpx.ConnectError("No web process is up.")


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response, self.path, self.html = response, response.url.path, response.text
        self._forms, self._fields = {}, {}

    @property
    def words(self):
        return words(self.response)

    def form(self, ending=""):
        """The address and hidden fields of the form whose action ends so, if there is one."""
        if not self._forms:
            self.feed(self.html)
        for action, fields in self._forms.items():
            if action.endswith(ending) if ending else not action:
                return self.response.url.join(action), fields
        return None

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        if tag == "form":
            self._fields = {}
            if given.get("method") == "post":
                self._forms[given.get("action", "")] = self._fields
        elif tag == "input" and given.get("type") == "hidden":
            self._fields[given["name"]] = given.get("value", "")


class Browser:
    """Signs in and steps up at the provider's own page, whenever it is sent there."""

    def __init__(self, installation, person, answers):
        self.person, self.provider = person, installation.sandbox.issuer
        self.http = httpx.Client(
            base_url=installation.url,
            transport=Balancer(installation, answers),
            timeout=PATIENCE_SECONDS,
            follow_redirects=True,
            trust_env=False,
        )
        self.step_ups = 0

    def open(self, url, **query):
        return self._go("GET", url, params=query or None)

    def poll(self, url, stamp):
        return self._go("GET", url, headers={"HX-Request": "true", "Waybill-Stamp": stamp})

    def submit(self, page, ending="", **typed):
        form = page.form(ending)
        if form is None:
            raise SetbackError(f"{page.path} has no form {ending!r}: {page.words[-600:]}")
        url, hidden = form
        return self._go("POST", url, data=hidden | typed)

    def _go(self, method, url, **parts):
        try:
            response = self.http.request(method, url, **parts)
            if response.is_success and str(response.url).startswith(self.provider):
                self.step_ups += "Step up" in response.text
                response = self.http.post(response.url, data={"person": self.person})
        except httpx.TransportError as error:
            raise SetbackError(f"{method} {url}: {error!r}") from None
        if not response.is_success:
            said = words(response)[-400:]
            raise SetbackError(f"{method} {response.url.path}: {response.status_code} {said}")
        return Page(response)
