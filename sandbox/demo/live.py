"""The demo's runtime: real time, with every attempt sent over HTTP."""

import threading
import time
from collections.abc import Callable
from functools import cached_property
from queue import SimpleQueue

from sandbox import clock
from sandbox.demo import history
from sandbox.gateway import engine
from sandbox.gateway.deliveries import Delivery
from sandbox.runtime import Runtime
from sandbox.world import World

TICK_SECONDS = 0.1
SECONDS_BETWEEN_EVENTS = (10, 20)
SECONDS_BETWEEN_SAVES = 10
# A slow handler blocks a sender thread for ten seconds, so endpoints don't share senders.
SENDERS_PER_ENDPOINT = 6


class LiveRuntime(Runtime):
    @cached_property
    def _outboxes(self) -> dict[str, SimpleQueue[Delivery]]:
        return {endpoint_id: SimpleQueue() for endpoint_id in self.world.gateway.endpoints}

    def first_world(self) -> World:
        return history.make(clock.now())

    def start(self) -> None:
        history.catch_up(self.world, clock.now() + self.world.skew)
        self.world.save(self.folder)
        for outbox in self._outboxes.values():
            for _ in range(SENDERS_PER_ENDPOINT):
                threading.Thread(target=self._send, args=[outbox], daemon=True).start()
        gateway = self.world.gateway
        self._repeat(lambda: None, lambda: TICK_SECONDS)
        self._repeat(lambda: self.world.save(self.folder), lambda: SECONDS_BETWEEN_SAVES)
        self._repeat(
            lambda: history.do_business(gateway),
            lambda: gateway.chance.uniform(*SECONDS_BETWEEN_EVENTS),
        )

    def before_request(self) -> None:
        self.run_due()

    def send_attempt(self, delivery: Delivery) -> None:
        self._outboxes[delivery.endpoint_id].put(delivery)

    def _repeat(self, task: Callable[[], None], pause: Callable[[], float]) -> None:
        """Starts a thread that, after each pause, runs what is due and then the task."""

        def loop() -> None:
            while True:
                time.sleep(pause())
                with self.lock:
                    self.run_due()
                    task()

        threading.Thread(target=loop, daemon=True).start()

    def _send(self, outbox: SimpleQueue[Delivery]) -> None:
        while True:
            delivery = outbox.get()
            with self.lock:
                if delivery.next_retry_at is None:
                    self.world.gateway.in_flight.discard(delivery)
                    continue
                post = self.prepare_post(delivery)
            outcome = post()
            with self.lock:
                self.run_due()
                engine.settle(self.world.gateway, delivery, outcome)
