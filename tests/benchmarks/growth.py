"""Every page on three databases, each behind a process of its own, taking turns."""

from contextlib import ExitStack
from functools import cache, partial

from tests.benchmarks.data import databases
from tests.benchmarks.pages import list_cases, other_cases, signed_in
from tests.benchmarks.timing import ratio, side_by_side


def pages():
    yield "Page", "1M deliveries", "10M", "Multiple", "1M on SQLite", "Multiple"
    settings = [databases.ready(name) for name in ("usual", "tenfold", "sqlite")]
    with ExitStack() as stack:
        workers = [stack.enter_context(databases.worker(**each)) for each in settings]
        for name in _pages():
            for call in workers:
                call("tests.benchmarks.data.building.freshen")
            usual, tenfold, sqlite = side_by_side(
                *(partial(call, f"{__name__}.open_page", name) for call in workers)
            )
            yield (
                name,
                usual.brief,
                tenfold.brief,
                ratio(tenfold, usual),
                sqlite.brief,
                ratio(sqlite, usual),
            )


def open_page(name):
    _pages()[name]()


@cache
def _pages():
    page, urls = signed_in(), {name: ours for name, ours, _theirs in list_cases()} | other_cases()
    return {name: page(url) for name, url in urls.items()}
