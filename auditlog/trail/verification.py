"""Checking the whole trail: its chain, its checkpoints and its triggers."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
from django.db import connection

from auditlog.models import Entry, Head
from auditlog.trail import chain, checkpoints, trail, triggers
from auditlog.trail.faults import BrokenTrailError, Fault, Kind
from auditlog.trail.signing import Checkpoint, PublicKeys
from db.batching import batched

BATCH = 500


class Report(msgspec.Struct):
    entries: int
    signed_through: int
    fault: Fault | None
    missing_triggers: list[str]
    is_folder_behind: bool

    @property
    def has_passed(self) -> bool:
        return not (self.fault or self.missing_triggers)


def verify() -> Report:
    """Checks the whole trail. Takes no lock, so the trail may grow meanwhile."""
    keys = PublicKeys.ours()
    # A checkpoint reaches the folder first, so read the folder last or it could seem to be behind.
    from_database = _compare(checkpoints.in_database(), keys)
    from_folder = _compare(checkpoints.in_folder(), keys)
    entries = trail.last_number()  # any that come later may not be reached
    in_chain = _chain_fault() or _end_fault()
    mismatch = min(filter(None, [from_database.mismatch, from_folder.mismatch]), default=None)
    fault = in_chain or from_database.forgery or from_folder.forgery
    signed_through = max(from_database.matched, from_folder.matched)
    if mismatch:
        signed_through = _last_match_before(mismatch, keys)
        # A break in the chain names one entry, where a checkpoint can only name a stretch.
        if in_chain is None or in_chain.entry > mismatch:
            fault = _mismatch_fault(mismatch, signed_through)
    return Report(
        entries=entries,
        signed_through=signed_through,
        fault=fault,
        missing_triggers=triggers.missing(connection),
        is_folder_behind=not mismatch and from_folder.matched < from_database.matched,
    )


def _chain_fault() -> Fault | None:
    scrubbed = Entry.objects.scrubbed_digests()
    try:
        fault = chain.first_fault(trail.links(), scrubbed)
    except BrokenTrailError as error:
        return error.fault
    # A body that was scrubbed during the check looks like one that was edited.
    return _chain_fault() if fault and scrubbed != Entry.objects.scrubbed_digests() else fault


def _end_fault() -> Fault | None:
    """Compares the last entry with the head, read twice to allow for a concurrent append."""
    before, last, after = _head(), trail.last_number(), _head()
    if last < before:
        return Fault(Kind.CUT_OFF, last + 1, before)
    return Fault(Kind.INSERTED, after + 1) if last > after else None


def _head() -> int:
    return Head.objects.values_list("number", flat=True).first() or 0


@dataclass
class Comparison:
    matched: int = 0  # the last entry that a checkpoint confirms
    mismatch: int | None = None  # the first entry that a checkpoint contradicts
    forgery: Fault | None = None


def _compare(signed: Iterator[Checkpoint], keys: PublicKeys) -> Comparison:
    found = Comparison()
    for batch in batched(signed, BATCH):
        entries = Entry.objects.filter(number__in={each.number for each in batch})
        hashes = dict(entries.values_list("number", "hash"))
        for each in batch:
            if not keys.signer_of(each.message, each.signature):
                found.forgery = found.forgery or Fault(Kind.FORGED, each.number)
            elif hashes.get(each.number) == each.hash:
                found.matched = max(found.matched, each.number)
            else:
                found.mismatch = min(found.mismatch or each.number, each.number)
    return found


def _last_match_before(mismatch: int, keys: PublicKeys) -> int:
    signed = itertools.chain(checkpoints.in_database(), checkpoints.in_folder())
    return _compare((each for each in signed if each.number < mismatch), keys).matched


def _mismatch_fault(mismatch: int, signed_through: int) -> Fault:
    last = trail.last_number()
    if last < mismatch:
        return Fault(Kind.CUT_OFF, last + 1, mismatch)
    return Fault(Kind.REWRITTEN, signed_through + 1, mismatch)
