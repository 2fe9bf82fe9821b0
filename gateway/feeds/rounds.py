"""A catch-up's progress. An interrupted pass saves it as JSON in `Feed.catch_up`."""

from datetime import datetime
from enum import StrEnum

import msgspec


class Step(StrEnum):
    HEAD = "head"
    RESTING_ROW = "oldest_row_not_due"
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
    head: HeadRead | None = None  # the read of the newest rows that is in progress
    requests_since_head: int = 0
    unread: list[str] = []  # the ids of rows still to find
    cursors: dict[str, str] = {}  # where to resume each unfinished read, by name
    fruitless: set[str] = set()  # the names of searches that did not find their row
