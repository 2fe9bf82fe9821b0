"""Waybill and the sandbox on one clock, with a fixed cast of people."""

import io
import os
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from html import unescape
from threading import Barrier

import httpx
from django.conf import settings
from django.core.management import call_command
from django.db import connection, connections
from django.test import Client
from django.utils import timezone
from django.utils.html import strip_tags

from accounts import credentials, people, step_up
from accounts.models import SYSTEM, Credential
from accounts.sign_in import provider
from config.celery import app
from dashboard.tasks import send_alerts
from deliveries import tasks
from deliveries.commands import resends
from deliveries.health.rules import assess
from deliveries.models import Delivery, Endpoint
from tests.support.forms import form_with
from tests.support.programs import WAYBILL

START = datetime(2026, 8, 21, 3, tzinfo=UTC)  # 10:00 in Bangkok
ENDPOINT = "whep_A"
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


class World:
    def __init__(self, sandbox, clock):
        self.sandbox = sandbox
        self.clock = clock
        self.cast = {each["key"]: each for each in sandbox.info()["people"]}

    @property
    def endpoint(self):
        return Endpoint.objects.configured()[0]

    @property
    def health(self):
        return assess(self.endpoint.facts, timezone.now())

    def advance(self, delta):
        """Both clocks move. The gateway works; Waybill does not."""
        self.clock.move_to(self.sandbox.advance(delta))

    def work(self):
        """One round of everything that beat schedules."""
        app.conf.update(task_always_eager=True, task_eager_propagates=True)
        try:
            tasks.start_due_passes()
            tasks.watch_endpoints()
            tasks.advance_replays()
            tasks.sweep_commands()
            send_alerts()
        finally:
            app.conf.update(task_always_eager=False)

    def run(self, length, every=timedelta(seconds=10), until=lambda: False):
        """Time passes with Waybill at work."""
        end = timezone.now() + length
        while timezone.now() < end and not until():
            self.advance(min(every, end - timezone.now()))
            self.work()

    def command(self, *arguments):
        out = io.StringIO()
        call_command(*arguments, stdout=out, stderr=io.StringIO())
        return out.getvalue()

    def sync(self, *arguments):
        return self.command("sync", *arguments)

    def person(self, key):
        """Signed in, with the roles that the sandbox gives them."""
        who = self.cast[key]
        person = people.update_or_create_person({"sub": who["subject"], **who})
        for role in who["roles"]:
            people.grant(SYSTEM, person, role)
        credentials.store(person, Credential.Kind.SIGN_IN, self._tokens(key))
        return person

    def step_up(self, person):
        key = next(key for key, who in self.cast.items() if who["subject"] == person.subject)
        tokens = self._tokens(key, step_up=True)
        step_up.accept(person, tokens, provider.verify(tokens.id_token), asked_at=timezone.now())
        return person

    def stepped_up(self, key):
        return self.step_up(self.person(key))

    def connect_mirror(self):
        who = self.cast["admin"]
        operator = people.update_or_create_person({"sub": who["subject"], **who})
        credentials.store_for_mirror(operator, self._tokens("admin"))

    def visitor(self, key=None):
        """A test client, signed in without a visit to the provider."""
        client = Visitor(self)
        if key:
            client.key, client.person = key, self.person(key)
            client.force_login(client.person)
        return client

    def failed_delivery(self, event_type="deposit.settled"):
        """One whose 11 attempts are used up, and that would succeed now."""
        [event_id] = self.sandbox.emit(type=event_type, poison=500)
        self.advance(103 * HOUR)
        self.sandbox.poison(event_id, None)
        self.sandbox.emit(type="deposit.under_review")
        self.sync("deliveries")
        return Delivery.objects.get(event_id=event_id, endpoint=ENDPOINT)

    def resend(self, person, *deliveries, **options):
        return resends.resend(person, deliveries, submission=uuid.uuid4(), **options)

    def _tokens(self, key, **options):
        return provider.read_tokens(self.sandbox.tokens(key, **options))


class Visitor(Client):
    """Goes through the provider's real pages when Waybill sends it there."""

    def __init__(self, world):
        super().__init__(headers={"Host": settings.BASE_URL.removeprefix("http://")})
        self.world = world
        self.key = None
        self.at_provider = httpx.Client(trust_env=False)

    def through_provider(self, response, **button):
        """Returns the callback's URL. Presses the visitor's own button unless told another."""
        url = response["Location"]
        while url.startswith("/"):
            url = self.get(url)["Location"]
        while not url.startswith(settings.BASE_URL):
            page = self.at_provider.get(url)
            if page.status_code == 200:
                page = self.at_provider.post(url, data=button or {"person": self.key})
            url = str(page.url.join(page.headers["Location"]))
        return url.removeprefix(settings.BASE_URL)

    def sign_in(self, key, page="/"):
        self.key = key
        return self.get(self.through_provider(self.get(page)), follow=True)

    def submit(self, url, data=None, **button):
        """Posts a form, steps up if asked to, and returns the page that it ends on."""
        return self.land(self.post(url, {"submission": uuid.uuid4(), **(data or {})}), **button)

    def press(self, page, label, **typed):
        """Submits a form of a page, with what it holds, and returns the page that it ends on."""
        return self.land(form_with(page, label).send(self, label, **typed))

    def land(self, response, **button):
        if response.status_code != 302:
            return response
        if response["Location"].startswith(self.world.sandbox.url):
            return self.get(self.through_provider(response, **button), follow=True)
        return self.get(response["Location"], follow=True)

    def read(self, url, **query):
        response = self.get(url, query or None)
        assert response.status_code == 200
        return words(response)


def words(response):
    """What a person would read on a page."""
    return " ".join(unescape(strip_tags(response.content.decode())).split())


def at_once(*jobs):
    """Runs each job in a thread of its own, all starting together. Gives results or errors."""
    start = Barrier(len(jobs))

    def run(job):
        start.wait()
        try:
            return job()
        except Exception as error:  # noqa: BLE001
            return error
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


def environment(**more):
    """For a child process that shares the test's database, keys and sandbox."""
    db = connection.settings_dict
    is_sqlite = connection.vendor == "sqlite"
    names = ["GATEWAY_URL", "OIDC_ISSUER", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET"]
    return {
        **os.environ,
        **{name: getattr(settings, name) for name in names},
        "DJANGO_SETTINGS_MODULE": "config.settings",
        "DATABASE_URL": f"sqlite:///{db['NAME']}"
        if is_sqlite
        else f"postgres://postgres@127.0.0.1:{db['PORT']}/{db['NAME']}",
        **{name: str(value) for name, value in more.items()},
    }


def waybill(*arguments, env, cwd=None):
    """The command, as a process."""
    return subprocess.run(
        [*WAYBILL, *map(str, arguments)],
        env=env,
        cwd=cwd or settings.DATA_DIR,
        capture_output=True,
        text=True,
        timeout=120,
    )
