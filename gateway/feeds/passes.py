"""Running a pass under its feed's lease, and storing how it ended, whatever went wrong."""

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
from gateway.feeds.paging import LeaseLostError, Pager, Sieve, keep_all, take_lease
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
    walk: Walk = Walk.NO,
    sift: Sieve = keep_all,
    on_page: Callable[[Feed], None] = lambda feed: None,
    before: Callable[[], None] = lambda: None,
    after: Callable[[], None] = lambda: None,
) -> Outcome | None:
    """None if another pass holds the feed.

    Every error is stored on the feed. One that is not the gateway's is raised as well.
    """
    as_taken = None
    try:
        feed = take_lease(mirror.key)
        if feed is None:
            return None
        as_taken = copy(feed)
        outcome = _read(Pass(Pager(feed, mirror, client, sift), on_page), walk, before)
        mirror.pass_ended(feed)
        after()
    except Exception as error:
        with suppress(db.Error):
            _store_crash(mirror, error, as_taken)
        raise
    return outcome


def _read(this_pass: Pass, walk: Walk, before: Callable[[], None]) -> Outcome:
    pager, interval = this_pass.pager, this_pass.pager.mirror.interval
    has_more, failure = False, None
    result: dict[str, Any] = {}
    try:
        if changes := redating.before_reading(pager.feed, timezone.now()):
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
    used_its_share = error.is_rate_limit and pager.pages_stored > 0
    # A refusal of our own costs the gateway nothing, and ends the moment that an admin acts.
    is_ours = isinstance(error, NotSentError) and not error.retryable
    backs_off = not (used_its_share or is_ours or this_pass.is_fresh)
    result = backoff.after_failure(
        feed, error, timezone.now(), pager.mirror.interval, backs_off=backs_off
    )
    if used_its_share:
        result["is_walk_owed"] = bool(feed.walk_started_at) and not this_pass.has_walked
    elif not error.is_rate_limit:
        result["is_walk_owed"] = False
    return result


def _store_crash(mirror: Mirror[Any], error: Exception, as_taken: Feed | None) -> None:
    if isinstance(error, db.Error):
        db.close_old_connections()
    feed, _ = Feed.objects.get_or_create(pk=mirror.key)
    now, row = timezone.now(), Feed.objects.filter(pk=mirror.key)
    if as_taken:
        # The pass may have stored its success before it died, which ended the count of failures.
        feed.failures, feed.failing_since = as_taken.failures, as_taken.failing_since
        row = row.filter(lease=as_taken.lease)
    result = backoff.after_failure(feed, error, now, mirror.interval)
    if feed.rest > result["rest"] and feed.is_resting(now):
        del result["next_pass_at"], result["rest"]  # the gateway has asked for a longer wait
    row.update(**result, **({"lease_until": None} if as_taken else {}))
