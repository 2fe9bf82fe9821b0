"""A bundle as a stream of ZIP bytes, made in one pass over the trail."""

import hashlib
import io
import tempfile
import zipfile
from collections.abc import Generator, Iterable, Iterator
from typing import IO, Any

import msgspec
from django.db.models import QuerySet

from auditlog.bundles import manifest
from auditlog.bundles.manifest import Check, Coverage, File, Manifest
from auditlog.models import Entry
from auditlog.trail import chain, signing, trail
from auditlog.trail.faults import BrokenTrailError
from auditlog.trail.signing import Checkpoint
from db.batching import batched

BATCH = 1000
CHUNK = 2**18


def stream(
    chosen: QuerySet[Entry],
    checkpoint: Checkpoint,
    *,
    made_by: str,
    filters: dict[str, str],
    coverage: Coverage,
    last_check: Check | None,
) -> Iterator[bytes]:
    buffer = StreamBuffer()
    with (
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        tempfile.TemporaryFile() as chain_file,
    ):
        span = TrailRange(chosen, checkpoint)
        entries = yield from _add(archive, buffer, manifest.ENTRIES, span.entries(chain_file))
        chain_file.seek(0)
        chunks = iter(lambda: chain_file.read(CHUNK), b"")
        leaves = yield from _add(archive, buffer, manifest.CHAIN, chunks)
        contents = Manifest(
            made_at=checkpoint.at,
            made_by=made_by,
            filter=filters,
            count=span.count,
            coverage=coverage,
            checkpoint=checkpoint,
            first=span.first,
            previous=span.previous,
            broken_at=span.broken_at,
            last_check=last_check,
            files={manifest.ENTRIES: entries, manifest.CHAIN: leaves},
        )
        text = msgspec.json.format(msgspec.json.encode(contents)) + b"\n"
        archive.writestr(manifest.MANIFEST, text)
        archive.writestr(manifest.SIGNATURE, signing.sign(text))
    yield buffer.drain()


class TrailRange:
    """The range of the trail from the first chosen entry to the checkpoint."""

    def __init__(self, chosen: QuerySet[Entry], checkpoint: Checkpoint) -> None:
        self.last = checkpoint.number
        numbers = chosen.filter(number__range=(1, self.last)).order_by("number")
        self.wanted = numbers.values_list("number", flat=True).iterator(BATCH)
        self.first = next(self.wanted, self.last + 1)
        previous = Entry.objects.filter(number=self.first).values_list("previous", flat=True)
        self.previous = previous[0] if self.first <= self.last else checkpoint.hash
        self.count = 0
        self.broken_at: int | None = None

    def entries(self, chain_file: IO[bytes]) -> Iterator[bytes]:
        """Yields chunks of the entries file, and writes the chain file as it goes."""
        encoder = msgspec.json.Encoder()
        for batch in batched(self._links_to_write(), BATCH):
            lines = (
                f"{link.number} {leaf} {manifest.ENCLOSED if is_enclosed else manifest.LEFT_OUT}\n"
                for link, leaf, is_enclosed in batch
            )
            chain_file.write("".join(lines).encode())
            yield encoder.encode_lines([link for link, _, is_enclosed in batch if is_enclosed])

    def _links_to_write(self) -> Iterator[tuple[chain.Link, str, bool]]:
        wanted, running_hash = self.first, self.previous
        scrubbed: set[int | None] = set()
        try:
            links = trail.links(after=self.first - 1, through=self.last)
            for number, link in enumerate(links, start=self.first):
                leaf = link.leaf
                running_hash = chain.extend(running_hash, leaf)
                if running_hash != link.hash:
                    self.broken_at = self.broken_at or number
                if is_chosen := link.number == wanted:
                    self.count += 1
                    wanted = next(self.wanted, 0)
                    if not self.broken_at and not link.has_its_body({}):
                        scrubbed.add(link.number)
                yield link, leaf, is_chosen or (link.is_scrub and link.revises in scrubbed)
        except BrokenTrailError as error:
            self.broken_at = self.broken_at or error.fault.entry


class StreamBuffer(io.RawIOBase):
    """Buffers the ZIP writer's output until the response takes it."""

    def __init__(self) -> None:
        self.pending = bytearray()

    def write(self, data: Any) -> int:
        self.pending += data
        return len(data)

    def drain(self) -> bytes:
        data, self.pending = bytes(self.pending), bytearray()
        return data


def _add(
    archive: zipfile.ZipFile, buffer: StreamBuffer, name: str, chunks: Iterable[bytes]
) -> Generator[bytes, None, File]:
    size, sha256 = 0, hashlib.sha256()
    with archive.open(name, "w", force_zip64=True) as member:
        for chunk in chunks:
            size += member.write(chunk)
            sha256.update(chunk)
            if data := buffer.drain():
                yield data
    return File(size, sha256.hexdigest())
