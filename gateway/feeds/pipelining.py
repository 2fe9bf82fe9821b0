"""Storing one batch of pages while the next is being fetched."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from django.db import connections

T = TypeVar("T")
R = TypeVar("R")


def pipelined(work: Callable[[T], R], items: Iterator[T]) -> Iterator[R]:
    """Like `map`, but runs `work` in another thread while the next item is produced.

    Results keep their order. If producing an item fails, the work in progress is finished first.
    """
    for first in islice(items, 1):  # a single item needs no thread or connection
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
