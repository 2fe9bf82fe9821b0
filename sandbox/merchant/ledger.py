"""The merchant's ledger for one endpoint, behind an inbox and a version guard."""

import csv
import io
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sandbox.clock import Instant, iso
from sandbox.gateway.events import REVERSED, SETTLED


class Notice(NamedTuple):
    """The parts of a webhook's body that the merchant acts on."""

    event_id: str
    type: str
    sequence: int
    object_id: str
    version: int
    amount: int
    reference: str

    @classmethod
    def read(cls, body: dict[str, Any]) -> "Notice":
        subject = body["data"]["object"]
        return cls(
            *(body["id"], body["type"], body["sequence"], subject["id"], subject["version"]),
            amount=subject.get("amount", 0),
            reference=subject.get("reference", ""),
        )


class Entry(NamedTuple):
    event_id: str
    type: str
    amount: int
    at: Instant


@dataclass
class Ledger:
    deduplicates: bool = True
    inbox: dict[str, tuple[int, Instant, str]] = field(default_factory=dict)
    versions: dict[str, int] = field(default_factory=dict)
    credited: set[str] = field(default_factory=set)
    entries: list[Entry] = field(default_factory=list)
    processed: Counter[str] = field(default_factory=Counter)

    @property
    def balance(self) -> int:
        return sum(entry.amount for entry in self.entries)

    def apply(self, notice: Notice, now: Instant) -> None:
        if self.deduplicates and notice.event_id in self.inbox:
            return
        self.inbox.setdefault(notice.event_id, (notice.sequence, now, notice.reference))
        self.processed[notice.event_id] += 1
        if notice.type in (SETTLED, REVERSED):
            amount = self._movement(notice)
            self.entries.append(Entry(notice.event_id, notice.type, amount, now))
            if amount > 0:
                self.credited.add(notice.object_id)
        self.versions[notice.object_id] = max(notice.version, self._version(notice))

    def inbox_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(["event_id", "sequence", "received_at", "reference"])
        for event_id, (sequence, received_at, reference) in self.inbox.items():
            writer.writerow([event_id, sequence, iso(received_at), reference])
        return text.getvalue()

    def _version(self, notice: Notice) -> int:
        return self.versions.get(notice.object_id, 0)

    def _movement(self, notice: Notice) -> int:
        """Returns the amount to enter in the ledger.

        If a reversal arrives before its settlement, both are entered at zero, so the balance is
        right in either order.
        """
        amount = notice.amount if notice.type == SETTLED else -notice.amount
        if not self.deduplicates:
            return amount
        is_outdated = notice.version <= self._version(notice)
        is_early = notice.type == REVERSED and notice.object_id not in self.credited
        return 0 if is_outdated or is_early else amount
