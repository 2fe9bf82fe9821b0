"""Fifty people keep pages open, search and leave notes, while the mirror reads a long history."""

import random
import re
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.faults.harness.browser import Browser, SetbackError
from tests.faults.harness.installation import Installation
from tests.support.world import ENDPOINT

PEOPLE = 50
POLL_SECONDS = 5  # as the pages do
SEARCH_CHANCE, NOTE_CHANCE, MOVE_CHANCE = 0.25, 0.05, 0.1
PAGES = [
    *("/", "/deliveries/", "/deliveries/?status=pending", f"/endpoints/{ENDPOINT}/"),
    *("/needs-action/", "/requests/", "/audit/", "/replays/"),
]
TEXTS = ["Bad Gateway", "deposit.settled", "ไม่พบบัญชี", "evt_NOSUCHEVENT0000000000000000"]
LONGEST_SECONDS = 900
STAMP = re.compile(r'data-stamp="([^"]*)"')
TROUBLE = re.compile(r".*(?:Traceback|\bERROR\b|database is locked|deadlock).*")


class Crowd:
    def __init__(self, installation, rows):
        self.installation, self.sandbox, self.rows = installation, installation.sandbox, rows
        self.answers, self.errors = [], []
        self.is_over = threading.Event()

    @classmethod
    def gather(cls, folder, database, rows, **settings):
        """Gives the errors and the figures."""
        with Installation.prepare(folder, [ENDPOINT], **settings) as installation:
            crowd = cls(installation, rows)
            crowd._write_history()
            getattr(installation, f"start_on_{database}")()
            figures = crowd._browse_during_the_backfill()
            logs = "\n".join(installation.logs().values())
            return crowd.errors + TROUBLE.findall(logs), figures

    def _write_history(self):
        sandbox = self.sandbox
        sandbox.load(count=self.rows, pending=self.rows // 100)
        sandbox.load_actions(self.rows // 20)
        sandbox.load_requests(self.rows // 20)
        sandbox.traffic(60)
        self.ids = [(row["id"], row["event_id"]) for row in sandbox.deliveries()]

    def _browse_during_the_backfill(self):
        admin = Browser(self.installation, "admin", [])
        with ThreadPoolExecutor(PEOPLE) as pool:
            browsers = list(pool.map(self._sign_in, range(PEOPLE)))
            admin.submit(admin.open("/system/"), "/system/connect/")
            self.answers.clear()
            began = time.monotonic()
            people = [pool.submit(self._browse, *each) for each in enumerate(browsers)]
            try:
                while "complete and fresh" not in admin.open("/system/").words:
                    assert time.monotonic() < began + LONGEST_SECONDS, "The backfill did not end."
                    time.sleep(2)
                seconds = time.monotonic() - began
            finally:
                self.is_over.set()
            for person in people:
                person.result()
        mirrored = {row["id"] for row in self.installation.export("deliveries")}
        self.errors += [f"not mirrored: {pk}" for pk, _ in self.ids if pk not in mirrored]
        return self._figures(seconds)

    def _sign_in(self, number):
        key = f"person{number}"
        who = {"subject": f"usr_{key}", "name": key, "email": f"{key}@example.com"}
        self.sandbox.person(key, roles=["lead"], **who)
        browser = Browser(self.installation, key, self.answers)
        browser.open("/")
        return browser

    def _browse(self, number, browser):
        chance, url, stamp = random.Random(number), PAGES[number % len(PAGES)], ""
        pause = chance.uniform(0, POLL_SECONDS)
        while not self.is_over.wait(pause):
            pause = POLL_SECONDS
            try:
                if chance.random() < MOVE_CHANCE:
                    url, stamp = chance.choice(PAGES), ""
                    page = browser.open(url)
                else:
                    page = browser.poll(url, stamp)
                stamp = next(iter(STAMP.findall(page.html)), stamp)
                if chance.random() < SEARCH_CHANCE:
                    browser.open("/search/", q=chance.choice([*TEXTS, *chance.choice(self.ids)]))
                if chance.random() < NOTE_CHANCE:
                    self._leave_a_note(browser)
            except SetbackError as error:
                self.errors.append(str(error))

    def _leave_a_note(self, browser):
        """A write, which on SQLite must find a gap between the backfill's own."""
        newest = browser.open("/search/", q=self.ids[-1][1])
        if newest.path.startswith("/events/"):
            browser.submit(newest, "/note/", text="The customer called about this.")

    def _figures(self, seconds):
        def times(answers):
            each = sorted(round(1000 * answer.seconds) for answer in answers) or [0]
            middle, late = statistics.median_low(each), each[len(each) * 95 // 100]
            return f"{len(answers)}, median {middle} ms, 95th {late} ms, slowest {each[-1]} ms"

        return {
            "deliveries": len(self.ids),
            "seconds of backfill": round(seconds),
            "requests": len(self.answers),
            "all": times(self.answers),
            "searches": times([each for each in self.answers if each.path == "/search/"]),
            "notes": times([each for each in self.answers if each.path.endswith("/note/")]),
            "errors": len(self.errors),
        }
