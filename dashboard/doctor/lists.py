"""Checks of how the gateway's lists behave: cursors, page size, order, filtering and late rows."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.conf import settings

from dashboard.doctor.findings import Finding, failed, passed, unsure
from dashboard.doctor.samples import Sample
from dashboard.ui import times
from deliveries.models import Delivery, Status
from gateway.client import Page
from gateway.feeds.catch_up import OVERLAP
from gateway.feeds.order import MIN_ROWS_TO_TRUST_ORDER, Order, Row, leading, narrow
from gateway.models import Bookmark, Feed
from gateway.schemas import dig

CURSOR_NAMES = (
    *("cursor", "starting_after", "after", "next_cursor", "page_token", "pageToken"),
    *("page_cursor", "next", "next_token", "continuation_token", "page", "offset"),
)
SHORT_PAGE_SIZE = 5
MAX_PAGES_FOLLOWED = 4
SLOWER = "Waybill stays complete, but reads more and is less fresh."


def cursor(samples: Sequence[Sample]) -> Finding:
    """Asks for short pages, so that even a list of two rows shows whether cursors work."""
    # The request log grows as we read it, so an earlier list is preferred.
    sample = next((each for each in samples if len(each.records) > 1), None)
    first = sample and sample.page(limit=min(SHORT_PAGE_SIZE, len(sample.records) // 2))
    if not sample or not first or not first.records or not first.next_cursor:
        return unsure("No list is long enough to have a second page.")
    name = settings.GATEWAY_CURSOR_PARAM
    problem = _cursor_problem(sample, first, name)
    if not problem and _cursors_loop(sample, first):
        return failed(
            "Cursors lead round in a circle, so a list can't be read to its end.",
            "No setting changes this. Tell the gateway.",
        )
    if not problem:
        return passed(f"`{name}` leads to the next page.")
    text = f"The gateway {problem} `{name}`, so only first pages can be read."
    for other in CURSOR_NAMES:
        if other != name and not _cursor_problem(sample, first, other):
            return failed(text, f"It follows `{other}`. Set:", f"GATEWAY_CURSOR_PARAM={other}")
    return failed(text, "Ask the gateway for the parameter's name, and set GATEWAY_CURSOR_PARAM.")


def saved_cursors(samples: Sequence[Sample], now: datetime) -> Finding:
    by_key = {sample.mirror.key: sample for sample in samples}
    saved = Bookmark.objects.filter(feed__in=by_key).order_by("saved_at", "pk").first()
    if saved is None:
        feed = Feed.objects.exclude(cursor_refused_at=None).order_by("cursor_refused_at").last()
        if feed and feed.cursor_refused_at:
            when = times.age(feed.cursor_refused_at, now)
            return passed(f"Cursors expire: the mirror had one refused {when}. {SLOWER}")
        return unsure("The mirror has saved none yet.", "Run `waybill sync`, and this again later.")
    sample, age = by_key[saved.feed_id], times.span(now - saved.saved_at)
    page = sample.page_unless_refused(settings.GATEWAY_CURSOR_PARAM, saved.cursor)
    if page is None:
        return passed(f"Cursors expire: one that is {age} old was refused. {SLOWER}")
    if _resumes_early(saved, sample.readable(page.records)):
        return passed(
            f"One that is {age} old resumes too early: cursors count rows, and drift as rows "
            "are added. Waybill checks where each one lands."
        )
    return passed(f"One that is {age} old still resumes at its place.")


def page_size(samples: Sequence[Sample]) -> Finding:
    asked = settings.GATEWAY_PAGE_SIZE
    full = [len(page.records) for each in samples for page in each.pages if page.next_cursor]
    if not full:
        return unsure(f"No list is longer than a page of {asked}.")
    if max(full) < asked:
        return passed(
            f"The gateway gives {max(full)} rows when asked for {asked}. No row is missed.",
            "To ask for what it gives, set:",
            f"GATEWAY_PAGE_SIZE={max(*full, 1)}",
        )
    return passed(f"The gateway gives {max(full)} rows a page.")


def order(samples: Sequence[Sample]) -> Finding:
    # A log has no attempt times, so the order by attempt would fit any log.
    orders = [each for each in Order.values if each != Order.ATTEMPTED or not samples[0].is_log]
    for sample in samples:
        for page in sample.pages:
            orders = narrow(orders, sample.readable(page.records))
    if not orders:
        return passed(
            f"It is by no time that we know, so every pass reads the whole list. {SLOWER}",
            "Ask the gateway how the list is ordered.",
        )
    if not leading(orders, max(len(sample.rows) for sample in samples)):
        return unsure(
            f"It takes {MIN_ROWS_TO_TRUST_ORDER} rows of different times to tell. "
            "Until then every pass reads the whole list."
        )
    return passed(" or ".join(Order(each).label.lower() for each in orders).capitalize() + ".")


def status_filter(samples: Sequence[Sample]) -> Finding:
    sample = next((each for each in samples if each.rows), None)
    if sample is None:
        return unsure("There is no delivery to filter.")
    # Asks for a status that the first row does not have, to see whether that row is left out.
    status = Status.PENDING if sample.rows[0].status == Status.FAILED else Status.FAILED
    page = sample.page_unless_refused("status", status.value)
    if page is None:
        return passed(f"The gateway refuses `status={status}`. Waybill never sends it.")
    if any(dig(record, "status") != status for record in page.records):
        return passed(
            f"The gateway ignores `status={status}`. Waybill goes by each row's own status."
        )
    return passed(f"The gateway honours `status={status}`.")


def late_rows(samples: Sequence[Sample], skew: timedelta) -> Finding:
    """Finds rows that were listed late: older than a finished pass, yet not in the mirror."""
    feeds = Feed.objects.exclude(complete_since=None).in_bulk()
    delays, compared = [], 0
    for sample in samples:
        if (feed := feeds.get(sample.mirror.key)) and feed.fresh_at:
            ages = {row.id: feed.fresh_at + skew - row.created_at for row in sample.rows}
            ages = {pk: age for pk, age in ages.items() if age > timedelta()}
            mirrored = set(Delivery.objects.filter(pk__in=ages).values_list("pk", flat=True))
            delays += [age for pk, age in ages.items() if pk not in mirrored]
            compared += len(ages)
    if not compared:
        return unsure("Nothing in the sample is older than a finished pass.", "Run `waybill sync`.")
    if not delays:
        return passed(f"The mirror has all {compared:,} sampled deliveries from before its pass.")
    text = f"A delivery was listed at least {times.span(max(delays))} after it was made."
    if max(delays) <= OVERLAP:
        return passed(f"{text} Each pass looks back {times.span(OVERLAP)}.")
    return failed(
        f"{text} A pass looks back {times.span(OVERLAP)}, so such rows may wait for a full walk.",
        "Run `waybill sync --full`, and ask the gateway how late a row can be.",
    )


def _cursor_problem(sample: Sample, first: Page, name: str) -> str:
    second = sample.page_unless_refused(name, first.next_cursor)
    for _ in range(MAX_PAGES_FOLLOWED):
        if second and not second.records and second.next_cursor:
            second = sample.page_unless_refused(name, second.next_cursor)
    if second is None:
        return "refuses"
    return "ignores" if not second.records or sample.ids(first)[0] in sample.ids(second) else ""


def _cursors_loop(sample: Sample, page: Page) -> bool:
    followed: set[str] = set()
    for _ in range(MAX_PAGES_FOLLOWED):
        if not page.next_cursor:
            break
        # An empty page may legitimately return the cursor that requested it.
        if page.records and page.next_cursor in followed:
            return True
        followed.add(page.next_cursor)
        page = sample.page(page.next_cursor, limit=1)
    return False


def _resumes_early(saved: Bookmark, rows: Sequence[Row]) -> bool:
    if any(row.id == saved.row_id for row in rows):
        return True
    feed_order = saved.feed.order
    saved_time = saved.attempted_at if feed_order is Order.ATTEMPTED else saved.created_at
    return bool(
        feed_order and rows and feed_order.lists_before(feed_order.time_of(rows[0]), saved_time)
    )
