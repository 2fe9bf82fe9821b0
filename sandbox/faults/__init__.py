"""Injected faults, each queued until a request matches it. `effects` applies them."""

from typing import Annotated, Literal, TypeAlias

import msgspec

from sandbox import clock

Kind: TypeAlias = Literal[
    "status",
    "html",
    "raw",
    "hang",
    "drip",
    "drop",
    "drop_reply",
    "slow_reply",
    "cursor_loop",
    "refuse_cursor",
]


class Fault(msgspec.Struct, forbid_unknown_fields=True):
    kind: Kind
    path: str = ""
    method: str | None = None
    skip: Annotated[int, msgspec.Meta(ge=0)] = 0
    times: Annotated[int, msgspec.Meta(ge=0)] | None = 1
    status: Annotated[int, msgspec.Meta(ge=200, le=599)] | None = None
    retry_after: int | float | None = None
    seconds: Annotated[float, msgspec.Meta(ge=0)] = 1
    body: str = ""
    content_type: str = "application/json"
    until: clock.Instant | None = None

    def matches(self, method: str, path: str, has_cursor: bool) -> bool:
        return (
            self.times != 0
            and (self.until is None or clock.now() < self.until)
            and self.path in path
            and (self.method or method).upper() == method
            and (has_cursor or self.kind != "refuse_cursor")
        )


class Faults:
    def __init__(self) -> None:
        self.queue: list[Fault] = []
        # Maps a cursor loop's c1 and c2 to the real cursors.
        self.loop_cursors: dict[str, str] = {}

    def take_matching(self, method: str, path: str, has_cursor: bool) -> Fault | None:
        """Uses up and returns the first queued fault that matches the request."""
        for fault in self.queue:
            if not fault.matches(method, path, has_cursor):
                continue
            if fault.skip:
                fault.skip -= 1
                continue
            if fault.times is not None:
                fault.times -= 1
            return fault
        return None
