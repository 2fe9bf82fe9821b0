"""The faults, and a timetable of them that depends on nothing but a seed."""

import itertools
import random
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from redis import Redis

KINDS = {}


@dataclass(frozen=True)
class Fault:
    at: float
    kind: str
    seconds: float
    choice: int

    def pick(self, options):
        return options[self.choice % len(options)]


def timetable(seed, count, seconds):
    """Every kind comes once before any comes again. Faults overlap as chance has it."""
    chance = random.Random(seed)
    rounds = (chance.sample(sorted(KINDS), len(KINDS)) for _ in itertools.count())
    times = sorted(chance.uniform(0, seconds) for _ in range(count))
    return [
        Fault(at, kind, seconds=chance.uniform(1, 8), choice=chance.randrange(60))
        for at, kind in zip(times, itertools.chain.from_iterable(rounds), strict=False)
    ]


def kind(name):
    def register(act):
        KINDS[name] = act
        return act

    return register


class Mischief:
    def __init__(self, installation):
        self.installation, self.sandbox = installation, installation.sandbox
        self.done = []
        self.outages = defaultdict(list)
        """For each part, when it was broken, in epoch seconds."""
        self.kills_during_a_send = 0
        self._turns = defaultdict(threading.Lock)

    def commit(self, fault):
        KINDS[fault.kind](self, fault)
        self.done.append(fault)

    def revive_the_dead(self):
        for service in self.installation.services:
            if service.has_exited:
                with self.having(service):
                    service.revive()

    @contextmanager
    def having(self, victim):
        """Two faults on one server take turns."""
        with self._turns[victim]:
            yield victim

    @contextmanager
    def breaking(self, part):
        began = time.time()
        try:
            yield
        finally:
            self.outages[part].append((began, time.time()))

    def _kill(self, fault, *victims):
        with ExitStack() as dead:
            for victim in victims:
                dead.enter_context(self.having(victim))
            for victim in victims:
                dead.enter_context(victim.killed())
            time.sleep(fault.seconds / 4)

    @kind("kill a worker")
    def kill_worker(self, fault):
        self._kill(fault, fault.pick(self.installation.workers))

    @kind("kill a worker's children")
    def kill_pool(self, fault):
        with self.having(fault.pick(self.installation.workers)) as worker, self.breaking("worker"):
            worker.kill_children()

    @kind("kill the workers during a send")
    def kill_senders(self, fault):
        began = time.monotonic()
        self.sandbox.fault(fault.pick(["hang", "slow_reply"]), "/v1/", "POST", seconds=4)
        while time.monotonic() < began + 2 * fault.seconds and not self._is_sending(began):
            time.sleep(0.5)
        self.kills_during_a_send += self._is_sending(began)
        self._kill(fault, *self.installation.workers[::2])

    @kind("kill beat")
    def kill_beat(self, fault):
        self._kill(fault, self.installation.beat)

    @kind("run two beats")
    def two_beats(self, fault):
        with self.installation.second_beat():
            time.sleep(10 + fault.seconds)

    @kind("kill a web process")
    def kill_web(self, fault):
        self._kill(fault, fault.pick(self.installation.webs))

    @kind("restart Redis")
    def restart_redis(self, fault):
        """It comes back with an old snapshot, so tasks are both lost and repeated."""
        with self.having(self.installation.redis) as redis:
            self._tell_redis("SAVE")
            time.sleep(1)
            with self.breaking("redis"), redis.killed():
                time.sleep(fault.seconds)

    @kind("flush Redis")
    def flush_redis(self, fault):
        with self.having(self.installation.redis):
            self._tell_redis("FLUSHALL")

    @kind("freeze Redis")
    def freeze_redis(self, fault):
        with self.having(self.installation.redis) as redis, self.breaking("redis"), redis.frozen():
            time.sleep(4 + fault.seconds)

    @kind("restart PostgreSQL")
    def restart_postgres(self, fault):
        with (
            self.having(self.installation.postgres) as postgres,
            self.breaking("database"),
            postgres.stopped(fault.pick(["fast", "immediate"])),
        ):
            time.sleep(fault.seconds / 2)

    @kind("slow gateway")
    def slow_gateway(self, fault):
        """One command outlasts the client's timeout, and is carried out all the same."""
        how = fault.pick(["hang", "slow_reply", "drip"])
        self.sandbox.fault(how, "/v1/", "POST", seconds=16 + fault.seconds)
        self.sandbox.fault(how, "/v1/", "GET", times=None, lasts=fault.seconds, seconds=2)

    @kind("absent gateway")
    def absent_gateway(self, fault):
        with self.having(self.installation.gateway) as gateway, gateway.absent():
            time.sleep(fault.seconds)

    @kind("lossy gateway")
    def lossy_gateway(self, fault):
        self.sandbox.fault("drop_reply", "/v1/", "POST", times=2)
        how = fault.pick(["drop", "html", "status"])
        self.sandbox.fault(how, "/v1/", "POST")
        self.sandbox.fault(how, "/v1/", "GET", skip=1, times=4)

    @kind("slow provider")
    def slow_provider(self, fault):
        how = fault.pick(["hang", "slow_reply"])
        self.sandbox.fault(how, "/oidc/", times=None, lasts=fault.seconds, seconds=3)

    @kind("absent provider")
    def absent_provider(self, fault):
        self._break_provider(fault.pick(["drop", "html"]), "/oidc/", fault.seconds, times=None)

    @kind("lossy provider")
    def lossy_provider(self, fault):
        """A refresh token is rotated, and its successor never arrives."""
        self._break_provider("drop_reply", "/oidc/token", 8 + fault.seconds)

    def _break_provider(self, how, path, seconds, **options):
        with self.breaking("provider"):
            self.sandbox.fault(how, path, lasts=seconds, **options)
            time.sleep(seconds)

    def _is_sending(self, since):
        return any(
            call["method"] == "POST" and call["status"] is None and call["monotonic"] > since
            for call in self.sandbox.calls(last=20)
        )

    def _tell_redis(self, command):
        with Redis(host="127.0.0.1", port=self.installation.redis.port) as redis:
            redis.execute_command(command)
