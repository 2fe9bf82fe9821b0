"""Lists that are kept in the database while a reconciliation runs, since each may be very long.

They hold only parsed and redacted items. Every write is a short transaction of its own, so that
SQLite's other writers get their turns.
"""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any, TypeVar

import msgspec

from db import bulk
from db.keyset import in_order
from deliveries.models import StagedItem, Workspace

T = TypeVar("T")

COLUMNS = ["workspace_id", "list_name", "key", "event_id", "body"]
BATCH = 2000
DELETE_BATCH = 20_000
SECONDS_BETWEEN_DELETES = 0.1  # a writer that waits for SQLite looks again only this often
# A workspace of this age was left by a process that died.
WORKSPACE_TIMEOUT = timedelta(hours=6)


class StagedList(Collection[T]):
    """Gives its items back ordered by `key`, and then in the order they were added."""

    def __init__(
        self, workspace: Workspace, name: str, kind: type[T], key: Callable[[T], str] | None = None
    ) -> None:
        self.workspace = workspace
        self.name = name
        self.key = key
        self.decode = msgspec.json.Decoder(kind).decode
        self._length = 0
        self._unsaved: list[tuple[int, str, str, str, str]] = []

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        self.save()
        items = StagedItem.objects.filter(workspace=self.workspace, list_name=self.name)
        return (self.decode(body) for (body,) in in_order(items, "key", "", "body"))

    def __contains__(self, item: Any) -> bool:
        return any(item == each for each in self)

    def append(self, item: T) -> None:
        key = self.key(item) if self.key else ""
        event_id = getattr(item, "event_id", "")
        body = msgspec.json.encode(item).decode()
        self._unsaved.append((self.workspace.pk, self.name, key, event_id, body))
        self._length += 1
        if len(self._unsaved) == BATCH:
            self.save()

    def extend(self, items: Iterable[T]) -> None:
        for item in items:
            self.append(item)
        self.save()

    def save(self) -> None:
        if self._unsaved:
            bulk.insert_values(StagedItem, COLUMNS, self._unsaved)
            self._unsaved = []


def discard(workspace: Workspace) -> None:
    """Deletes a workspace and all that it holds."""
    Workspace.objects.filter(pk=workspace.pk).update(is_discarded=True)
    items = StagedItem.objects.filter(workspace=workspace)
    while (
        StagedItem.objects.filter(pk__in=items.values("pk")[:DELETE_BATCH]).delete()[0]
        == DELETE_BATCH
    ):
        time.sleep(SECONDS_BETWEEN_DELETES)
    workspace.delete()


def discard_abandoned(now: datetime) -> None:
    for workspace in Workspace.objects.filter(created_at__lt=now - WORKSPACE_TIMEOUT):
        discard(workspace)
