"""The merchant's everyday business, as it shows in the gateway's two logs."""

from typing import Any

from sandbox.clock import MINUTE, Instant, iso
from sandbox.gateway.errors import ApiError
from sandbox.gateway.events import qr_payload
from sandbox.gateway.logs import Caller, log_action, log_request
from sandbox.gateway.state import OBJECT_PREFIXES, Gateway
from sandbox.provider.people import PEOPLE, Person

STAFF = [person for person in PEOPLE if {"support", "lead"} & set(person.roles)]
REASONS = ("ชื่อบัญชีไม่ตรงกับผู้ขอถอน", "ลูกค้าขอยกเลิก", "ยอดเกินวงเงินต่อวัน")
ACTIONS = {
    "withdrawal.approved": 12,
    "withdrawal.rejected": 2,
    "deposit.timeout_extended": 3,
    "claim.opened": 2,
    "review.case_updated": 2,
    "settings.updated": 1,
}
TARGET_PREFIXES = OBJECT_PREFIXES | {"claim": "clm", "review": "dep", "settings": "set"}
QR_LIFE = 4 * MINUTE
REFUSED_SHARE = 0.06
REFUSALS = ("invalid_parameter", "token_invalid", "rate_limited", "internal_error")


def caller(gateway: Gateway, person: Person, at: Instant) -> Caller:
    return Caller(person.subject, person.email, gateway.new_id("req", at))


def staff_action(gateway: Gateway, at: Instant) -> tuple[Caller, str, str]:
    """Logs a random staff action, and returns its actor, name and target id."""
    action = gateway.draw(ACTIONS)
    actor = caller(gateway, gateway.chance.choice(STAFF), at)
    target_id = gateway.new_id(TARGET_PREFIXES[action.partition(".")[0]], at)
    log_action(gateway, actor, action, target_id, at=at, **_extra_fields(gateway, action))
    return actor, action, target_id


def merchant_request(gateway: Gateway, at: Instant) -> None:
    chance, request_id = gateway.chance, gateway.new_id("req", at)
    amount = gateway.draw_amount()
    request: dict[str, Any] = {"amount": amount, "currency": "THB"}
    if chance.random() < 0.8:
        path, status = "/v1/pay/deposits", 201
        created = {"id": gateway.new_id("dep", at), "qr_payload": qr_payload(amount)}
        response = request | created | {"expires_at": iso(at + QR_LIFE)}
    else:
        path, status = "/v1/pay/withdrawals", 201
        request["destination"] = {"bank": "ธนาคารตัวอย่าง", "account_number": "1234567890"}
        response = request | {"id": gateway.new_id("wd", at)}
    if chance.random() < REFUSED_SHARE:
        error = ApiError(chance.choice(REFUSALS))
        status, response = error.status, error.envelope(request_id)
    log_request(
        gateway, request_id, "POST", path, status, request=request, response=response, at=at
    )


def _extra_fields(gateway: Gateway, action: str) -> dict[str, Any]:
    chance = gateway.chance
    match action:
        case "withdrawal.approved":
            return {"details": {"amount": gateway.draw_amount(), "currency": "THB"}}
        case "withdrawal.rejected":
            return {"details": {"reason": chance.choice(REASONS)}}
        case "deposit.timeout_extended":
            return {"details": {"minutes": chance.choice((15, 30, 60))}}
        case "settings.updated":
            return {"details": {"setting": "withdrawal.daily_limit"}}
    review = {
        "escalated": chance.random() < 0.3,
        "four_eyes_required": chance.random() < 0.5,
        "estimated_resolution_bucket": chance.choice(("within_1h", "within_24h", "within_72h")),
    }
    return {"review": review}
