"""Storing one run of pages while the next is being fetched."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from django.db import connections

T = TypeVar("T")
R = TypeVar("R")


def pipelined(work: Callable[[T], R], items: Iterator[T]) -> Iterator[R]:
    """Like `map`, and in the same order, but another thread works while this one gets an item.

    If getting an item fails, the work on the one before is finished first.
    """
    for first in islice(items, 1):  # where that is all, no thread or connection is made
        yield work(first)
    working: Future[R] | None = None
    with ThreadPoolExecutor(1, "writer") as thread:
        try:
            for item in items:
                if working:
                    yield working.result()
                working = thread.submit(work, item)
        finally:
            if working:
                thread.submit(connections.close_all)
                last = working.result()
    if working:
        yield last
