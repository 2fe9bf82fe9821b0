"""One endpoint's webhook handler, and the ways in which it can be broken."""

from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Annotated, Literal, NamedTuple, TypeAlias

import msgspec

from sandbox.clock import Instant
from sandbox.merchant import error_pages
from sandbox.merchant.ledger import Ledger, Notice

Mode: TypeAlias = (
    Literal["ok", "timeout", "connect_timeout", "tls", "dns", "refused"]
    | Annotated[int, msgspec.Meta(ge=200, le=599)]
)


class Answer(NamedTuple):
    status: int
    body: bytes
    is_late: bool = False


@dataclass
class Handler:
    modes: tuple[Mode, ...] = ("ok",)
    failure_rate: float = 1.0
    body: str | None = None
    poisoned: dict[str, Mode] = field(default_factory=dict)
    ledger: Ledger = field(default_factory=Ledger)

    @property
    def is_working(self) -> bool:
        return self.modes == ("ok",) or not self.failure_rate

    def behave(self, *modes: Mode, failure_rate: float = 1.0, body: str | None = None) -> None:
        self.modes, self.failure_rate, self.body = modes, failure_rate, body

    def mend(self) -> None:
        self.behave("ok")
        self.poisoned.clear()

    def mode_for(self, event_id: str, delivery_id: str, attempt: int) -> Mode:
        """Picks a mode by hashing the attempt, so that sender and receiver pick the same."""
        if event_id in self.poisoned:
            return self.poisoned[event_id]
        if self.failure_rate == 1 and len(self.modes) == 1:
            return self.modes[0]
        digest = blake2b(f"{delivery_id}/{attempt}".encode(), digest_size=4).digest()
        draw = int.from_bytes(digest)
        return self.modes[draw % len(self.modes)] if draw / 2**32 < self.failure_rate else "ok"

    def receive(self, notice: Notice, mode: Mode, now: Instant) -> Answer:
        status = mode if isinstance(mode, int) else 200
        if status < 300:
            self.ledger.apply(notice, now)
        is_chosen = self.body is not None and mode in self.modes
        text = str(self.body) if is_chosen else error_pages.page(status, notice)
        return Answer(status, text.encode(errors="surrogatepass"), is_late=mode == "timeout")
