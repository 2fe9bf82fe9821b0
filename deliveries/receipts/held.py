"""Both files are held in memory, so that neither is ever on the disk."""

import hashlib
import io
import zlib
from collections import deque
from typing import Any

from gateway.parsing import values_at_most

CHUNK = 64 * 1024


class HeldFile(io.RawIOBase):
    """Compressed and measured as it is written. It can be read once, and shrinks as it is."""

    def __init__(self) -> None:
        self.size = 0
        self.hash = hashlib.sha256()
        self.values = 1  # at most, if it is JSON
        self._line_feeds = self._returns = 0
        self._chunks: deque[bytes] = deque()
        self._opened = io.BytesIO()

    @property
    def lines(self) -> int:
        return self._line_feeds or self._returns

    def write(self, chunk: Any) -> int:
        self.size += len(chunk)
        self.hash.update(chunk)
        self.values += values_at_most(chunk) - 1
        self._line_feeds += chunk.count(b"\n")
        self._returns += 0 if self._line_feeds else chunk.count(b"\r")
        self._chunks.append(zlib.compress(chunk, level=1))
        return len(chunk)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._opened.readinto(buffer)) and self._chunks:
            self._opened = io.BytesIO(zlib.decompress(self._chunks.popleft()))
        return count

    def text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BufferedReader(self), "utf-8-sig", errors="replace", newline="")
