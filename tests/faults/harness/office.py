"""What the people do. They know only what pages tell them, and try again after a setback."""

import re
import threading
import uuid

from tests.faults.harness.browser import Browser, SetbackError

KEY = re.compile(r"Idempotency-Key ?([0-9a-f-]{36})")
MIRROR_IS_OFF = "The mirror is not connected."
PAUSE_SECONDS = 1.5


class ClosedError(Exception):
    pass


class Office:
    def __init__(self, installation):
        self.installation = installation
        self.closed = threading.Event()
        self.answers, self.browsers = [], []
        self.setbacks = {}
        self.promised = set()
        """The key of each resend that a page said was taken."""
        self.mirror_connections = 0

    def browser(self, person):
        self.browsers.append(browser := Browser(self.installation, person, self.answers))
        return browser

    def pause(self, seconds=PAUSE_SECONDS):
        if self.closed.wait(seconds):
            raise ClosedError

    def persist(self, what, attempt):
        """Until the attempt gives something."""
        while True:
            try:
                if result := attempt():
                    self.setbacks.pop(what, None)
                    return result
            except SetbackError as error:
                self.setbacks[what] = str(error)
            self.pause()

    def keep_up(self, person, chore):
        browser = self.browser(person)
        while True:
            self.persist(f"the chore of {person}", lambda: chore(browser) or True)
            self.pause(2 * PAUSE_SECONDS)

    def connect_mirror_if_off(self, admin):
        page = admin.open("/system/")
        if MIRROR_IS_OFF in page.words:
            admin.submit(page, "/system/connect/")
            self.mirror_connections += 1

    def step_up_if_asked(self, sender):
        page = sender.open("/replays/")
        if page.form("/auth/step-up/"):
            sender.submit(page, "/auth/step-up/")

    def confirmation(self, sender, deliveries):
        def attempt():
            page = sender.open("/resends/new/", delivery=deliveries)
            return page.html.count('<li class="block">') == len(deliveries) and page

        return self.persist(f"opening {deliveries[0]}", attempt)

    def resend(self, sender, form):
        """The same form goes again until it is answered, as when someone reloads the page."""

        def attempt():
            # Signing in anew changes the CSRF token, and nothing else in the form.
            sender.open("/replays/")
            page = sender.submit(form, csrfmiddlewaretoken=sender.http.cookies["waybill_csrf"])
            return page.path.startswith("/commands/") and KEY.findall(page.words)

        self.promised.update(self.persist(f"resending {form.response.url}", attempt))

    def replay(self, asker, lead, endpoint, credited_event):
        """From the duplicate test to the end of a replay of the endpoint's failed events."""
        self._pass_the_duplicate_test(asker, endpoint, credited_event)
        submission = uuid.uuid4()

        def ask():
            page = asker.open(f"/endpoints/{endpoint}/recovery/")
            if asked := re.search(r"/replays/\d+/", page.html):
                return asked
            asker.submit(page, "/request/", submission=submission, reason="After the outage")
            return None

        url = self.persist(f"asking for a replay of {endpoint}", ask)[0]

        def see_through():
            page = lead.open(url)
            if page.form("/approve/"):
                lead.submit(page, "/approve/", handler_is_safe="on")
            elif page.form("/resume/"):
                lead.submit(page, "/resume/")
            elif not page.form("/stop/") and not page.form("/reject/"):
                return page
            raise SetbackError(page.words[-900:])

        self.persist(f"the replay of {endpoint}", see_through)

    def _pass_the_duplicate_test(self, sender, endpoint, event_id):
        submission = uuid.uuid4()

        def attempt():
            page = sender.open(f"/endpoints/{endpoint}/recovery/")
            if "did not credit it twice" in page.words:
                return True
            if 'value="same"' in page.html:
                sender.submit(page, "/attest/", balance="same")
            elif 'id="test-state"' not in page.html:
                chosen = {"submission": submission, "event_id": event_id, "was_credited": "on"}
                sender.submit(page, "/recovery/test/", **chosen)
            raise SetbackError(page.words[-900:])

        self.persist(f"the duplicate test of {endpoint}", attempt)
