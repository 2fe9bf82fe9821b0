"""Checking a bundle against a public key, with no database and no settings.

The signature vouches for the manifest, the manifest for the chain file, and the chain file for
each entry. So whatever was done to an entry is found at its own number.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
from django.utils.translation import gettext as _

from auditlog.bundles import archive, manifest
from auditlog.bundles.archive import Archive, BundleError
from auditlog.trail import chain
from auditlog.trail.chain import Link
from auditlog.trail.faults import BrokenTrailError, Fault, Kind
from auditlog.trail.signing import Checkpoint, PublicKeys

_decoder = msgspec.json.Decoder(Link)


class Step(NamedTuple):
    """A line of the chain file, with the hash that it leads to."""

    number: int
    leaf: str
    hash: str
    is_enclosed: bool


@dataclass(frozen=True)
class Verified:
    manifest: manifest.Manifest
    signer: str


def verify(path: Path, keys: PublicKeys, *, earlier: Path | None = None) -> Verified:
    """Verifies a bundle. Raises BrokenTrailError if an entry is at fault, else BundleError."""
    old_end = None
    if earlier:
        with archive.opened(earlier, keys) as old:
            old_end = old.manifest.checkpoint
    with archive.opened(path, keys) as bundle:
        _check_chain(bundle, keys, old_end)
        if fault := _first_fault(bundle, keys):
            raise BrokenTrailError(fault)
        bundle.require_as_signed(manifest.ENTRIES)
        if (check := bundle.manifest.last_check) and not check.has_passed:
            raise BundleError(
                _("It is as it was signed, but the trail that it came from had failed its check.")
                + f" {check.finding}"
            )
        return Verified(bundle.manifest, bundle.signer)


def _check_chain(bundle: Archive, keys: PublicKeys, old_end: Checkpoint | None) -> None:
    signed, end = bundle.manifest, bundle.manifest.checkpoint
    if signed.broken_at:
        raise BundleError(
            _("The trail was already broken at entry %d when this bundle was made.")
            % signed.broken_at
        )
    if not keys.signer_of(end.message, end.signature):
        raise BundleError(_("The checkpoint is not signed by this key."))
    if old_end and old_end.number < signed.first - 1:
        raise BundleError(
            _("The earlier bundle ends at entry %(end)d and this one starts at %(start)d.")
            % {"end": old_end.number, "start": signed.first}
            + " "
            + _("Ask for a bundle that reaches back to it.")
        )
    if old_end and old_end.number > end.number:
        raise BrokenTrailError(Fault(Kind.CUT_OFF, end.number + 1, old_end.number))
    bundle.require_as_signed(manifest.CHAIN)
    step = old_end_step = Step(signed.first - 1, "", signed.previous, is_enclosed=False)
    for step in _steps(bundle):
        if old_end and step.number == old_end.number:
            old_end_step = step
    if (step.number, step.hash) != (end.number, end.hash):
        raise BrokenTrailError(Fault(Kind.REWRITTEN, signed.first, end.number))
    if old_end and old_end_step.hash != old_end.hash:
        raise BrokenTrailError(Fault(Kind.REWRITTEN, 1, old_end.number))


def _first_fault(bundle: Archive, keys: PublicKeys) -> Fault | None:
    scrubs = (line for line in bundle.lines(manifest.ENTRIES) if chain.SCRUBBED.encode() in line)
    bodies = (link.body for link in map(_read, scrubs) if link and link.is_scrub)
    scrubbed = chain.scrubbed_digests(bodies, keys)

    links = map(_read, bundle.lines(manifest.ENTRIES))
    expected = (step for step in _steps(bundle) if step.is_enclosed)
    for number, leaf, running_hash, _is_enclosed in expected:
        try:
            link = next(links)
        except StopIteration:
            return Fault(
                Kind.CUT_OFF, number, max((step.number for step in expected), default=number)
            )
        if link is None or link.leaf != leaf:
            return _diagnose(link, number, leaf, links, expected)
        if link.hash != running_hash or not link.is_sound or not link.has_its_body(scrubbed):
            return Fault(Kind.EDITED, number)
    for extra in links:
        return Fault(
            Kind.INSERTED, extra.number if extra else bundle.manifest.checkpoint.number + 1
        )
    return None


def _diagnose(
    link: Link | None,
    number: int,
    leaf: str,
    later: Iterator[Link | None],
    expected: Iterator[Step],
) -> Fault:
    """Classifies the fault when `link` is found in place of the expected entry."""
    its_leaf = link.leaf if link else None
    is_displaced = any(each and each.leaf == leaf for each in later)
    belongs_later = any(step.leaf == its_leaf for step in expected)
    if is_displaced:
        return Fault(Kind.REORDERED if belongs_later else Kind.INSERTED, number)
    return Fault(Kind.REMOVED if belongs_later else Kind.EDITED, number)


def _steps(bundle: Archive) -> Iterator[Step]:
    running_hash = bundle.manifest.previous
    for number, line in enumerate(bundle.lines(manifest.CHAIN), start=bundle.manifest.first):
        match line.decode(errors="replace").split():
            case [written, leaf, mark] if written == str(number):
                running_hash = chain.extend(running_hash, leaf)
                yield Step(number, leaf, running_hash, mark == manifest.ENCLOSED)
            case _:
                raise BrokenTrailError(Fault(Kind.REMOVED, number))


def _read(line: bytes) -> Link | None:
    try:
        return _decoder.decode(line)
    except (msgspec.DecodeError, UnicodeError):
        return None
