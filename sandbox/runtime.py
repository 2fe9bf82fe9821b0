"""The running sandbox: one world, one clock, and the lock that guards them."""

import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from sandbox import clock
from sandbox.faults.hung import HungRequests
from sandbox.gateway import engine
from sandbox.gateway.deliveries import Delivery, Outcome
from sandbox.keys import Keys
from sandbox.webhooks import couriers
from sandbox.world import World

DEFAULT_ENDPOINT = "whep_A"
MAX_CALLS_KEPT = 50_000


class Runtime(ABC):
    current: ClassVar["Runtime"]

    def __init__(self, folder: Path, keys: Keys, url: str, waybill_url: str) -> None:
        self.folder, self.keys, self.url, self.waybill_url = folder, keys, url, waybill_url
        self.world = World.load(folder) or self.first_world()
        self.lock = threading.Lock()
        self.hung = HungRequests(self.lock)
        self.calls: deque[dict[str, Any]] = deque(maxlen=MAX_CALLS_KEPT)

    @abstractmethod
    def first_world(self) -> World: ...

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def before_request(self) -> None: ...

    @abstractmethod
    def send_attempt(self, delivery: Delivery) -> Outcome | None: ...

    def run_due(self) -> None:
        engine.run_until(self.world.gateway, clock.now() + self.world.skew, self.send_attempt)

    def stop(self) -> None:
        """Saves the world and keeps the lock, so that no request runs after the last save."""
        self.lock.acquire()
        self.world.save(self.folder)

    def prepare_post(self, delivery: Delivery) -> Callable[[], Outcome]:
        return couriers.prepare_post(self.world, delivery, self.url, self.keys)


class BareRuntime(Runtime):
    """For tests in real time: starts empty, and runs what is due before each request."""

    def first_world(self) -> World:
        return World.begin(clock.now(), {DEFAULT_ENDPOINT: DEFAULT_ENDPOINT})

    def start(self) -> None:
        """Nothing runs between requests."""

    def before_request(self) -> None:
        self.run_due()

    def replace_world(self, world: World) -> None:
        self.hung.release()  # so that they don't run against the new world
        self.world = world
        self.calls.clear()

    def send_attempt(self, delivery: Delivery) -> Outcome:
        return couriers.in_process(self.world, delivery)


class StillRuntime(BareRuntime):
    """For tests: nothing happens until the clock is moved."""

    def start(self) -> None:
        self._clock = clock.StillClock(self.world.gateway.now - self.world.skew)

    def before_request(self) -> None:
        """Runs nothing, so that a test can see a delivery before its first attempt."""

    def replace_world(self, world: World) -> None:
        super().replace_world(world)
        self._clock.move_to(world.gateway.now)

    def advance(self, milliseconds: int) -> None:
        self._clock.move_to(clock.now() + milliseconds)
        self.run_due()

    def send_attempt(self, delivery: Delivery) -> Outcome:
        if not self.world.is_wired:
            return super().send_attempt(delivery)
        post = self.prepare_post(delivery)
        self.lock.release()
        try:
            return post()
        finally:
            self.lock.acquire()
