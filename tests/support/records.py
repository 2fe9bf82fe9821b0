"""Raw records for the sandbox to serve, and comparisons of the mirror with the sandbox."""

import json
from collections import Counter
from datetime import datetime

from django.utils import timezone

from auditlog.models import Entry, Request
from deliveries.mirror.rollups import hour_of
from deliveries.mirror.store import GATEWAY_FIELDS
from deliveries.models import Delivery, FailedAttempt, Hour, Tally, WaitingEvent
from gateway.redaction import redact_text
from gateway.schemas import stamp
from tests.support.world import ENDPOINT


def delivery(name, at=None, **fields):
    at = stamp(at or timezone.now())
    return {
        "id": f"whd_{name}",
        "object": "webhook_delivery",
        "endpoint_id": ENDPOINT,
        "event_id": f"evt_{name}",
        "event_type": "deposit.settled",
        "status": "delivered",
        "attempt": 1,
        "resend": False,
        "created_at": at,
        "last_attempt_at": at,
        "next_retry_at": None,
        "response_status": 200,
        "response_body_excerpt": "ok",
        "duration_ms": 40,
        "error": None,
    } | fields


def action(name, at=None, **fields):
    return {
        "id": f"act_{name}",
        "created_at": stamp(at or timezone.now()),
        "actor": {"id": "op_1", "email": "operator@example.com"},
        "action": "withdrawal.approve",
        "target": {"id": "wd_1"},
        "request_id": f"req_{name}",
    } | fields


def request(name, at=None, **fields):
    return {
        "request_id": f"req_{name}",
        "created_at": stamp(at or timezone.now()),
        "method": "POST",
        "path": "/v1/pay/deposits",
        "status": 201,
    } | fields


def assert_deliveries_equal(sandbox, endpoint=ENDPOINT):
    def expected(record, field):
        value = record[field]
        if field.endswith("_at"):
            return value and datetime.fromisoformat(value)
        is_text = field in ("response_body_excerpt", "error")
        return redact_text(value or "") if is_text else value

    truth = {
        record["id"]: {field: expected(record, field) for field in GATEWAY_FIELDS}
        for record in sandbox.deliveries(endpoint)
    }
    rows = Delivery.objects.filter(endpoint=endpoint).values("id", *GATEWAY_FIELDS)
    assert {row.pop("id"): row for row in rows} == truth


def assert_logs_equal(sandbox):
    actions = Entry.objects.filter(source="gateway").values_list("gateway_id", flat=True)
    assert sorted(actions) == sorted(record["id"] for record in sandbox.actions())
    requests = Request.objects.filter(source="gateway").values_list("request_id", flat=True)
    assert sorted(requests) == sorted(record["request_id"] for record in sandbox.requests())


def assert_rollups_equal_a_recount():
    rows, failures = list(Delivery.objects.all()), list(FailedAttempt.objects.all())
    tallies = {(t.endpoint_id, t.event_type, t.status): t.deliveries for t in Tally.objects.all()}
    assert +Counter(tallies) == Counter((r.endpoint_id, r.event_type, r.status) for r in rows)

    def hourly(field):
        return +Counter({(h.endpoint_id, h.start): getattr(h, field) for h in Hour.objects.all()})

    def recount(items, field):
        return Counter((item.endpoint_id, hour_of(getattr(item, field))) for item in items)

    delivered = [row for row in rows if row.status == "delivered"]
    seen_first = {failure.delivery_id for failure in failures if failure.number == 1}
    unseen_first = [row for row in rows if row.attempts_made > 1 and row.pk not in seen_first]
    assert hourly("events") == recount([row for row in rows if not row.resend], "created_at")
    assert hourly("succeeded") == recount(delivered, "last_attempt_at")
    assert hourly("failed") == recount(failures, "at") + recount(unseen_first, "created_at")

    def events(items):
        return {(item.endpoint_id, item.event_id) for item in items}

    assert events(WaitingEvent.objects.all()) == events(rows) - events(delivered)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
