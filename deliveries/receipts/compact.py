"""A list and two mappings for a million events, in a fraction of the memory of Python's own.

The usual way out, a temporary file or table, would put an unredacted export on a disk.
"""

import heapq
import zlib
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain, pairwise, starmap
from operator import le
from types import GenericAlias
from typing import Any, TypeVar, cast

from msgspec import msgpack

from db.batching import batched

T = TypeVar("T")

BLOCK = 256  # items that are compressed together
RUN = 16_384  # items that are sorted at once
PAGE = 1024  # keys that an insertion may have to move

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NO_TIME = -(2**63)


class Packed(Collection[T]):
    """A list that is held compressed, of items that are not changed once they are in it."""

    def __init__(self, kind: Any, items: Iterable[T] = ()) -> None:
        self._kind = kind
        self._block_type = GenericAlias(list, kind)
        self._blocks: list[bytes] = []
        self._tail: list[T] = []
        self._opened: tuple[int, Sequence[T]] = (-1, ())
        for item in items:
            self.append(item)

    def __len__(self) -> int:
        return len(self._blocks) * BLOCK + len(self._tail)

    def __iter__(self) -> Iterator[T]:
        return chain(chain.from_iterable(map(self._unpack, self._blocks)), self._tail)

    def __contains__(self, item: object) -> bool:
        return any(item == each for each in self)

    def __getitem__(self, place: int) -> T:
        block, offset = divmod(place, BLOCK)
        if block == len(self._blocks):
            return self._tail[offset]
        if block != self._opened[0]:
            self._opened = block, self._unpack(self._blocks[block])
        return self._opened[1][offset]

    def append(self, item: T) -> None:
        self._tail.append(item)
        if len(self._tail) == BLOCK:
            self._blocks.append(zlib.compress(msgpack.encode(self._tail), level=1))
            self._tail = []

    def drain(self) -> Iterator[T]:
        """Empties the list, and gives its memory back as the items are taken."""
        blocks, tail = self._blocks[::-1], self._tail
        self._blocks, self._tail, self._opened = [], [], (-1, ())
        taken = (self._unpack(blocks.pop()) for _ in range(len(blocks)))
        return chain(chain.from_iterable(taken), tail)

    def sort(self, key: Callable[[T], Any]) -> None:
        if all(starmap(le, pairwise(map(key, self)))):
            return
        runs = [Packed[T](self._kind, sorted(run, key=key)) for run in batched(self.drain(), RUN)]
        for item in heapq.merge(*(run.drain() for run in runs), key=key):
            self.append(item)

    def _unpack(self, block: bytes) -> list[T]:
        return cast("list[T]", msgpack.decode(zlib.decompress(block), type=self._block_type))


class Numbers:
    """A sorted mapping from one 64-bit integer to another."""

    def __init__(self) -> None:
        self._pages = [(array("q"), array("q"))]
        self._starts: list[int] = []  # the least key of each page but the first

    def __len__(self) -> int:
        return sum(len(keys) for keys, _ in self._pages)

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(keys for keys, _ in self._pages)

    def __contains__(self, key: int) -> bool:
        return self.get(key) is not None

    def values(self) -> Iterator[int]:
        return chain.from_iterable(values for _, values in self._pages)

    def get(self, key: int) -> int | None:
        keys, values = self._pages[bisect_right(self._starts, key)]
        place = bisect_left(keys, key)
        return values[place] if place < len(keys) and keys[place] == key else None

    def put(self, key: int, value: int, *, replace: bool = True) -> int | None:
        """Gives the value that the key had."""
        page = bisect_right(self._starts, key)
        keys, values = self._pages[page]
        place = bisect_left(keys, key)
        if place < len(keys) and keys[place] == key:
            earlier = values[place]
            if replace:
                values[place] = value
            return earlier
        keys.insert(place, key)
        values.insert(place, value)
        if len(keys) == PAGE:
            half = PAGE // 2
            self._pages[page : page + 1] = (
                (keys[:half], values[:half]),
                (keys[half:], values[half:]),
            )
            self._starts.insert(page, keys[half])
        return None

    def before(self, key: int) -> int | None:
        """The value of the nearest smaller key."""
        keys, values = self._pages[bisect_left(self._starts, key)]
        place = bisect_left(keys, key)
        return values[place - 1] if place else None

    def after(self, key: int) -> int | None:
        """The value of the nearest greater key."""
        page = bisect_right(self._starts, key)
        keys, values = self._pages[page]
        if (place := bisect_right(keys, key)) < len(keys):
            return values[place]
        return self._pages[page + 1][1][0] if page < len(self._starts) else None


class Timeline:
    """Sequences in order, each with a time if it has one."""

    def __init__(self) -> None:
        self._times = Numbers()

    def __len__(self) -> int:
        return len(self._times)

    def __iter__(self) -> Iterator[int]:
        return iter(self._times)

    def __contains__(self, sequence: int) -> bool:
        return self._times.get(sequence) is not None

    def add(self, sequence: int, time: datetime | None) -> bool:
        """Whether the sequence is new. A time replaces the one that it had."""
        number = (time - _EPOCH) // _MICROSECOND if time else _NO_TIME
        return self._times.put(sequence, number, replace=time is not None) is None

    def get(self, sequence: int) -> datetime | None:
        return _time(self._times.get(sequence))

    def around(self, first: int, last: int) -> tuple[datetime | None, datetime | None]:
        """The times of the nearest sequences on either side."""
        return _time(self._times.before(first)), _time(self._times.after(last))

    def bound(self, *, latest: bool) -> datetime | None:
        known = filter(_NO_TIME.__ne__, self._times.values())
        return _time(max(known, default=None) if latest else min(known, default=None))


def fingerprint(event_id: str) -> int:
    """An id as a key of `Numbers`, good for this process only.

    It is 64 bits of SipHash under a random key, so no file can be made to collide. Two ids among
    a million do by chance once in 30 million runs.
    """
    return hash(event_id)


def _time(number: int | None) -> datetime | None:
    return None if number is None or number == _NO_TIME else _EPOCH + number * _MICROSECOND
