"""Everything that the sandbox remembers, apart from the provider's own token store."""

import logging
import pickle
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

from sandbox.clock import Instant, span
from sandbox.faults import Faults
from sandbox.files import write_private_file
from sandbox.gateway.endpoints import Endpoint
from sandbox.gateway.engine import requeue_in_flight
from sandbox.gateway.state import Gateway
from sandbox.gateway.traffic import Traffic
from sandbox.merchant.handler import Handler
from sandbox.provider.people import Directory
from sandbox.switches import Switches

logger = logging.getLogger(__name__)

# Raise the number when a pickled class moves or changes its fields. Older files are then ignored.
FILE_NAME = "world-1.pickle"
MAX_WEBHOOKS_KEPT = 100


@dataclass(eq=False)
class World:
    gateway: Gateway
    handlers: dict[str, Handler]
    is_wired: bool = False
    traffic: Traffic | None = None
    directory: Directory = field(default_factory=Directory)
    faults: Faults = field(default_factory=Faults)
    webhooks: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=MAX_WEBHOOKS_KEPT))

    @classmethod
    def begin(cls, at: Instant, names: dict[str, str], seed: int = 0) -> "World":
        endpoints = {key: Endpoint(key, name, enabled_at=at) for key, name in names.items()}
        gateway = Gateway(at, Random(seed), endpoints)  # noqa: S311
        return cls(gateway, {key: Handler() for key in names})

    @classmethod
    def load(cls, folder: Path) -> "World | None":
        try:
            world: World = pickle.loads((folder / FILE_NAME).read_bytes())  # noqa: S301
        except FileNotFoundError:
            return None
        except (AttributeError, EOFError, ImportError, pickle.UnpicklingError):
            logger.warning("The sandbox's saved state can't be read, so it starts afresh.")
            return None
        requeue_in_flight(world.gateway)
        return world

    @property
    def switches(self) -> Switches:
        return self.gateway.switches

    @property
    def skew(self) -> int:
        """How far the gateway's clock is ahead of everyone else's."""
        return span(self.switches.clock_skew)

    def save(self, folder: Path) -> None:
        write_private_file(folder / FILE_NAME, pickle.dumps(self))
