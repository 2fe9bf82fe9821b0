"""The hash chain: how an entry is hashed, and where a run of entries first goes wrong.

Nothing here needs a database, so a bundle is checked by the same rules as the trail.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import msgspec

from auditlog.trail.faults import Fault, Kind
from auditlog.trail.signing import PublicKeys, Scrub
from gateway.schemas import Time

ORIGIN = "0" * 64
SCRUBBED = "entry.scrubbed"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# How far a renumbered entry is traced. Beyond that it is still caught, as an edit.
MAX_SHIFT = 1000


class Link(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """An entry as plain values. Every column of the table is here, so none escapes the check."""

    number: int
    source: str
    occurred_at: Time
    recorded_at: Time
    actor_id: str
    actor_name: str
    action: str
    target: str
    request_id: str
    gateway_id: str
    revises: int | None
    is_reread: bool
    is_send: bool
    digest: str
    previous: str
    hash: str
    body: str

    @property
    def leaf(self) -> str:
        """Hashes the entry. The body enters by its digest, so a scrub keeps the chain valid."""
        values = (
            self.number,
            self.source,
            (self.occurred_at - EPOCH) // timedelta.resolution,
            (self.recorded_at - EPOCH) // timedelta.resolution,
            self.actor_id,
            self.actor_name,
            self.action,
            self.target,
            self.request_id,
            self.gateway_id,
            self.revises,
            self.is_reread,
            self.is_send,
            self.digest,
        )
        return hashlib.sha256(msgspec.json.encode(values)).hexdigest()

    @property
    def is_well_formed(self) -> bool:
        """Whether the values have usable types. SQLite lets any column hold any type."""
        has_times = bool(self.occurred_at and self.recorded_at)
        return has_times and bytes not in map(type, msgspec.structs.astuple(self))

    @property
    def is_sound(self) -> bool:
        return extend(self.previous, self.leaf) == self.hash

    @property
    def is_scrub(self) -> bool:
        return self.action == SCRUBBED and self.source == "waybill"

    def has_its_body(self, scrubbed: Mapping[int, str]) -> bool:
        """Whether the body matches its first digest, or its digest in `scrubbed`."""
        return digest(self.body) == scrubbed.get(self.number, self.digest)


COLUMNS = Link.__struct_fields__


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def extend(previous: str, leaf: str) -> str:
    return digest(previous + leaf)


def to_the_millisecond(time: datetime) -> datetime:
    """Drops microseconds, as Django's `dumpdata` does, so that a chain survives a dump."""
    return time.replace(microsecond=time.microsecond // 1000 * 1000)


def scrubbed_digests(bodies: Iterable[str], keys: PublicKeys) -> dict[int, str]:
    """Maps each scrubbed entry's number to its new digest, from the scrub records' bodies.

    Anyone who can write to the table can append a record, so only signed records count.
    """
    digests: dict[int, str] = {}
    seen: set[bytes] = set()  # a copy of an old one must not undo a later scrub
    for body in bodies:
        with suppress(msgspec.DecodeError):
            scrub = msgspec.json.decode(body, type=Scrub)
            if scrub.message not in seen and keys.signer_of(scrub.message, scrub.signature):
                seen.add(scrub.message)
                digests[scrub.entry] = scrub.digest
    return digests


def first_fault(links: Iterable[Link], scrubbed: Mapping[int, str]) -> Fault | None:
    """Returns the first fault in a whole trail, whose links are given in number order."""
    previous, rest = ORIGIN, iter(links)
    for number, link in enumerate(rest, start=1):
        if link.number < number:
            return Fault(Kind.INSERTED, link.number)
        if link.number > number or link.previous != previous or not link.is_sound:
            return _diagnose(link, number, previous, rest)
        if not link.has_its_body(scrubbed):
            return Fault(Kind.EDITED, number)
        previous = link.hash
    return None


def _diagnose(link: Link, number: int, previous: str, rest: Iterator[Link]) -> Fault:
    """Classifies the fault when `link` is not the entry `number` that follows `previous`."""
    original_number = _original_number(link)
    if original_number is not None and original_number < number:
        return Fault(Kind.INSERTED, original_number)
    is_displaced, belongs_later = False, link.number > number
    for later in rest:
        is_displaced |= later.previous == previous
        belongs_later |= later.hash == link.previous
    if is_displaced:
        return Fault(Kind.REORDERED if belongs_later else Kind.INSERTED, number)
    if link.number > number or original_number not in (None, number):
        return Fault(Kind.REMOVED, number)
    # A sound entry that does not follow on means that the one before it was given a new hash.
    return Fault(Kind.EDITED, max(number - 1, 1) if link.is_sound else number)


def _original_number(link: Link) -> int | None:
    """Returns the number that the entry had when it was hashed, if that is nearby."""
    nearby = range(max(link.number - MAX_SHIFT, 1), link.number + MAX_SHIFT + 1)
    return next((n for n in nearby if msgspec.structs.replace(link, number=n).is_sound), None)
