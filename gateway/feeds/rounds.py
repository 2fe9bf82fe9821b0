"""How far a catch-up has come. It is saved on the feed if a pass is cut off, for the next one."""

from datetime import datetime
from enum import StrEnum

import msgspec


class Step(StrEnum):
    HEAD = "head"
    RESTING_ROW = "resting_row"
    DUE_ROWS = "due_rows"
    OPEN_ROWS = "open_rows"


class HeadRead(msgspec.Struct, kw_only=True):
    started_at: datetime
    back_to: datetime
    is_overlap: bool
    requests: int = 0


class Round(msgspec.Struct, kw_only=True):
    started_at: datetime
    step: Step = Step.HEAD
    head: HeadRead | None = None
    """The read of the new end that is under way."""
    requests_since_head: int = 0
    unread: list[str] = []
    """The ids of the rows that have yet to be seen."""
    cursors: dict[str, str] = {}
    """Where each unfinished read goes on, by its name."""
    fruitless: set[str] = set()
    """The names of the searches that ended without their row."""
