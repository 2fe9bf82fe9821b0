"""The handler's response bodies. Like real error pages, some echo values that must be redacted."""

import json
from functools import cache
from http.client import responses

from sandbox.gateway.events import qr_payload
from sandbox.merchant.ledger import Notice


def page(status: int, notice: Notice) -> str:
    if status == 500:
        return _crash(notice)
    if status == 422:
        return "ไม่พบบัญชีปลายทางเลขที่123-4-56789-0 กรุณาตรวจสอบแล้วลองใหม่"
    if status == 503:
        return "ระบบปิดปรับปรุงชั่วคราว กรุณาลองใหม่ภายหลัง"
    if status == 204:
        return ""
    return "ok" if status < 300 else proxy_page(status)


@cache
def proxy_page(status: int) -> str:
    title = f"{status} {responses.get(status, 'Error')}"
    return f"<html><head><title>{title}</title></head><body><h1>{title}</h1>nginx</body></html>"


def _crash(notice: Notice) -> str:
    echoed = {"id": notice.object_id, "qr_payload": qr_payload(notice.amount)}
    return json.dumps({"error": "บันทึกรายการไม่สำเร็จ", "input": echoed}, ensure_ascii=False)
