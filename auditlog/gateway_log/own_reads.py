"""Recognizing Waybill's own routine reads in the gateway's request log.

A read is matched by its request id. If replies carry no id, it is matched by path and time, and is
then given the logged call's id, so that it can't match a second call.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from urllib.parse import unquote

from django.db.models import QuerySet
from django.utils import timezone

from auditlog.models import Request, Source
from db.bulk import Among
from gateway.client import ACTIONS_PATH, MAX_READ_DRIFT, REQUESTS_PATH
from gateway.feeds.catch_up import OVERLAP
from gateway.models import Feed

FEED = "requests"
RETENTION = timedelta(days=7)
MAX_READ_TIME = timedelta(minutes=1)
_LIST_PATH = re.compile(rf"(?:{ACTIONS_PATH}|{REQUESTS_PATH}|/v1/bo/webhooks/[^/]+/deliveries)\Z")


def among(logged: Sequence[Request], mirrored: set[str], feed: Feed) -> set[str]:
    """Returns the request ids of the logged calls that were our routine reads."""
    ids = Among("request_id", (call.request_id for call in logged))
    noted = Request.objects.filter(ids).values_list("request_id", "is_routine")
    ours = {request_id for request_id, is_routine in noted if is_routine}
    explained = mirrored | {request_id for request_id, _ in noted}
    unexplained = [c for c in logged if c.request_id not in explained and _looks_like_ours(c)]
    ours |= _match_by_time(unexplained)
    return ours | {call.request_id for call in unexplained if _is_pruned_read(call, feed)}


def expired(now: datetime) -> QuerySet[Request]:
    """Returns the old routine reads, except those that a stopped mirror still has to match."""
    old = Request.objects.filter(is_routine=True, created_at__lt=now - RETENTION)
    feed = Feed.objects.filter(pk=FEED).exclude(complete_since=None).first()
    if feed and (read_at := feed.overlap_read_at):
        return old.exclude(created_at__range=(read_at - OVERLAP, read_at + RETENTION))
    return old


def _looks_like_ours(call: Request) -> bool:
    is_success = call.status is None or 200 <= call.status < 300
    return call.method.upper() in ("GET", "") and is_success and bool(_list_path(call))


def _list_path(call: Request) -> str:
    found = _LIST_PATH.search(call.path.partition("?")[0])
    return unquote(found[0]) if found else ""


def _is_pruned_read(call: Request, feed: Feed) -> bool:
    """Whether the call must be a read of ours whose own row has been pruned.

    Anyone else's call of that age would have been mirrored when it was new.
    """
    if not (feed.complete_since and feed.overlap_read_at and feed.watched_since):
        return False
    pruned_before = min(timezone.now() - RETENTION + OVERLAP, feed.overlap_read_at - OVERLAP)
    return feed.watched_since - OVERLAP <= call.created_at < pruned_before


def _match_by_time(logged: Sequence[Request]) -> set[str]:
    """Gives each read with no request id the id of the logged call that is nearest to it."""
    moments: dict[tuple[str, datetime], list[Request]] = defaultdict(list)
    for call in logged:
        moments[_list_path(call), call.created_at].append(call)
    if not moments:
        return set()
    reads: dict[str, list[Request]] = defaultdict(list)
    for read in _reads_without_id([at for _, at in moments]):
        reads[_list_path(read)].append(read)

    def nearest(path: str, at: datetime) -> list[Request]:
        free = [read for read in reads[path] if not read.request_id and _was_running_at(read, at)]
        return sorted(free, key=lambda read: abs(read.created_at - at))

    def distance(moment: tuple[str, datetime]) -> timedelta:
        return min((abs(r.created_at - moment[1]) for r in nearest(*moment)), default=timedelta.max)

    paired = []
    for moment in sorted(moments, key=distance):
        calls, candidates = moments[moment], nearest(*moment)
        # With more calls than reads at one instant, ours can't be told apart, so all are kept.
        if len(candidates) >= len(calls):
            for call, read in zip(calls, candidates, strict=False):
                read.request_id = call.request_id
                paired.append(read)
    Request.objects.bulk_update(paired, ["request_id"])
    return {read.request_id for read in paired}


def _reads_without_id(times: Sequence[datetime]) -> QuerySet[Request]:
    during = (min(times) - MAX_READ_TIME, max(times) + MAX_READ_TIME)
    reads = Request.objects.filter(source=Source.WAYBILL, is_routine=True, created_at__range=during)
    return reads.exclude(request_id__gt="")


def _was_running_at(read: Request, at: datetime) -> bool:
    took = timedelta(milliseconds=read.data.get("duration_ms", 0))
    return abs(at - read.created_at) <= took + MAX_READ_DRIFT
