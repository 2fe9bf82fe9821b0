"""Running a pass under its feed's lease, and storing its result or error on the feed."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import Any

from django import db
from django.utils import timezone

from gateway.client import Client
from gateway.errors import Failure, GatewayError, NotSentError
from gateway.feeds import backoff, redating
from gateway.feeds.mirror import Mirror
from gateway.feeds.paging import LeaseLostError, Pager, RowFilter, take_lease
from gateway.feeds.walker import Pass, Walk
from gateway.models import Feed


@dataclass(frozen=True)
class Outcome:
    requests: int
    changed: int
    set_aside: int
    has_more: bool = False
    failure: Failure | None = None


def run_pass(
    mirror: Mirror[Any],
    client: Client,
    *,
    walk: Walk,
    filter_rows: RowFilter,
    on_page: Callable[[Feed], None],
    before: Callable[[], None],
    after: Callable[[], None],
) -> Outcome | None:
    """Runs one pass. Returns None if another pass holds the feed's lease.

    Every error is stored on the feed. Errors other than GatewayError are also raised.
    """
    feed_at_start = None
    try:
        feed = take_lease(mirror.key)
        if feed is None:
            return None
        feed_at_start = copy(feed)
        outcome = _read(Pass(Pager(feed, mirror, client, filter_rows), on_page), walk, before)
        mirror.pass_ended()
        after()
    except Exception as error:
        with suppress(db.Error):
            _store_crash(mirror, error, feed_at_start)
        raise
    return outcome


def _read(this_pass: Pass, walk: Walk, before: Callable[[], None]) -> Outcome:
    pager, interval = this_pass.pager, this_pass.pager.mirror.interval
    has_more, failure = False, None
    result: dict[str, Any] = {}
    try:
        if changes := redating.reset_future_progress(pager.feed, timezone.now()):
            pager.save(**changes)
        before()
        has_more = this_pass.run(walk)
        next_pass_at = None if has_more else this_pass.started_at + interval
        result = backoff.after_success(next_pass_at, interval)
    except GatewayError as error:
        failure = error.failure
        result = _after_gateway_error(this_pass, error)
    finally:
        with suppress(LeaseLostError):
            pager.save(lease_until=None, **result)
    return Outcome(pager.requests, pager.changed, pager.set_aside, has_more, failure)


def _after_gateway_error(this_pass: Pass, error: GatewayError) -> dict[str, Any]:
    pager, feed = this_pass.pager, this_pass.feed
    is_limited_after_progress = error.is_rate_limit and pager.pages_stored > 0
    # A request that Waybill itself refused to send needs no backoff: an admin's fix works at once.
    is_refused_locally = isinstance(error, NotSentError) and not error.retryable
    backs_off = not (is_limited_after_progress or is_refused_locally or this_pass.is_fresh)
    result = backoff.after_failure(
        feed, error, timezone.now(), pager.mirror.interval, backs_off=backs_off
    )
    if is_limited_after_progress:
        result["is_walk_owed"] = bool(feed.walk_started_at) and not this_pass.has_walked
    elif not error.is_rate_limit:
        result["is_walk_owed"] = False
    return result


def _store_crash(mirror: Mirror[Any], error: Exception, feed_at_start: Feed | None) -> None:
    if isinstance(error, db.Error):
        db.close_old_connections()
    feed, _ = Feed.objects.get_or_create(pk=mirror.key)
    now, row = timezone.now(), Feed.objects.filter(pk=mirror.key)
    if feed_at_start:
        # The pass may have stored its success before it died, which ended the count of failures.
        feed.failures, feed.failing_since = feed_at_start.failures, feed_at_start.failing_since
        row = row.filter(lease=feed_at_start.lease)
    result = backoff.after_failure(feed, error, now, mirror.interval)
    if feed.rest > result["rest"] and feed.is_resting(now):
        del result["next_pass_at"], result["rest"]  # the gateway has asked for a longer wait
    row.update(**result, **({"lease_until": None} if feed_at_start else {}))
