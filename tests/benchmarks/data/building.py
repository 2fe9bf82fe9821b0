"""Fills the database that the settings name, in bulk."""

import random
from collections import Counter
from contextlib import contextmanager
from itertools import islice

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from auditlog.models import Entry, Head, Request
from deliveries.health import monitor
from deliveries.mirror import feeds
from deliveries.mirror.rollups import hour_of
from deliveries.models import Delivery, Endpoint, FailedAttempt, Hour, Tally, WaitingEvent
from gateway.models import Feed
from tests.benchmarks.data import rows as made
from tests.benchmarks.data.rows import SPAN


def build(deliveries=0, entries=0, requests=0, is_all_outage=False, is_indexed=True):
    now, chance = timezone.now(), random.Random(0)
    with _indexes_put_off(is_indexed), transaction.atomic():
        Endpoint.objects.bulk_create(Endpoint(pk=pk) for pk in settings.GATEWAY_ENDPOINTS)
        _load_deliveries(made.deliveries(deliveries, now, chance, is_all_outage=is_all_outage))
        _load(Entry, made.entries(entries, now, chance))
        if last := Entry.objects.last():
            Head.objects.create(pk=1, number=last.number, hash=last.hash)
        _load(Request, made.requests(requests, now, chance))
    with connection.cursor() as cursor:
        # What PostgreSQL's autovacuum would have done by now.
        cursor.execute("VACUUM ANALYZE" if connection.vendor == "postgresql" else "PRAGMA optimize")


def freshen():
    """As if every feed had just been read."""
    now = timezone.now()
    read = {"fresh_at": now, "complete_since": now - SPAN, "watched_since": now, "pass_time": SPAN}
    for key in feeds.mirrors():
        Feed.objects.update_or_create(key=key, defaults=read)
    for endpoint_id in settings.GATEWAY_ENDPOINTS:
        monitor.watch_endpoint(endpoint_id)


@contextmanager
def _indexes_put_off(is_indexed):
    """Building an index at the end is several times as fast as keeping it up."""
    listing = {
        "postgresql": "SELECT indexname, indexdef FROM pg_indexes WHERE tablename IN (%s, %s, %s)",
        "sqlite": "SELECT name, sql FROM sqlite_master WHERE tbl_name IN (%s, %s, %s)",
    }
    with connection.cursor() as cursor:
        cursor.execute(
            listing[connection.vendor], [m._meta.db_table for m in (Delivery, Entry, Request)]
        )
        indexes = [(name, sql) for name, sql in cursor.fetchall() if "CREATE INDEX" in str(sql)]
        for name, _sql in indexes:
            cursor.execute(f"DROP INDEX {name}")
        yield
        for _name, sql in indexes if is_indexed else []:
            cursor.execute(sql)


def _load_deliveries(deliveries):
    tallies, events, succeeded, failed, troubled = Counter(), Counter(), Counter(), Counter(), []

    def counted(rows):
        for row in rows:
            endpoint = row["endpoint_id"]
            tallies[endpoint, row["event_type"], row["status"]] += 1
            events[endpoint, hour_of(row["created_at"])] += 1
            (failed if row["cause"] else succeeded)[endpoint, hour_of(row["last_attempt_at"])] += 1
            if row["cause"]:
                troubled.append(row)
            yield row

    _load(Delivery, counted(deliveries))
    _load(
        Tally,
        (
            {"endpoint_id": e, "event_type": t, "status": s, "deliveries": n}
            for (e, t, s), n in tallies.items()
        ),
    )
    _load(
        Hour,
        (
            {
                "endpoint_id": key[0],
                "start": key[1],
                "events": events[key],
                "succeeded": succeeded[key],
            }
            | {
                "failed": failed[key],
                "timed": succeeded[key],
                "total_ms": 180 * succeeded[key],
                "slowest_ms": 900,
            }
            for key in {*events, *succeeded, *failed}
        ),
    )
    answer = [
        "endpoint_id",
        "cause",
        "response_status",
        "response_body_excerpt",
        "duration_ms",
        "error",
    ]
    _load(
        FailedAttempt,
        (
            {"delivery_id": row["id"], "number": row["attempt"], "at": row["last_attempt_at"]}
            | {name: row[name] for name in answer}
            for row in troubled
        ),
    )
    _load(
        WaitingEvent,
        (
            {"delivery_id": row["id"], "since": row["created_at"], "is_dated": True}
            | {name: row[name] for name in ["endpoint_id", "event_id", "event_type", "status"]}
            for row in troubled
        ),
    )


def _load(model, rows):
    rows = iter(rows)
    with connection.cursor() as cursor:
        while batch := list(islice(rows, 50_000)):
            names = list(batch[0])
            target = f"{model._meta.db_table} ({', '.join(map(connection.ops.quote_name, names))})"
            if connection.vendor == "postgresql":
                with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                    for row in batch:
                        copy.write_row([row[name] for name in names])
            else:
                adapt = connection.ops.adapt_datetimefield_value
                values = [
                    [adapt(v) if hasattr(v, "tzinfo") else v for v in map(row.get, names)]
                    for row in batch
                ]
                cursor.executemany(
                    f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(names))})", values
                )
