"""Half a year of five endpoints. More rows make it denser, not longer."""

from datetime import timedelta

from django.conf import settings

from auditlog.trail import chain
from deliveries import schedule
from deliveries.causes import cause_of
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


def _id(prefix, number, chance):
    return f"{prefix}_01K{number:08X}{chance.getrandbits(60):015X}"


def deliveries(count, now, chance, *, is_all_outage):
    """Of every endpoint over the whole span, or of the last one alone since it went down."""
    endpoints = list(settings.GATEWAY_ENDPOINTS)[-1 if is_all_outage else 0 :]
    events, span = count // len(endpoints), OUTAGE * 0.99 if is_all_outage else SPAN
    for number in range(events):
        at = now - span * (1 - number / events)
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


def entries(count, now, chance):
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


def requests(count, now, chance):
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
