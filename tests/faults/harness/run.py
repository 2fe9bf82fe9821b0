"""People resend and replay while things break. Then the breaking stops, and all must be right."""

import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import cycle

from tests.faults.harness import verdict
from tests.faults.harness.installation import Installation
from tests.faults.harness.mischief import Mischief, timetable
from tests.faults.harness.office import ClosedError, Office

SENDERS = ["support", "lead"]
AT_ONCE = 5
EVENTS_PER_MINUTE = 20
# Tokens are renewed every half minute, so that faults meet rotations.
TOKEN_SECONDS = 60
SETTLING_SECONDS = 600
THREADS = 100
SLICES = 3
FROZEN_RESEND = "seconds to step up and queue ten resends with Redis frozen"


@dataclass(frozen=True, kw_only=True)
class Size:
    faults: int
    seconds: int
    resend_endpoints: int
    failed_events: int
    replays: int
    min_retried: int
    has_drills: bool = False


class Run:
    def __init__(self, size, seed):
        self.size, self.seed = size, seed
        self.resent = [f"whep_resend{number}" for number in range(size.resend_endpoints)]
        self.replayed = [f"whep_replay{number}" for number in range(size.replays)]
        self.endpoints = self.resent + self.replayed
        self.unsent, self.figures = {}, {}

    def carry_out(self, folder):
        """Gives the breaches. `figures` says what happened."""
        with (
            Installation.prepare(folder, self.endpoints, self.seed) as self.installation,
            ThreadPoolExecutor(THREADS) as self.pool,
        ):
            self.sandbox = self.installation.sandbox
            self.office, self.mischief = Office(self.installation), Mischief(self.installation)
            try:
                self._lose_events()
                self.installation.start_on_postgres()
                chores = self._open_the_office()
                if self.size.has_drills:
                    self._drill()
                self._break_things(self._set_to_work())
                breaches = self._settle()
            finally:
                self.office.closed.set()
            for chore in chores:
                if not isinstance(chore.exception(), ClosedError):
                    chore.result()
            return breaches + self._judge_the_processes()

    def _lose_events(self):
        """A 410 fails a delivery at once, so only a resend or a replay can credit these."""
        sandbox = self.sandbox
        self.failed, hours_ago = [], {}
        for group in range(SLICES):
            lost = sandbox.emit(len(range(group, self.size.failed_events, SLICES)), poison=410)
            self.failed += lost
            hours_ago |= dict.fromkeys([*lost, *sandbox.emit()], SLICES - group)
        self._move_into_the_past(hours_ago)
        sandbox.behave(access_token_ttl=TOKEN_SECONDS)
        [self.credited] = sandbox.emit()
        for endpoint in self.resent:
            sandbox.dedupe(endpoint, on=False)  # so a second resend is a second credit
            rows = sandbox.deliveries(endpoint)
            self.unsent[endpoint] = [row["id"] for row in rows if row["status"] == "failed"]
        sandbox.traffic(EVENTS_PER_MINUTE)

    def _move_into_the_past(self, hours_ago):
        """Losses an hour apart, with a delivered event between them, each take a slice."""
        sandbox = self.sandbox

        def moved(record, event_id):
            back = timedelta(hours=hours_ago[event_id])
            times = [name for name in ("created_at", "last_attempt_at") if name in record]
            return record | {
                n: (datetime.fromisoformat(record[n]) - back).isoformat() for n in times
            }

        events = [moved(event, event["id"]) for event in sandbox.events()]
        rows = [
            moved(row, row["event_id"]) for pk in self.endpoints for row in sandbox.deliveries(pk)
        ]
        sandbox.reset(datetime.now(UTC), self.endpoints, self.seed)
        sandbox.restore(events, rows)

    def _open_the_office(self):
        office = self.office
        chores = {"admin": office.connect_mirror_if_off}
        chores |= dict.fromkeys(SENDERS, office.step_up_if_asked)
        running = [self.pool.submit(office.keep_up, *each) for each in chores.items()]
        auditor = office.browser("auditor")
        self._wait_to_read(auditor, "/system/", "complete and fresh", without="No background work")
        return running

    def _drill(self):
        """Outages that are long enough for pages to tell of them, with nothing else wrong."""
        office, sender = self.office, self.office.browser(SENDERS[0])
        ids = self.unsent[self.resent[0]]
        form = office.confirmation(sender, [ids.pop() for _ in range(10)])
        with self.mischief.breaking("redis"), self.installation.redis.frozen():
            began = time.monotonic()
            office.resend(sender, form)
            self.figures[FROZEN_RESEND] = round(time.monotonic() - began, 1)
            self._wait_to_read(sender, "/", "check Redis")
            self.figures["seconds until pages tell of Redis"] = round(time.monotonic() - began)
        with self.installation.gateway.absent():
            waited = self._wait_to_read(sender, "/", "The gateway could not be reached")
            self.figures["seconds until pages tell of the gateway"] = round(waited)

    def _wait_to_read(self, browser, url, text, without=None):
        began = time.monotonic()
        while text not in (said := browser.open(url).words) or (without and without in said):
            assert time.monotonic() < began + SETTLING_SECONDS, f"{url} never said {text!r}"
            time.sleep(1)
        return time.monotonic() - began

    def _set_to_work(self):
        """The work is spread over the time of the faults, so that each fault meets some."""
        jobs = [
            (self._resend, endpoint, person)
            for endpoint, person in zip(self.resent, cycle(SENDERS), strict=False)
        ]
        jobs += [(self._replay, *each) for each in enumerate(self.replayed)]
        return [self.pool.submit(*job) for job in jobs]

    def _resend(self, endpoint, person):
        office, began = self.office, time.monotonic()
        sender, ids = office.browser(person), self.unsent[endpoint]
        for start in range(0, len(ids), AT_ONCE):
            office.pause(began + 0.8 * self.size.seconds * start / len(ids) - time.monotonic())
            office.resend(sender, office.confirmation(sender, ids[start : start + AT_ONCE]))

    def _replay(self, place, endpoint):
        office = self.office
        office.pause(0.6 * self.size.seconds * place / self.size.replays)
        office.replay(office.browser("support"), office.browser("lead2"), endpoint, self.credited)

    def _break_things(self, work):
        began, faults = time.monotonic(), []
        for fault in timetable(self.seed, self.size.faults, self.size.seconds):
            time.sleep(max(0, began + fault.at - time.monotonic()))
            for job in filter(Future.done, faults + work):
                job.result()
            self.mischief.revive_the_dead()
            faults.append(self.pool.submit(self.mischief.commit, fault))
        for fault in faults:
            fault.result()
        self.mischief.revive_the_dead()
        self.sandbox.clear_faults()
        self.sandbox.traffic(0)
        self.calm_at = time.monotonic()
        finished, unfinished = wait(work, SETTLING_SECONDS)
        for job in finished:
            job.result()
        assert not unfinished, f"People are stuck: {self.office.setbacks}"

    def _settle(self):
        while (breaches := self._judge_the_gateway() or self._judge_the_mirror()) and (
            time.monotonic() < self.calm_at + SETTLING_SECONDS
        ):
            time.sleep(5)
        self.mischief.revive_the_dead()
        self.settled_at = time.monotonic()
        return breaches

    def _judge_the_gateway(self):
        sandbox = self.sandbox
        calls, carried_out, events = sandbox.calls(), sandbox.commands(), sandbox.events()
        breaches = [
            *verdict.lost_commands(self.office.promised, carried_out),
            *verdict.repeated_commands(calls, carried_out),
            *verdict.exceeded_quota(calls),
        ]
        for endpoint in self.endpoints:
            wanted = {*self.failed, *([self.credited] if endpoint in self.replayed else [])}
            breaches += verdict.wrong_credits(endpoint, sandbox.ledger(endpoint), events)
            breaches += verdict.wrong_resends(endpoint, sandbox.deliveries(endpoint), wanted)
        return breaches

    def _judge_the_mirror(self):
        sandbox, export = self.sandbox, self.installation.export
        theirs = [row for endpoint in self.endpoints for row in sandbox.deliveries(endpoint)]
        trail = export("actions")
        return (
            verdict.unrecorded_commands(trail, sandbox.commands())
            or verdict.unequal_logs("action", trail, "gateway_id", sandbox.actions(), "id")
            or verdict.unequal_deliveries(export("deliveries"), theirs)
            or verdict.unequal_logs(
                "request", export("requests"), "request_id", sandbox.requests(), "request_id"
            )
        )

    def _judge_the_processes(self):
        installation = self.installation
        self.figures |= self._figures(installation.command("verify"))
        logs = installation.logs() | {"postgres": installation.postgres.log.read_text()}
        return [
            *verdict.exits({each.name: each.last_words for each in installation.services}),
            *verdict.failed_pages(self.office.answers, self.mischief.outages),
            *verdict.surprises(logs, self.mischief.outages),
            *verdict.untested(
                self.sandbox.calls(),
                self.sandbox.commands(),
                min_retried=self.size.min_retried,
                min_slices=SLICES,
            ),
        ]

    def _figures(self, verified):
        sandbox, office = self.sandbox, self.office
        calls, kinds = sandbox.calls(), Counter(each["kind"] for each in sandbox.commands())
        return {
            "seed": self.seed,
            "faults": len(self.mischief.done),
            "resends": len(office.promised),
            "duplicate tests": kinds["resend"] - len(office.promised),
            "replay slices": kinds["replay"],
            "commands tried again after a fault": len(verdict.retried(calls)),
            "kills during a send": self.mischief.kills_during_a_send,
            "most resends in a minute": verdict.busiest_minute(calls),
            "ledger credits": sum(len(sandbox.ledger(each)["entries"]) for each in self.endpoints),
            "deliveries": sum(len(sandbox.deliveries(each)) for each in self.endpoints),
            "step-ups": sum(browser.step_ups for browser in office.browsers),
            "token rotations": sandbox.refreshes(),
            "mirror reconnections": office.mirror_connections - 1,
            "pages by status": dict(
                sorted(Counter(each.status for each in office.answers).items())
            ),
            "seconds to settle": round(self.settled_at - self.calm_at),
            "waybill verify": verified.splitlines()[0],
        }
