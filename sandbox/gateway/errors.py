"""Every refusal that the API can give, and the envelope that carries it."""

from typing import Any

TYPES = {
    401: "authentication_error",
    403: "permission_error",
    409: "conflict_error",
    429: "rate_limit_error",
}

REFUSALS = {
    "invalid_request": (400, "The request is not valid.", "คำขอไม่ถูกต้อง"),
    "invalid_parameter": (400, "A parameter is not valid.", "พารามิเตอร์ไม่ถูกต้อง"),
    "invalid_cursor": (400, "The cursor is unknown or has expired.", "cursor ไม่ถูกต้องหรือหมดอายุแล้ว"),
    "idempotency_key_invalid": (
        400,
        "Send an Idempotency-Key of up to 39 letters, digits and hyphens.",
        "ต้องส่ง Idempotency-Key เป็นตัวอักษร ตัวเลข หรือขีดกลาง ไม่เกิน 39 ตัว",
    ),
    "token_invalid": (
        401,
        "The credentials are unknown or have expired.",
        "โทเค็นไม่ถูกต้องหรือหมดอายุแล้ว",
    ),
    "forbidden": (403, "You may not do this.", "คุณไม่มีสิทธิ์ทำรายการนี้"),
    "step_up_required": (403, "This action needs a fresh step-up.", "ต้องยืนยันตัวตนอีกครั้งก่อนทำรายการนี้"),
    "not_found": (404, "Nothing was found at this address.", "ไม่พบรายการ"),
    "method_not_allowed": (405, "This route takes another method.", "เส้นทางนี้ไม่รองรับเมธอดที่ใช้"),
    "conflict": (409, "The request conflicts with the present state.", "คำขอขัดกับสถานะปัจจุบัน"),
    "endpoint_disabled": (409, "The endpoint is disabled.", "endpoint นี้ถูกปิดใช้งานอยู่"),
    "delivery_not_failed": (
        409,
        "Only a failed delivery can be resent.",
        "ส่งซ้ำได้เฉพาะรายการที่ล้มเหลว",
    ),
    "idempotency_key_reused": (
        409,
        "This Idempotency-Key was used for a different request.",
        "Idempotency-Key นี้ถูกใช้กับคำขออื่นไปแล้ว",
    ),
    "unprocessable": (422, "The request can't be carried out.", "ไม่สามารถทำตามคำขอได้"),
    "event_expired": (422, "The event is over 30 days old.", "event นี้มีอายุเกิน 30 วันแล้ว"),
    "window_too_old": (422, "The window starts over 30 days ago.", "ช่วงเวลาเริ่มต้นเก่ากว่า 30 วัน"),
    "too_many_events": (
        422,
        "The window holds over 10,000 events.",
        "ช่วงเวลานี้มีมากกว่า 10,000 event",
    ),
    "rate_limited": (
        429,
        "Too many requests. Wait, then try again.",
        "มีคำขอมากเกินไป กรุณารอแล้วลองใหม่",
    ),
    "internal_error": (500, "The gateway could not answer.", "ระบบขัดข้องชั่วคราว"),
}


class ApiError(Exception):
    def __init__(self, code: str, *, retry_after: float | None = None, **details: str) -> None:
        super().__init__(code)
        self.code, self.retry_after, self.details = code, retry_after, details
        self.status, self.message, self.message_th = REFUSALS[code]

    @classmethod
    def for_status(cls, status: int, retry_after: float | None = None) -> "ApiError":
        """The most general refusal with this status, which is the first one listed."""
        codes = (code for code, refusal in REFUSALS.items() if refusal[0] == status)
        fallback = "internal_error" if status >= 500 else "invalid_request"
        error = cls(next(codes, fallback), retry_after=retry_after)
        error.status = status
        return error

    def envelope(self, request_id: str) -> dict[str, Any]:
        is_ours = self.status >= 500
        return {
            "error": {
                "code": self.code,
                "type": "api_error" if is_ours else TYPES.get(self.status, "invalid_request_error"),
                "message": self.message,
                "message_th": self.message_th,
                "retryable": is_ours or self.status == 429,
                "retry_after_seconds": self.retry_after,
                "request_id": request_id,
                "details": self.details,
            }
        }
