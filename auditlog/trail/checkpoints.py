"""Signing the end of the trail, and keeping each signature in the database and in a folder."""

import logging
import os
from collections.abc import Iterator
from datetime import UTC, timedelta
from functools import partial
from pathlib import Path

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from auditlog.models import CheckpointCopy, Entry
from auditlog.trail import chain, signing, trail
from auditlog.trail.faults import BrokenTrailError, Fault, Kind
from auditlog.trail.signing import Checkpoint

INTERVAL = timedelta(hours=1)
MAX_LINE_BYTES = 1000

logger = logging.getLogger(__name__)
_decoder = msgspec.json.Decoder(Checkpoint)


# Durable, because a signature in the folder would outlive a rollback of the entries that it covers.
@transaction.atomic(durable=True)
def make() -> Checkpoint | None:
    """Signs the trail's last entry, if any. Raises if the last checkpoint no longer matches."""
    trail.lock()
    for last in filter(None, [_last_in_folder(), latest()]):
        if not Entry.objects.filter(number=last.number, hash=last.hash).exists():
            raise BrokenTrailError(Fault(Kind.REWRITTEN, 1, last.number))
    end = Entry.objects.order_by("number").values_list("number", "hash").last()
    if end is None:
        return None
    checkpoint = Checkpoint(*end, at=chain.to_the_millisecond(timezone.now()))
    checkpoint.signature = signing.sign(checkpoint.message)
    line = msgspec.json.encode(checkpoint)
    CheckpointCopy.objects.create(line=line.decode())
    try:
        _append(f"{checkpoint.at.astimezone(UTC):%Y-%m-%d}.jsonl", line)
    except OSError as error:
        logger.error("A checkpoint could not be written to AUDIT_CHECKPOINT_DIR: %s", error)
    return checkpoint


def make_if_sound() -> None:
    """Signs the trail, and only logs a failure. The hourly checkpoint raises the alert."""
    try:
        make()
    except BrokenTrailError:
        logger.error("The audit trail was not signed: it is broken. Run `waybill verify`.")
    except OSError as error:
        logger.error("The audit trail was not signed. Check AUDIT_CHECKPOINT_DIR: %s", error)


def is_due() -> bool:
    # Trust the folder first, so that a write to the database can't postpone a checkpoint.
    last = _last_in_folder() or latest()
    return last is None or abs(timezone.now() - last.at) >= INTERVAL


def latest() -> Checkpoint | None:
    line = CheckpointCopy.objects.order_by("pk").values_list("line", flat=True).last()
    return _read(line) if line else None


def in_database() -> Iterator[Checkpoint]:
    lines = CheckpointCopy.objects.values_list("line", flat=True).iterator()
    return filter(None, map(_read, lines))


def in_folder() -> Iterator[Checkpoint]:
    for path in _files():
        with path.open("rb") as file:
            yield from filter(None, map(_read, iter(partial(file.readline, MAX_LINE_BYTES), b"")))


def _last_in_folder() -> Checkpoint | None:
    for path in reversed(_files()):
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - 2 * MAX_LINE_BYTES, 0))
            if found := list(filter(None, map(_read, file))):
                return found[-1]
    return None


def _append(file_name: str, line: bytes) -> None:
    with Path(settings.AUDIT_CHECKPOINT_DIR, file_name).open("a+b") as file:
        # A crash may have left half a line.
        file.seek(max(file.tell() - 1, 0))
        start = b"" if file.read(1) in (b"", b"\n") else b"\n"
        file.write(start + line + b"\n")
        file.flush()
        os.fsync(file.fileno())


def _read(line: str | bytes) -> Checkpoint | None:
    try:
        return _decoder.decode(line)
    except (msgspec.DecodeError, UnicodeError):
        return None


def _files() -> list[Path]:
    return sorted(Path(settings.AUDIT_CHECKPOINT_DIR).glob("*.jsonl"))
