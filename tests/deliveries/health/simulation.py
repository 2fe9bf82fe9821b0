"""A seeded story of an endpoint and of Waybill's own troubles, checked at every tick.

What is true comes from the story and the sandbox's clock. What Waybill says comes from its pages
and from a channel.
"""

import inspect
import random
import re
import sys
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from unittest import mock

from django.db import OperationalError

from accounts import credentials
from config.celery import app
from dashboard.tasks import send_alerts
from deliveries import passes, tasks
from deliveries.health import monitor
from tests.support import records
from tests.support.world import ENDPOINT, HOUR, MINUTE, words

PROMISE = 5 * MINUTE
RELAPSE_REST = 30 * MINUTE
PER_MINUTE = 4
KEY = f"deliveries:{ENDPOINT}"
ROOT = Path(__file__).parents[3]
OUR_CODE = tuple(str(ROOT / app) for app in ("gateway", "deliveries", "accounts", "auditlog"))
BLIND, SEEING = "Waybill can't see the gateway", "Waybill can see the gateway again"
DOWN, GONE, RECOVERED = "Wallet is down", "Wallet answered 410 Gone", "Wallet has recovered"
OUTAGE_TITLES = (DOWN, GONE)


class WorkerKilled(BaseException):
    pass


ERRORS = [ValueError, KeyError, OperationalError, MemoryError, StopIteration, OSError, WorkerKilled]


class Bug:
    """Raises on entering the nth function of a pass, and from then on whenever that one is."""

    def __init__(self, error, nth):
        self.error, self.left, self.code = error, nth, None

    def trace(self, frame, event, arg):
        code = frame.f_code
        if code.co_filename.startswith(OUR_CODE) and not code.co_flags & inspect.CO_GENERATOR:
            self.left -= 1
            if self.left == 0:
                self.code = code
            if code is self.code:
                raise self.error("a bug")


class Simulation:
    def __init__(self, world, hook, seed):
        self.world, self.sandbox, self.hook = world, world.sandbox, hook
        self.chance = random.Random(seed)
        self.now = self.read_at = self.sandbox.now()
        self.offset = timedelta()
        self.bug = self.visitor = self.trouble = None
        self.is_throttled = False
        self.down_since = self.unreadable_since = None
        self.failed_at = None  # the last tick at which the handler was broken
        self.attempts = self.rows = self.checks = 0
        self.heard = []  # the true time, title and text of each alert
        self.story = []

    @contextmanager
    def running(self):
        with ExitStack() as stack:
            stack.enter_context(mock.patch.object(passes, "read", self._read(passes.read)))
            looking = self._with_the_bug(monitor.watch_endpoint)
            stack.enter_context(mock.patch.object(monitor, "watch_endpoint", looking))
            stack.callback(app.conf.update, task_always_eager=False)
            app.conf.update(task_always_eager=True, task_eager_propagates=True)
            self.sandbox.emit(25)
            self.sandbox.traffic(per_minute=PER_MINUTE)
            self.tick(MINUTE)
            yield self

    # What the endpoint does

    def sound(self, minutes, troubles):
        self._tell("sound", minutes)
        self.sandbox.handler(mode="ok")
        self.down_since = None
        self._pass(minutes, troubles)

    def outage(self, minutes, troubles):
        mode = self.chance.choice([500, 502, 301, 410, 401, "timeout", "refused"])
        self._tell("down", mode, minutes)
        self.sandbox.handler(mode=mode)
        self.down_since = self.down_since or self.now
        self._pass(minutes, troubles)

    def unknown_statuses(self, minutes, troubles):
        self._tell("unknown statuses", minutes)
        self.sandbox.traffic(per_minute=0)
        self.unreadable_since = self.now
        self._pass(minutes, troubles)
        self.unreadable_since = None
        self.sandbox.traffic(per_minute=PER_MINUTE)

    def quiet(self, hours):
        self._end_trouble()
        self.sound(2, [])
        self._tell("quiet", hours)
        self.sandbox.traffic(per_minute=0)
        for _ in range(2):
            self.tick(hours * HOUR / 2)
        self.sandbox.traffic(per_minute=PER_MINUTE)

    def settle(self):
        """An hour of sound traffic ends everything."""
        self._end_trouble()
        self.sound(2, [])
        for minutes in (7, 7, 14, 30):
            self.tick(minutes * MINUTE)
        assert "Every endpoint is healthy" in self._page("/"), self._why()
        assert not self._is_blindness_known(), self._why()
        assert not self._is_incident_known(), self._why()

    # What befalls Waybill. Each gives the function that ends it.

    def wrong_clock(self):
        self.offset = self.chance.choice([7 * HOUR, 15 * MINUTE, 1.5 * MINUTE, 30 * HOUR])
        self.offset *= self.chance.choice([1, -1])
        self._tell("clock", self.offset.total_seconds())
        return lambda: setattr(self, "offset", timedelta())

    def future_row(self):
        ahead = self.chance.choice([7 * HOUR, 4 * MINUTE, 12 * MINUTE])
        failed = {"status": "failed", "response_status": 410}
        only_tried = {"created_at": records.stamp(self.now)}
        fields = self.chance.choice([{}, only_tried, failed if self.failed_at else {}])
        self._tell("future row", ahead, fields)
        self._put(self.now + ahead, **fields)
        return lambda: None

    def rate_limit(self):
        self.sandbox.fault("status", "/v1/", status=429, times=None, retry_after=20)
        return self.sandbox.clear_faults

    def tight_limit(self):
        self.sandbox.behave(reads_per_minute=self.chance.choice([4, 8]))
        self.is_throttled = True

        def end():
            self.sandbox.behave(reads_per_minute=None)
            self.is_throttled, self.read_at = False, self.now

        return end

    def refusal(self):
        self.sandbox.fault(
            "status", "/deliveries", status=self.chance.choice([404, 503]), times=None
        )
        return self.sandbox.clear_faults

    def disconnection(self):
        credentials.of_mirror().delete()
        return self.world.connect_mirror

    def crash(self):
        self.bug = bug = Bug(self.chance.choice(ERRORS), self.chance.randint(1, 900))

        def end():
            self._tell("the bug was", bug.error.__name__, bug.code and bug.code.co_qualname)
            self.bug = None

        return end

    # The passing of time

    def tick(self, length):
        self._fail_every_200th(length)
        self.now = self.sandbox.advance(length)
        self.world.clock.move_to(self.now + self.offset)
        if self.down_since:
            self.failed_at = self.now
        if self.unreadable_since:
            for _ in range(PER_MINUTE):
                self._put(self.now, status="retrying", response_status=500)
        for key in passes.due(self.now + self.offset):
            with suppress(WorkerKilled):
                tasks.read_feed(key)
        with suppress(WorkerKilled):
            tasks.watch_endpoints()
        send_alerts()
        news = [(self.now, *alert) for alert in self.hook.alerts[len(self.heard) :]]
        self.heard += news
        for _, title, text in news:
            self._tell("ALERT", title, text[:150])
            self._check_alert(title)
        self._check_promise()

    def _pass(self, minutes, troubles):
        end = self.now + minutes * MINUTE
        while self.now < end:
            if self.trouble and self.now >= self.trouble[0]:
                self._end_trouble()
            elif not self.trouble and troubles and self.chance.random() < 0.4:
                begin, lengths = self.chance.choice(troubles)
                self._tell(begin.__name__)
                self.trouble = (self.now + self.chance.choice(lengths) * MINUTE, begin())
                if begin != self.future_row and self.future_row in dict(troubles):
                    self.chance.choice([self.future_row, dict, dict])()
            self.tick(min(self.chance.choice([0.5, 1, 1]) * MINUTE, end - self.now))

    def _end_trouble(self):
        if self.trouble:
            self._tell("the trouble ends")
            self.trouble[1]()
            self.trouble = None

    def _fail_every_200th(self, length):
        before, self.attempts = self.attempts, self.attempts + PER_MINUTE * min(length / MINUTE, 50)
        if before // 200 != self.attempts // 200 and length < HOUR and not self.unreadable_since:
            [event_id] = self.sandbox.emit(poison=500)
            self.sandbox.poison(event_id, None)

    def _put(self, at, **fields):
        self.rows += 1
        self.sandbox.put(ENDPOINT, records.delivery(f"PUT{self.rows}", at, **fields))

    def _with_the_bug(self, function):
        def run(*args, **kwargs):
            if self.bug is None:
                return function(*args, **kwargs)
            earlier = sys.gettrace()
            sys.settrace(self.bug.trace)
            try:
                return function(*args, **kwargs)
            finally:
                sys.settrace(earlier)

        return run

    def _read(self, read):
        def run(key, **options):
            if key != KEY:
                return read(key, **options)
            outcome = self._with_the_bug(read)(key, **options)
            if outcome and not outcome.failure:
                self.read_at = self.now
            return outcome

        return run

    # The promise

    def _check_promise(self):
        is_down = self.down_since and self.now - self.down_since >= PROMISE
        is_unreadable = self.unreadable_since and self.now - self.unreadable_since >= PROMISE
        # Under a tight limit no pass may finish, and yet the data can be fresh.
        is_unread = self.now - self.read_at >= PROMISE and not self.is_throttled
        if not (is_down or is_unreadable or is_unread):
            return
        self.checks += 1
        for url in ("/", f"/endpoints/{ENDPOINT}/"):
            assert not re.search(r"\bhealthy\b", self._page(url), re.IGNORECASE), self._why()
        if self._is_blindness_known():
            return
        assert not is_unread, self._why()
        if is_down:
            assert self._is_outage_known(), self._why()
        if is_unreadable:
            # If retries are being delivered meanwhile, it is only degraded.
            assert self.now - self.sandbox.endpoint()["last_success_at"] < PROMISE, self._why()
            assert self._is_incident_known(), self._why()

    def _check_alert(self, title):
        if title in OUTAGE_TITLES:
            assert self.failed_at, self._why()
        if title == RECOVERED and "failing again now" not in self.heard[-1][2]:
            assert not self.down_since or self.now - self.down_since < PROMISE, self._why()
        relapses = self._relapses()
        if len(relapses) > 1:
            assert relapses[-1] - relapses[-2] >= RELAPSE_REST, self._why()

    def _is_blindness_known(self):
        return [title for _, title, _ in self.heard if title in (BLIND, SEEING)][-1:] == [BLIND]

    def _is_incident_known(self):
        opening = (DOWN, GONE, "Wallet is degraded")
        titles = [
            title
            for _, title, text in self.heard
            # A 410 that a success followed is news, and no incident.
            if title in (*opening, RECOVERED) and (title != GONE or "nothing since" in text)
        ]
        return titles[-1:] not in ([], [RECOVERED])

    def _is_outage_known(self):
        if any(at > self.down_since and title in OUTAGE_TITLES for at, title, _ in self.heard):
            return True
        return any(self.now - at < RELAPSE_REST + PROMISE for at in self._relapses())

    def _relapses(self):
        return [at for at, _, text in self.heard if "is failing again." in text]

    def _page(self, url):
        response = self.visitor and self.visitor.get(url)
        if not response or response.status_code != 200:  # a jump of the clock ends a session
            self.visitor = self.visitor or self.world.visitor("support")
            self.visitor.logout()
            self.visitor.force_login(self.visitor.person)
            response = self.visitor.get(url)
        assert response.status_code == 200
        return words(response)

    def _tell(self, *what):
        self.story.append(" ".join([f"{self.now:%H:%M:%S}", *map(str, what)]))

    def _why(self):
        return "\n".join([*self.story[-30:], f"{self.now:%H:%M:%S} {self.world.health}"])
