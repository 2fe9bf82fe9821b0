"""Half a year of five endpoints, loaded in bulk. More rows make it denser, not longer."""

import random
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from auditlog import chain
from auditlog.models import Entry, Head, Request
from deliveries import feeds, schedule, watch
from deliveries.causes import cause_of
from deliveries.models import Delivery, Endpoint, FailedAttempt, Hour, Tally, WaitingEvent
from deliveries.rollups import hour_of
from gateway.models import Feed
from gateway.schemas import canonical

SPAN = timedelta(days=180)
OUTAGE = timedelta(hours=13)  # of the last endpoint, up to now
TYPES = (
    ["deposit.settled"] * 60
    + ["withdrawal.approved"] * 25
    + ["deposit.expired"] * 14
    + ["deposit.reversed"]
)
ERROR_PAGE = (
    "<html><body><h1>เกิดข้อผิดพลาดภายในระบบ</h1>" + "<p>at handler.credit (wallet.js:41)</p>" * 205
)
ANSWERS = [
    *[(502, "", "Bad Gateway")] * 8,
    *[(504, "response_timeout", "upstream request timeout")] * 6,
    *[(500, "", "ไม่พบรายการ กรุณาลองใหม่อีกครั้ง")] * 5,
    (500, "", ERROR_PAGE),
]
ACTIONS = (
    ["withdrawal.approve"] * 14 + ["withdrawal.reject"] * 4 + ["claim.open", "settings.update"]
)
NOTES = ["ตรวจสอบแล้ว", "ลูกค้ายืนยันทางโทรศัพท์", "routine", "checked against the statement"]


def build(deliveries, entries):
    now, chance = timezone.now(), random.Random(0)
    with _indexes_put_off(), transaction.atomic():
        Endpoint.objects.bulk_create(Endpoint(pk=pk) for pk in settings.GATEWAY_ENDPOINTS)
        _load_deliveries(deliveries, now, chance)
        _load(Entry, _entries(entries, now, chance))
        last = Entry.objects.latest("pk")
        Head.objects.create(pk=1, number=last.number, hash=last.hash)
        _load(Request, _requests(entries, now, chance))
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
        watch.watch_endpoint(endpoint_id)


@contextmanager
def _indexes_put_off():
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
        for _name, sql in indexes:
            cursor.execute(sql)


def _id(prefix, number, chance):
    return f"{prefix}_01K{number:08X}{chance.getrandbits(60):015X}"


def _load_deliveries(count, now, chance):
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

    _load(Delivery, counted(_deliveries(count, now, chance)))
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


def _deliveries(count, now, chance):
    endpoints = list(settings.GATEWAY_ENDPOINTS)
    events = count // len(endpoints)
    for number in range(events):
        at = now - SPAN * (1 - number / events)
        event = {"event_id": _id("evt", number, chance), "event_type": chance.choice(TYPES)}
        for endpoint in endpoints:
            row = event | {
                "id": _id("whd", number, chance),
                "endpoint_id": endpoint,
                "status": "delivered",
                "attempt": 1,
                "resend": False,
                "created_at": at,
                "first_seen_at": at,
                "last_attempt_at": at,
                "next_retry_at": None,
                "response_status": 200,
                "response_body_excerpt": '{"ok":true}',
                "duration_ms": chance.randrange(40, 900),
                "error": "",
                "cause": "",
                "is_unlisted": False,
            }
            if chance.random() < 0.005 or (endpoint == endpoints[-1] and now - at < OUTAGE):
                row |= _failure(at, now, chance)
            yield row


def _failure(at, now, chance):
    status, error, excerpt = chance.choice(ANSWERS)
    made = max(n for n in schedule.DELAYS if at + schedule.wait_between(1, n) <= now)
    is_over = made == schedule.ATTEMPTS
    return {
        "status": "failed" if is_over else "pending",
        "attempt": made,
        "last_attempt_at": at + schedule.wait_between(1, made),
        "next_retry_at": None if is_over else at + schedule.wait_between(1, made + 1),
        "response_status": status,
        "response_body_excerpt": excerpt,
        "error": error,
        "cause": cause_of(error=error, status=status, excerpt=excerpt).value,
    }


def _entries(count, now, chance):
    previous = chain.ORIGIN
    for number in range(1, count + 1):
        at = chain.to_the_millisecond(now - SPAN * (1 - number / count))
        person, action = f"operator{chance.randrange(40)}", chance.choice(ACTIONS)
        ids = {name: _id(name, number, chance) for name in ("act", "wd", "req")}
        record = {
            "id": ids["act"],
            "created_at": at.isoformat(),
            "action": action,
            "request_id": ids["req"],
        }
        record |= {
            "actor": {"id": person, "email": f"{person}@example.com"},
            "target": {"id": ids["wd"]},
        }
        body = canonical(record | {"note": chance.choice(NOTES)})
        row = dict.fromkeys(chain.COLUMNS, False) | {
            "number": number,
            "source": "gateway",
            "occurred_at": at,
            "recorded_at": at,
            "actor_id": person,
            "actor_name": f"{person}@example.com",
            "action": action,
            "target": ids["wd"],
            "request_id": ids["req"],
            "gateway_id": ids["act"],
            "revises": None,
            "body": body,
            "digest": chain.digest(body),
            "previous": previous,
        }
        previous = row["hash"] = chain.extend(previous, chain.Link(**row).leaf)
        yield row


def _requests(count, now, chance):
    for number in range(count):
        is_error = chance.random() < 0.02
        yield {
            "source": "gateway",
            "request_id": _id("req", number, chance),
            "created_at": now - SPAN * (1 - number / count),
            "method": "POST",
            "path": chance.choice(["/v1/pay/deposits", "/v1/pay/withdrawals"]),
            "status": 401 if is_error else 201,
            "error_code": "signature_invalid" if is_error else "",
            "is_routine": False,
            "body": canonical({"request": {"amount": chance.randrange(10**6), "currency": "THB"}}),
        }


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
